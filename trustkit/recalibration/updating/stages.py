"""The fitted corrections of an updated repair, and the η that each `Stage` gives to some rows."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from trustkit.predictions import Prediction
from trustkit.recalibration.blocks import Block, row_slices
from trustkit.recalibration.corrections.base import LinkCorrection
from trustkit.recalibration.learning.correction import LearnedCorrection
from trustkit.saved.packing import embedded, prefixed

_NOVELTY_SPAN = 64  # the latest rows, roughly, whose mean novelty is the usual one
_RECENT = "recent_"  # the prefix of its saved variables


class Stage(IntEnum):
    """Each adds to the one before."""

    MODEL = 0
    GLOBAL = 1
    LOCAL = 2
    RECENT = 3  # what the rows since the last change add; nothing if none was found


class Staged(NamedTuple):
    """What the stages make of some rows."""

    etas: np.ndarray  # (stage, row, output)
    novelties: np.ndarray  # (2, row): to the base and to the recent part, as each fit judges it


@dataclass(frozen=True)
class Stages:
    """A fit falls back only for the novelty that a row has beyond the usual one.

    A column such as the date leaves its fitted range for good. The local part would then never be
    applied again, though the experts' losses on the latest rows show whether it still holds.
    """

    base: LinkCorrection  # the user's fit, until a refit replaces it
    recent: LearnedCorrection | None = None  # of the errors that `base` has left since a change
    usual_novelties: tuple[float, ...] = (0.0, 0.0)  # to `base` and to `recent`

    def __call__(self, x: np.ndarray, prediction: Prediction) -> Staged:
        """`x` may hold categories that a fit did not know."""
        parts = [self._staged(x[at], prediction[at]) for at in row_slices(len(x))]
        return Staged(*(np.concatenate(each, axis=1) for each in zip(*parts, strict=True)))

    def _staged(self, x: np.ndarray, prediction: Prediction) -> Staged:
        space, learned = self.base.space, self.base.learned
        block = Block(space, space.columns.as_known(x), prediction)
        novelties = np.zeros((2, len(x)))
        etas = np.zeros((len(Stage), len(x), space.link.n_outputs))
        if learned is None:
            etas[Stage.LOCAL :] = self.base.eta(block)
        else:
            novelties[0] = learned.novelty(block)
            etas[Stage.GLOBAL] = block.eta(learned.global_map(block))
            etas[Stage.LOCAL :] = learned(block, self.beyond_usual(novelties)[0])
        if self.recent is not None:
            space = self.recent.space
            block = Block(space, space.columns.as_known(x), prediction)
            novelties[1] = self.recent.novelty(block)
            further = self.recent(block, self.beyond_usual(novelties)[1])
            etas[Stage.RECENT] = space.link.composed(etas[Stage.LOCAL], further)
        return Staged(etas, novelties)

    def beyond_usual(self, novelties: np.ndarray) -> np.ndarray:
        return (novelties - np.array(self.usual_novelties)[:, None]).clip(0)

    def after(self, novelties: np.ndarray) -> "Stages":
        """With the usual novelties moved towards those of new rows."""
        kept = np.exp(-novelties.shape[1] / _NOVELTY_SPAN)
        usual = kept * np.array(self.usual_novelties) + (1 - kept) * novelties.mean(axis=1)
        return replace(self, usual_novelties=tuple(usual.tolist()))

    def with_recent(self, recent: LearnedCorrection | None) -> "Stages":
        return Stages(self.base, recent, (self.usual_novelties[0], 0.0))

    def to_variables(self) -> dict[str, Any]:
        """All but `base`."""
        variables: dict[str, Any] = {"usual_novelties": ("fit", list(self.usual_novelties))}
        if self.recent is not None:
            variables |= prefixed(xr.Dataset(self.recent.to_variables()), _RECENT)
        return variables

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, base: LinkCorrection) -> "Stages":
        own = embedded(dataset, _RECENT)
        recent = LearnedCorrection.from_dataset(own) if own.variables else None
        return cls(base, recent, tuple(dataset["usual_novelties"].values.tolist()))
