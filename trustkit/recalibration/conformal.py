"""Intervals and sets of classes, cut where the scores of rows that a repair did not see say so."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from trustkit.predictions import Prediction
from trustkit.rows.design import SamplingDesign
from trustkit.support.checks import warn
from trustkit.support.computing import spread_rows, stream

MAX_SCORES = 20_000  # they fix a coverage of 90% to within 0.2 points
TIE_STREAM = 13  # the key of the draws that break ties; no other use of a seed has it


@dataclass(frozen=True)
class ConformalScores:
    """Sorted scores with their weights. There are none for several outputs."""

    scores: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, repaired: Prediction, y: np.ndarray, design: SamplingDesign, seed: int
    ) -> "ConformalScores":
        """A class scores minus its probability, and a number its standardised error."""
        rows = spread_rows(len(y), MAX_SCORES)
        scores = repaired[rows].conformal_scores(y[rows], stream(seed, TIE_STREAM))
        if scores is None:
            return cls(np.empty(0), np.empty(0))
        order = np.argsort(scores)
        return cls(scores[order], design.weights[rows][order])

    def interval(self, repaired: Prediction, level: float) -> tuple[np.ndarray, np.ndarray]:
        """The two ends. Each tail gets half of the misses, so skewed errors move the interval."""
        if repaired.has_classes:
            raise TypeError("Classes have no interval. Use .sets(x, prediction).")
        if not len(self.scores):
            raise TypeError("An interval needs a prediction of one number, but this has several.")
        share = (1 + level) / 2
        lowest = -_bound(-self.scores[::-1], self.weights[::-1], share)
        highest = _bound(self.scores, self.weights, share)
        bounds = np.array([lowest, highest])
        self._warn_if_open(bounds, level)
        is_open = np.isinf(bounds)
        outcomes = repaired.outcomes_at(np.where(is_open, 0, bounds))
        lower, upper = np.where(is_open, bounds, outcomes).T
        return lower, upper

    def sets(self, repaired: Prediction, level: float) -> np.ndarray:
        """(row, class): the classes that are at least as likely as true ones mostly are."""
        if not repaired.has_classes:
            raise TypeError("Only classes have sets. Use .interval(x, prediction).")
        bound = _bound(self.scores, self.weights, level)
        self._warn_if_open(bound, level)
        return -repaired.table <= bound

    def _warn_if_open(self, bounds: Any, level: float) -> None:
        if np.isinf(bounds).any():
            warn(
                f"{len(self.scores)} rows cannot rule out any outcome at level {level}, so the "
                "result is unbounded. Lower the level, or use more rows."
            )

    def to_variables(self) -> dict[str, Any]:
        return {
            "conformal_scores": ("conformal_row", self.scores),
            "conformal_weights": ("conformal_row", self.weights),
        }

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "ConformalScores":
        return cls(dataset["conformal_scores"].values, dataset["conformal_weights"].values)


def _bound(scores: np.ndarray, weights: np.ndarray, share: float) -> float:
    """The score of rank ⌈share (n + 1)⌉, or infinity if that is beyond the last.

    This is split conformal prediction (Vovk, Gammerman and Shafer, "Algorithmic Learning in a
    Random World"). With weights, the new row counts as one of typical weight, Σ w² / Σ w.
    """
    typical_weight = weights @ weights / weights.sum()
    total = weights.sum() + typical_weight
    rank = np.searchsorted(weights.cumsum(), share * total * (1 - 1e-12))
    return np.append(scores, np.inf)[rank]
