"""The best condition on one column, for one kind and direction of fault."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from trustkit.auditing.space import SearchSpace, range_cost, subset_cost
from trustkit.auditing.strength import COUNT, MIN_ROWS, TOTAL, VARIANCE, strength
from trustkit.predictions.base import Family
from trustkit.regions.rules import Condition


@dataclass(frozen=True)
class Fault:
    """What is being looked for."""

    family: Family
    sign: int
    inflation: float

    def strength(self, tally: np.ndarray) -> np.ndarray:
        counts = (tally[COUNT] >= MIN_ROWS) & (self.sign * tally[TOTAL] > 0)
        return np.where(counts, strength(self.family, *tally) / self.inflation, -np.inf)

    def best_range(
        self, bins: np.ndarray, tallies: np.ndarray, n_bins: int
    ) -> tuple[float, int, int]:
        """The score, first bin and end of the best run of bins. `tallies` is (4, row)."""
        running = np.zeros((4, n_bins + 1))
        np.cumsum([np.bincount(bins, part, n_bins) for part in tallies], axis=1, out=running[:, 1:])
        starts, stops, costs = _all_ranges(n_bins)
        scores = self.strength(running.take(stops, axis=1) - running.take(starts, axis=1)) - costs
        best = scores.argmax()
        return float(scores[best]), int(starts[best]), int(stops[best])


def fit_column(
    space: SearchSpace, j: int, fault: Fault, rows: np.ndarray, tallies: np.ndarray
) -> tuple[float, Condition]:
    """The best range or set of categories among `rows`, and its strength less its cost."""
    bins, n_bins = space.bins[j][rows].astype(np.intp), len(space.cuts[j]) + 1
    if not space.columns.is_category[j]:
        score, start, stop = fault.best_range(bins, tallies, n_bins)
        return score - space.column_cost(j), space.range_of(j, start, stop)
    by_category = np.array([np.bincount(bins, part, n_bins) for part in tallies])
    order = np.argsort(-fault.sign * by_category[TOTAL] / np.sqrt(by_category[VARIANCE] + 1e-12))
    scores = fault.strength(by_category[:, order].cumsum(axis=1)[:, :-1])
    scores -= subset_cost(np.arange(1, n_bins), n_bins) + space.column_cost(j)
    return float(scores.max()), space.one_of(j, order[: scores.argmax() + 1])


@cache
def _all_ranges(n_bins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    starts, stops = np.triu_indices(n_bins + 1, k=1)
    return starts, stops, range_cost(starts, stops, n_bins)
