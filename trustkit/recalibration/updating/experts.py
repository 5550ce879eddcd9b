"""The correction of an updated repair: a pool of experts, each a stage plus a tracked change."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import xarray as xr

from trustkit.predictions import Prediction
from trustkit.recalibration.blocks import Block, TermSpace, row_slices
from trustkit.recalibration.corrections.base import LinkCorrection, Settings
from trustkit.recalibration.corrections.methods import read_correction
from trustkit.recalibration.learning.correction import LearnedCorrection
from trustkit.recalibration.updating.shares import Stage
from trustkit.recalibration.updating.tracking import Trackers
from trustkit.rows.chunked import ChunkedRows
from trustkit.rows.table import Rows
from trustkit.saved.packing import embedded, prefixed

_OWN = "experts_"  # the prefixes of its saved variables
_RECENT = "recent_"
_NEGLIGIBLE_SHARE = 1e-4  # an expert with less is left out of the pool, to save time


@dataclass(frozen=True)
class Experts(LinkCorrection):
    """`shares`, (stage, tracker), says how much each expert counts; see `shares.py`."""

    space: TermSpace  # that of `base`, with the categories and outcomes that have come since
    base: LinkCorrection  # the user's fit, until a refit replaces it
    recent: LearnedCorrection | None  # fitted to the errors that `base` has left since a change
    trackers: Trackers
    shares: np.ndarray
    usual_novelty: float = 0.0  # the mean for `base` in the latest updates

    @property
    def method(self) -> str:  # type: ignore[override]
        return self.base.method

    @classmethod
    def fit(cls, data: ChunkedRows, settings: Settings) -> Self:
        raise TypeError("Experts come from updating a fitted correction.")

    @property
    def learned(self) -> LearnedCorrection | None:
        return self.base.learned

    @property
    def is_identity(self) -> bool:
        return False

    def stage_etas(self, x: np.ndarray, prediction: Prediction) -> np.ndarray:
        """η in each stage, (stage, row, output)."""
        slices = row_slices(len(x))
        parts = [stage_etas(self.base, self.recent, x[at], prediction[at]) for at in slices]
        return np.concatenate(parts, axis=1)

    def eta(self, block: Block) -> np.ndarray:
        x = block.table[:, : self.space.n_features]
        etas = self.stage_etas(x, block.prediction)
        return self.pooled(block.prediction, etas, self.novelty(x, block.prediction))

    def apply(self, x: np.ndarray, prediction: Prediction) -> Prediction:
        return self.repaired(
            prediction, self.stage_etas(x, prediction), self.novelty(x, prediction)
        )

    def repaired(self, prediction: Prediction, etas: np.ndarray, novelty: np.ndarray) -> Prediction:
        """`apply`, for rows whose `stage_etas` and `novelty` are known."""
        eta = self.pooled(prediction, etas, novelty)
        return self.space.link.apply_beyond(prediction, etas[Stage.LOCAL], eta)

    def pooled(self, prediction: Prediction, etas: np.ndarray, novelty: np.ndarray) -> np.ndarray:
        """The linear pool of the experts, (row, output). It narrows no spread of a novel row."""
        link = self.space.link
        changes = self._changes()
        shares = self.shares / self.shares.sum()
        if self.recent is None:  # the last two stages are the same
            shares[Stage.LOCAL] += shares[Stage.RECENT]
            shares[Stage.RECENT] = 0

        pool, total = etas[Stage.MODEL], 0.0
        for stage, tracker in np.argwhere(shares > _NEGLIGIBLE_SHARE):
            eta = etas[stage] + changes[stage, tracker]
            is_first = total == 0
            total += shares[stage, tracker]
            part = np.full(len(eta), shares[stage, tracker] / total)
            pool = eta if is_first else link.pooled(prediction, pool, eta, part)

        unnarrowed = pool.copy()
        unnarrowed[:, link.stretch_outputs] = pool[:, link.stretch_outputs].clip(0)
        return link.pooled(prediction, pool, unnarrowed, novelty)

    def base_novelty(self, x: np.ndarray, prediction: Prediction) -> np.ndarray:
        """How unlike each row is to those that `base` was fitted to."""
        return self.base.novelty(self.base.space.columns.as_known(x), prediction)

    def novelty(self, x: np.ndarray, prediction: Prediction) -> np.ndarray:
        return self.beyond_usual(self.base_novelty(x, prediction))

    def beyond_usual(self, base_novelty: np.ndarray) -> np.ndarray:
        """If most of the latest rows were novel, the trackers have learned from such rows."""
        return base_novelty * (1 - self.usual_novelty)

    def mean_losses(self, rows: Rows, etas: np.ndarray) -> np.ndarray:
        """Each expert's mean loss on some rows, (stage, tracker)."""
        link = self.space.link
        changes = self._changes()
        n_trackers = changes.shape[1]
        copies = np.tile(np.arange(len(rows)), n_trackers)
        prediction, y = rows.prediction[copies], rows.y[copies]
        loss_at = link.loss(prediction, y)
        means = []
        for stage in Stage:
            eta = (etas[stage] + changes[stage, :, None]).reshape(len(y), -1)
            loss = loss_at(eta)
            if link != link.without_shape():  # which `Link.loss` takes no notice of
                exact = link.apply_beyond(prediction, etas[Stage.LOCAL, copies], eta).loss(y)
                loss = np.where(np.isfinite(exact), exact, loss)
            means.append(rows.design.mean(loss.reshape(n_trackers, -1).T))
        return np.array(means)

    def without_x(self) -> "Experts":
        """The pool of those experts that read no feature."""
        shares = self.shares.copy()
        shares[Stage.LOCAL :] = 0
        return replace(self, shares=shares)

    @property
    def reported_shares(self) -> np.ndarray:
        """The shares of the model, the global repair, and the two local stages together."""
        model, global_, local, recent = self.shares.sum(axis=1) / self.shares.sum()
        return np.array([model, global_, local + recent])

    @property
    def importance(self) -> np.ndarray:
        """Each column's share of the local gain. A fit counts by its gain times its share."""
        _, _, local, recent = self.shares.sum(axis=1)
        credit = np.zeros(self.space.n_features)
        for fitted, share in ((self.learned, local + recent), (self.recent, recent)):
            if fitted is not None:
                local_gain = abs(fitted.gain.estimate - fitted.global_gain.estimate)
                credit += share * local_gain * fitted.importance
        return credit / max(credit.sum(), 1e-300)

    def _changes(self) -> np.ndarray:
        """What each expert adds to its stage, (stage, tracker, output)."""
        change = self.trackers.change
        return np.concatenate([np.zeros_like(change[:, :1]), change], axis=1)

    def to_variables(self) -> dict[str, Any]:
        own = self.space.to_variables() | {
            "change": (("stage", "span", "output"), self.trackers.change),
            "precision": (("stage", "span", "output"), self.trackers.precision),
            "shares": (("stage", "tracker"), self.shares),
            "usual_novelty": self.usual_novelty,
            "has_recent": int(self.recent is not None),
        }
        if self.recent is not None:
            own |= prefixed(xr.Dataset(self.recent.to_variables()), _RECENT)
        return self.base.to_variables() | prefixed(xr.Dataset(own), _OWN)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        own = embedded(dataset, _OWN)
        return cls(
            TermSpace.from_dataset(own),
            read_correction(dataset),  # type: ignore[arg-type]
            LearnedCorrection.from_dataset(embedded(own, _RECENT)) if own["has_recent"] else None,
            Trackers(own["change"].values, own["precision"].values),
            own["shares"].values,
            float(own["usual_novelty"]),
        )


def stage_etas(
    base: LinkCorrection, recent: LearnedCorrection | None, x: np.ndarray, prediction: Prediction
) -> np.ndarray:
    """η in each `Stage`, (stage, row, output). `x` may hold categories that a fit did not know."""
    block = Block(base.space, base.space.columns.as_known(x), prediction)
    local = base.eta(block)
    model = np.zeros_like(local)
    global_ = model if base.learned is None else block.eta(base.learned.global_map(block))
    if recent is None:
        return np.stack([model, global_, local, local])
    link = recent.space.link.without_shape()
    repaired = link.apply(prediction, local)
    further = recent(Block(recent.space, recent.space.columns.as_known(x), repaired))
    return np.stack([model, global_, local, link.composed(local, further)])
