"""What a recalibrator asks of its correction."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import xarray as xr

from trustkit.predictions import Prediction
from trustkit.recalibration.blocks import Block, TermSpace, row_slices
from trustkit.recalibration.learning.correction import LearnedCorrection
from trustkit.rows.chunked import ChunkedRows

DEFAULT_BINS = 10  # deciles, as is the custom
SPACE_ROWS = 20_000  # enough to fix the columns' scales and quantiles


@dataclass(frozen=True)
class Settings:
    """The user's choices for one fit. Each method reads those that concern it."""

    seed: int = 0
    shape: bool = False
    bandwidth: float | None = None
    strength: float | None = None
    n_bins: int = DEFAULT_BINS


class Correction(ABC):
    """A fitted map from features and a prediction to a repaired prediction. It never changes.

    `x` holds complete rows, encoded as `space.columns` says, with shape (row, feature).
    """

    method: ClassVar[str]  # the name by which users ask for it, and under which it is saved
    space: TermSpace

    @classmethod
    def training_rows(cls, data: ChunkedRows) -> ChunkedRows:
        """Those of the given rows that `fit` takes."""
        return data

    @classmethod
    @abstractmethod
    def fit(cls, data: ChunkedRows, settings: Settings) -> Self:
        """Learn from calibration rows, or raise an error if the method cannot serve them."""

    @abstractmethod
    def apply(self, x: np.ndarray, prediction: Any) -> Prediction:
        """The repaired prediction."""

    def effects(self, x: np.ndarray, prediction: Prediction) -> np.ndarray:
        """The estimated biases and ratios of spreads, laid out as by `Link.effects`."""
        return self.space.link.effects(prediction, self.apply(x, prediction))

    @property
    def learned(self) -> LearnedCorrection | None:
        """The learner's result, with its out-of-fold gain and scores, if the method has one."""
        return None

    def novelty(self, x: np.ndarray, prediction: Prediction) -> np.ndarray:
        """For each row, the share of its repair that falls back."""
        if self.learned is None:
            return np.zeros(len(x))
        blocks = (Block(self.space, x[at], prediction[at]) for at in row_slices(len(x)))
        return np.concatenate([self.learned.novelty(block) for block in blocks])

    @abstractmethod
    def to_variables(self) -> dict[str, Any]:
        """Dataset variables from which `from_dataset` rebuilds it, its space included."""

    @classmethod
    @abstractmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        """The inverse of `to_variables`."""


class LinkCorrection(Correction):
    """A correction that is a function η on the link's scale, so that a band can be put about it."""

    @abstractmethod
    def eta(self, block: Block) -> np.ndarray:
        """η, of shape (row, output of the link)."""

    @property
    @abstractmethod
    def is_identity(self) -> bool:
        """Whether the fit found nothing to correct."""

    def apply(self, x: np.ndarray, prediction: Prediction) -> Prediction:
        if self.is_identity:
            return self.space.link.uncorrected(prediction)
        eta = self.eta(Block(self.space, x, prediction))
        return self.space.link.apply(prediction, eta)


def simple_space(data: ChunkedRows) -> TermSpace:
    """The columns' coding, with the link that only moves and stretches a prediction."""
    sample = data.sample(SPACE_ROWS)
    return TermSpace.of(sample, sample.prediction.simple_link(sample.y))
