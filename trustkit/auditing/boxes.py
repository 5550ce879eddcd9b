"""A beam search for the box, of at most three conditions, in which a fault shows most clearly."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from math import factorial, log
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from trustkit.auditing.conditions import searchable_columns
from trustkit.regions.rules import Condition, Rule
from trustkit.rows.features import Features
from trustkit.support.computing import spread_rows

MOST_CONDITIONS = 3
MIN_ROWS = 10
_SEARCHED_ROWS = 200_000  # so that memory stays bounded; all rows then test what was found
_BEAM_WIDTH = 3
_READING_COST = 0.01  # of the log ratio, per unit of cost: a condition must add about a tenth

Parts = tuple[tuple[Condition, float], ...]
Rating = Callable[[np.ndarray], np.ndarray]  # of sums (summand, box)


class Box(NamedTuple):
    """Conditions on different columns, each with its cost, and their rows' log likelihood ratio."""

    parts: Parts
    log_ratio: float

    @property
    def rule(self) -> Rule:
        return tuple(condition for condition, _ in self.parts)

    @property
    def cost(self) -> float:
        """Each length has an equal share of alpha, and the conditions' order is no choice."""
        lengths = log(MOST_CONDITIONS / factorial(len(self.parts)))
        return lengths + sum(cost for _, cost in self.parts)


def score(box: Box) -> float:
    return _net(box.log_ratio, box.cost)


def _net(log_ratio: Any, cost: Any) -> Any:
    """What is left after paying for the search, and for the reader's trouble."""
    return log_ratio * np.exp(-_READING_COST * cost) - cost


class BoxSearch:
    """The columns of `features` in bins, ready for many searches."""

    def __init__(self, features: Features, most_conditions: int = MOST_CONDITIONS) -> None:
        self.features, self._most_conditions = features, most_conditions
        self.rows = spread_rows(len(features), _SEARCHED_ROWS)
        self._values = np.asfortranarray(features.values[self.rows])
        self.columns = searchable_columns(Features(self._values, features.columns))
        self._starts = np.cumsum([0, *(column.n_bins for column in self.columns)])
        bins = np.array([column.bins for column in self.columns], int).reshape(-1, len(self.rows))
        self._membership = one_hot(bins.T + self._starts[:-1], self._starts[-1])

    def best(self, summands: np.ndarray, log_ratio: Rating, is_wanted: Rating) -> list[Box]:
        """The best wanted box of each length, best first.

        `summands` (row, summand) begin with a weight, a residual and its variance. Both ratings
        take their sums. A box that is not wanted may still be narrowed to one that is.
        """
        summands = summands[self.rows]
        extend = cache(lambda stem: self._extend(stem, summands, log_ratio, is_wanted))
        beam: list[Parts] = [()]
        found = []
        for _ in range(min(self._most_conditions, len(self.columns))):
            if wanted := [box for stem in beam for box in extend(stem)[1]]:
                found.append(_polished(max(wanted, key=score), lambda stem: extend(stem)[1]))
            grown = sorted((box for stem in beam for box in extend(stem)[0]), key=score)
            beam = list(dict.fromkeys(box.parts for box in grown[::-1]))[:_BEAM_WIDTH]
        return sorted(found, key=score, reverse=True)

    def _extend(
        self, stem: Parts, summands: np.ndarray, log_ratio: Rating, is_wanted: Rating
    ) -> tuple[list[Box], list[Box]]:
        """`stem` and one more condition: the best on a few columns, and the best wanted one."""
        inside = np.ones(len(summands), dtype=bool)
        for condition, _ in stem:
            inside &= condition.holds(self._values, self._values)
        membership = self._membership[np.flatnonzero(inside)] if stem else self._membership
        histograms = np.hsplit((membership.T @ summands[inside]).T, self._starts[1:-1])
        taken = [condition.columns[0] for condition, _ in stem]
        free = [k for k, column in enumerate(self.columns) if column.number not in taken]
        options = [self.columns[k].options(histograms[k]) for k in free]
        ends = np.cumsum([0, *(len(option.costs) for option in options)])
        sums = np.hstack([option.sums for option in options])
        costs = np.concatenate([option.costs for option in options]) + log(len(self.columns))
        # A condition must leave some rows out, or it would say nothing.
        is_proper = (sums[0] >= MIN_ROWS) & (sums[0] < summands[inside, 0].sum() * (1 - 1e-9))
        log_ratios = log_ratio(sums)
        spent = Box(stem, 0).cost - log(len(stem) + 1)
        scores = np.where(is_proper, _net(log_ratios, spent + costs), -np.inf)

        def box_at(at: int) -> Box:
            k = np.searchsorted(ends, at, side="right") - 1
            condition = self.columns[free[k]].condition(options[k].keys[at - ends[k]])
            parts = tuple(sorted([*stem, (condition, costs[at])], key=lambda p: p[0].columns))
            return Box(parts, float(log_ratios[at]))

        leaders = [start + scores[start:stop].argmax() for start, stop in pairwise(ends)]
        leaders = sorted(leaders, key=lambda at: -scores[at])[:_BEAM_WIDTH]
        promising = np.flatnonzero(is_proper & (log_ratios > costs))
        wanted = promising[is_wanted(sums[:, promising])]
        return (
            [box_at(at) for at in leaders if is_proper[at]],
            [box_at(wanted[scores[wanted].argmax()])] if len(wanted) else [],
        )


def _polished(box: Box, extend: Callable[[Parts], list[Box]]) -> Box:
    """Replace one condition at a time, for as long as the score rises."""
    while True:
        stems = (box.parts[:k] + box.parts[k + 1 :] for k in range(len(box.parts)))
        best = max([box, *(rival for stem in stems for rival in extend(stem))], key=score)
        if score(best) < score(box) + 1e-6:
            return box
        box = best


def one_hot(bins: np.ndarray, n_bins: int) -> csr_array:
    """(row, bin), with a 1 for each of a row's `bins`."""
    starts = np.arange(len(bins) + 1) * bins.shape[1]
    return csr_array((np.ones(bins.size), bins.ravel(), starts), (len(bins), n_bins))
