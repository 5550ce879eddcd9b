"""Intervals and sets of classes, cut where the scores of rows that a repair did not see say so."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import ndtri

from trustkit.predictions import Prediction
from trustkit.predictions.link import Link
from trustkit.rows.design import SamplingDesign
from trustkit.support.checks import warn
from trustkit.support.computing import spread_rows, stream

MAX_SCORES = 20_000  # they fix a coverage of 90% to within 0.2 points
TIE_STREAM = 13  # the key of the draws that break ties; no other use of a seed has it
_NOVEL = 0.5  # the novelty from which a row's repair is mostly its fallback
_TAIL = (
    0.05  # the share of scores at either end by which clusters are judged, as for a level of 90%
)


@dataclass(frozen=True)
class ConformalScores:
    """Sorted scores with their weights. There are none for several outputs.

    `design_effect` is the factor by which clusters raise the variance of their coverage.
    """

    scores: np.ndarray
    weights: np.ndarray
    design_effect: float = 1.0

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
        return cls(scores[order], design.weights[rows][order], _design_effect(scores, design[rows]))

    def interval(
        self, repaired: Prediction, level: float, novelty: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The two ends. Each tail gets half of the misses, so skewed errors move the interval.

        The scores say little of a novel row, so its interval also spans the prediction's own.
        """
        if repaired.has_classes:
            raise TypeError("Classes have no interval. Use .sets(x, prediction).")
        if not len(self.scores):
            raise TypeError("An interval needs a prediction of one number, but this has several.")
        share = (1 + level) / 2
        bounds = self._ends(share, repaired)
        self._warn_if_open(bounds, level)
        is_open = np.isinf(bounds)
        outcomes = repaired.outcomes_at(np.where(is_open, 0, bounds))
        lower, upper = np.where(is_open, bounds, outcomes).T

        if len(novel := np.flatnonzero(novelty >= _NOVEL)):
            own_lower, own_upper = repaired[novel].outcomes_at(ndtri([1 - share, share])).T
            lower[novel] = np.minimum(lower[novel], own_lower)
            upper[novel] = np.maximum(upper[novel], own_upper)
        return lower, upper

    def sets(self, repaired: Prediction, level: float, novelty: np.ndarray) -> np.ndarray:
        """(row, class): the classes that are at least as likely as true ones mostly are.

        A novel row also gets its likeliest classes, until they hold `level` times its novelty.
        """
        if not repaired.has_classes:
            raise TypeError("Only classes have sets. Use .interval(x, prediction).")
        bound = self._highest(level)
        self._warn_if_open(bound, level)
        table = repaired.table
        return (-table <= bound) | (_chance_of_likelier(table) < level * novelty[:, None])

    def interval_within_range(
        self, repaired: Prediction, level: float, novelty: np.ndarray, link: Link
    ) -> np.ndarray:
        """The ends of `interval`, (2, row), where the `link` knows that outcomes can lie."""
        ends = np.column_stack(self.interval(repaired, level, novelty))
        return ends.clip(*link.possible_outcomes(repaired)).T

    def covers(
        self, repaired: Prediction, y: np.ndarray, level: float, novelty: np.ndarray, link: Link
    ) -> np.ndarray:
        """Whether each outcome is in its interval or set."""
        if repaired.has_classes:
            return self.sets(repaired, level, novelty)[np.arange(len(y)), y.astype(int)]
        lower, upper = self.interval_within_range(repaired, level, novelty, link)
        return (lower <= y) & (y <= upper)

    def _ends(self, share: float, repaired: Prediction) -> np.ndarray:
        """The score that `share` of new scores lie above, and the one that as many lie below."""
        lowest = -_bound(-self.scores[::-1], self.weights[::-1], share, self.design_effect)
        return np.array([lowest, self._highest(share)])

    def _highest(self, share: float) -> float:
        return _bound(self.scores, self.weights, share, self.design_effect)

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
            "conformal_design_effect": self.design_effect,
        }

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "ConformalScores":
        return cls(
            dataset["conformal_scores"].values,
            dataset["conformal_weights"].values,
            float(dataset["conformal_design_effect"]),
        )


def _chance_of_likelier(table: np.ndarray) -> np.ndarray:
    """For each (row, class), the summed probability of the classes that come before it."""
    order = np.argsort(-table, axis=1, kind="stable")
    descending = np.take_along_axis(table, order, axis=1)
    before = np.empty_like(table)
    np.put_along_axis(before, order, descending.cumsum(axis=1) - descending, axis=1)
    return before


def _design_effect(scores: np.ndarray, design: SamplingDesign) -> float:
    """The variance of the share of scores in a tail, by clusters over that by rows; at least 1."""
    if not design.is_clustered:
        return 1.0
    low, high = np.quantile(scores, [_TAIL, 1 - _TAIL], method="nearest")
    is_in_tail = np.column_stack([scores < low, scores > high])
    deviations = design.weights[:, None] * (is_in_tail - design.mean(is_in_tail))
    by_rows = (deviations**2).sum()
    by_clusters = (design.unit_sums(deviations) ** 2).sum()
    return float(by_clusters / by_rows) if by_clusters > by_rows else 1.0


def _bound(scores: np.ndarray, weights: np.ndarray, share: float, design_effect: float) -> float:
    """The score of rank ⌈share (n + 1)⌉, or infinity if that is beyond the last.

    This is split conformal prediction (Vovk, Gammerman and Shafer, "Algorithmic Learning in a
    Random World"). With weights, the new row counts as one of typical weight, Σ w² / Σ w. With
    clusters it counts as `design_effect` such rows, which puts the effective size in place of n.
    Clusters alone never open a bound: they take it no further than the last score.
    """
    typical_weight = weights @ weights / weights.sum()
    totals = weights.sum() + typical_weight * np.array([1, design_effect])
    by_rows, by_clusters = np.searchsorted(weights.cumsum(), share * totals * (1 - 1e-12))
    if by_rows == len(scores):
        return np.inf
    return scores[min(by_clusters, len(scores) - 1)]
