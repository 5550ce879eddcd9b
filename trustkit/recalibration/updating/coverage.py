"""Intervals and sets whose level adapts to their misses, so that coverage holds in the long run.

This is adaptive conformal inference (Gibbs and Candès, "Adaptive Conformal Inference Under
Distribution Shift"). The level moves on the scale of normal scores, and beyond the last score a cut
goes on in a straight line. So no interval is infinite, as in quantile tracking (Angelopoulos,
Candès and Tibshirani, "Conformal PID Control for Time Series Prediction").
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtri

from trustkit.predictions import Prediction
from trustkit.predictions.location_scale import robust_std
from trustkit.recalibration.conformal import ConformalScores
from trustkit.support.computing import stream

# The one-sided levels that are followed. They hold those of all intervals in whole percent.
LEVELS = np.r_[np.arange(1, 200) / 200, 0.999, 0.9995]
STEP_PER_ROW = 0.01  # without drift, the cut of a 5% tail then wanders by 0.05 standard deviations
LONGEST_STEP = 2.0  # for one update; a longer one would overshoot at the median
_CLASS_SCORES = 2000  # the latest; they fix a coverage of 90% to within 0.7 points
_FARTHEST_PLACE = 4.0  # the normal score of a rank, however unequal the weights are
_LEVEL_SCORES = ndtri(LEVELS)


@dataclass(frozen=True, kw_only=True)
class AdaptiveScores(ConformalScores):
    """`offsets`, (side, level), is added to each level's normal score.

    Side 0 cuts the scores from above, and side 1 from below. The scores of classes are not sorted,
    but in order of arrival.
    """

    offsets: np.ndarray
    slope: float  # of a cut in its level's normal score, beyond the last of the `scores`

    @classmethod
    def start(cls, fixed: ConformalScores | None, prediction: Prediction) -> "AdaptiveScores":
        """From a fit's scores. Without any, from the prediction's own interval, or all classes."""
        if isinstance(fixed, cls):
            return fixed
        if fixed is None:
            scores = np.zeros(1) if prediction.has_classes else _LEVEL_SCORES[LEVELS < 0.999]
            fixed = ConformalScores(scores, np.ones(len(scores)))
        order = np.arange(len(fixed.scores))
        if prediction.has_classes:
            order = stream(0).permutation(order)[:_CLASS_SCORES]
        return cls(
            fixed.scores[order],
            fixed.weights[order],
            fixed.design_effect,
            offsets=np.zeros((2, len(LEVELS))),
            slope=1.0 if prediction.has_classes else robust_std(_finite(fixed.scores)),
        )

    def after(self, scores: np.ndarray, weights: np.ndarray, has_classes: bool) -> "AdaptiveScores":
        """Each offset grows by a step times the share of new `scores` that it missed too many.

        A number's score is standardised by the repair, so the fit's scores stay a good scale. A
        class's is a probability, which drifts with the rows, so there the latest scores are taken.
        """
        missed = [
            _share_above(sign * scores, weights, self._cuts(side, LEVELS))
            for side, sign in enumerate((1, -1))
        ]
        step = min(STEP_PER_ROW * weights.sum(), LONGEST_STEP)
        moved = replace(self, offsets=self.offsets + step * (np.array(missed) - (1 - LEVELS)))
        if not has_classes:
            return moved
        latest = slice(-_CLASS_SCORES, None)
        return replace(
            moved,
            scores=np.r_[self.scores, scores][latest],
            weights=np.r_[self.weights, weights][latest],
        )

    def _ends(self, share: float, repaired: Prediction) -> np.ndarray:
        ends = np.sort([-self._cuts(1, share), self._cuts(0, share)])
        return ends.clip(-repaired.farthest_score, repaired.farthest_score)

    def _highest(self, share: float) -> float:
        return float(self._cuts(0, share))

    def _cuts(self, side: int, levels: Any) -> np.ndarray:
        """The scores, times -1 on side 1, above which outcomes are missed at these levels."""
        # No level's cut lies inside that of a lower one, so intervals and sets are nested.
        offsets = np.maximum.accumulate(_LEVEL_SCORES + self.offsets[side]) - _LEVEL_SCORES
        wanted = ndtri(levels) + np.interp(levels, LEVELS, offsets)
        scores, weights = self._sorted
        if side == 1:
            scores, weights = -scores[::-1], weights[::-1]
        typical_weight = weights @ weights / weights.sum()
        ranks = weights.cumsum() / (weights.sum() + self.design_effect * typical_weight)
        places = ndtri(ranks).clip(-_FARTHEST_PLACE, _FARTHEST_PLACE)
        beyond = wanted - np.clip(wanted, places[0], places[-1])
        return np.interp(wanted, places, scores) + self.slope * beyond

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        """The scores and their weights."""
        order = np.argsort(self.scores, kind="stable")
        return _finite(self.scores)[order], self.weights[order]

    def to_variables(self) -> dict[str, Any]:
        offsets = (("conformal_side", "conformal_level"), self.offsets)
        return super().to_variables() | {"conformal_offsets": offsets, "conformal_slope": self.slope}

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> ConformalScores:
        """The fixed scores, if they were saved before an update or after `conformalize`."""
        fixed = ConformalScores.from_dataset(dataset)
        if "conformal_offsets" not in dataset:
            return fixed
        offsets, slope = dataset["conformal_offsets"].values, float(dataset["conformal_slope"])
        return cls(**vars(fixed), offsets=offsets, slope=slope)


def _finite(scores: np.ndarray) -> np.ndarray:
    """An infinite score, of an outcome that was ruled out, counts as the farthest finite one."""
    finite = scores[np.isfinite(scores)]
    return scores.clip(finite.min(), finite.max()) if len(finite) else np.zeros_like(scores)


def _share_above(scores: np.ndarray, weights: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """The weighted share of `scores` that lies above each of `cuts`."""
    order = np.argsort(scores)
    weight_up_to = np.r_[0, weights[order].cumsum()]
    return 1 - weight_up_to[np.searchsorted(scores[order], cuts, side="right")] / weight_up_to[-1]
