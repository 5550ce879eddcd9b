"""A beam search for the box, of at most three conditions, in which a fault shows most clearly.

The conditions are fixed without a look at the outcomes. Each has a *cost*: minus the log of its
share of alpha. All shares add up to at most 1, so by the union bound a p-value times e^cost holds
however hard we search.
"""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from math import factorial, log
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from scipy.sparse import csr_array

from trustkit.auditing.residuals import Summands, log_likelihood_ratio, summed_residual
from trustkit.measures.evidence import Evidence
from trustkit.measures.tolerance import Tolerance
from trustkit.predictions.aspects import Family
from trustkit.regions.rules import Between, Condition, Missing, OneOf, Rule, Without
from trustkit.rows.features import Features
from trustkit.rows.notation import DIGITS, Notation
from trustkit.support.computing import spread_rows

MOST_CONDITIONS = 3  # in a box, so that it can be read
MOST_CATEGORIES = 5  # in a condition, likewise
MIN_ROWS = 10  # fewer make an anecdote, not a place
LUCK = 0.5  # the share of a search's cost that luck adds to a log ratio; see docs/audit.md
_TAILS = 2.0 ** -np.arange(7, 12)  # a fault often sits in a column's few extreme rows
_LEVELS = np.sort(np.r_[0, _TAILS, np.arange(1, 100) / 100, 1 - _TAILS, 1])  # and the percentiles
_LEAST_GAP = 1e-6  # of a column's range, between values that differ only in their last digits
_SEARCHED_ROWS = 200_000  # so that memory stays bounded; all rows then test what was found
_BEAM_WIDTH = 3  # the best first condition is often no part of the best box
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

    def score(self) -> float:
        return _net(self.log_ratio, self.cost)


def _net(log_ratio: Any, cost: Any) -> Any:
    """What is left after paying for the search, and for the reader's trouble."""
    return log_ratio * np.exp(-_READING_COST * cost) - cost


def after_search(pvalue: float, cost: float) -> float:
    """The union bound, for a set of rows that had the share e^-cost of alpha."""
    return float(min(pvalue * np.exp(cost), 1))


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
                found.append(_polished(max(wanted, key=Box.score), lambda stem: extend(stem)[1]))
            grown = sorted((box for stem in beam for box in extend(stem)[0]), key=Box.score)
            beam = list(dict.fromkeys(box.parts for box in grown[::-1]))[:_BEAM_WIDTH]
        return sorted(found, key=Box.score, reverse=True)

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


def boxes_outside_tolerance(
    search: BoxSearch, stated: Evidence, left: Evidence, tolerance: Tolerance
) -> list[tuple[int, Box]]:
    """For each aspect, the boxes where `left` errs most and `stated` errs too much the same way."""
    aspects = range(stated.n_aspects)
    return [(j, box) for j in aspects for box in best_boxes(search, stated, left, j, tolerance)]


def best_boxes(
    search: BoxSearch, stated: Evidence, left: Evidence, j: int, tolerance: Tolerance
) -> list[Box]:
    family = stated.checks[j].family
    chances = stated.design.weights * stated.chances[:, j]
    searched = Summands.of(left, j).table
    table = np.column_stack([searched, Summands.of(stated, j).table, chances])
    n_searched = searched.shape[1]

    def log_ratio(sums: np.ndarray) -> np.ndarray:
        return log_likelihood_ratio(family, *sums[:n_searched])

    def is_wanted(sums: np.ndarray) -> np.ndarray:
        direction = summed_residual(sums[:n_searched])
        as_stated, chance = sums[n_searched:-1], sums[-1]
        weight = as_stated[0]
        effect = summed_residual(as_stated) / weight
        if family is Family.SPREAD:
            effect = np.sqrt((1 + np.sqrt(2) * effect).clip(0))
        low, high = tolerance.limits(family, chance / weight)
        return np.where(direction > 0, effect > high, effect < low)

    boxes = search.best(table, log_ratio, is_wanted)
    if stated.design.clusters is not None:
        n_clusters = stated.design.clusters.max() + 1
        boxes += search.best(table, lambda sums: _students(log_ratio(sums), n_clusters), is_wanted)
    return boxes


def _students(log_ratio: np.ndarray, n_clusters: int) -> np.ndarray:
    """The log ratio of Student's test: few clusters can prove only so much, and so a cheap box."""
    return n_clusters / 2 * np.log1p(2 * log_ratio / n_clusters)


def _polished(box: Box, extend: Callable[[Parts], list[Box]]) -> Box:
    """Replace one condition at a time, for as long as the score rises."""
    while True:
        stems = (box.parts[:k] + box.parts[k + 1 :] for k in range(len(box.parts)))
        best = max([box, *(rival for stem in stems for rival in extend(stem))], key=Box.score)
        if best.score() < box.score() + 1e-6:
            return box
        box = best


def one_hot(bins: np.ndarray, n_bins: int) -> csr_array:
    """(row, bin), with a 1 for each of a row's `bins`."""
    starts = np.arange(len(bins) + 1) * bins.shape[1]
    return csr_array((np.ones(bins.size), bins.ravel(), starts), (len(bins), n_bins))


class Options(NamedTuple):
    """A column's conditions: their rows' sums (summand, option), costs, and a key for each."""

    sums: np.ndarray
    costs: np.ndarray
    keys: np.ndarray


class RangeColumn:
    """Numbers or dates. The bins lie between round cuts, and the last holds missing values."""

    def __init__(self, number: int, values: np.ndarray, notation: Notation | None) -> None:
        self.number, is_missing = number, np.isnan(values)
        cuts = round_cuts(values[~is_missing], notation)
        self._edges, last = np.r_[-np.inf, cuts, np.inf], len(cuts) + 1
        self.bins = np.where(is_missing, last, np.searchsorted(cuts, values, side="right"))
        self.n_bins = last + 1

        starts, stops = np.triu_indices(last + 1, k=1)
        n_open_ends = (starts == 0).astype(int) + (stops == last)
        families = [np.c_[starts, stops][n_open_ends == k] for k in (1, 0)]
        families.append(np.array([[0, last], [last, last + 1]])[: 2 * is_missing.any()])
        families = [family for family in families if len(family)]
        self._ends = np.vstack([np.empty((0, 2), int), *families])
        self._costs = np.log([len(families) * len(f) for f in families]).repeat(
            [len(family) for family in families]
        )

    def options(self, histogram: np.ndarray) -> Options:
        running = np.zeros((len(histogram), self.n_bins + 1))
        np.cumsum(histogram, axis=1, out=running[:, 1:])
        starts, stops = self._ends.T
        sums: np.ndarray = np.subtract(running.take(stops, 1), running.take(starts, 1))
        return Options(sums, self._costs, self._ends)

    def condition(self, key: np.ndarray) -> Condition:
        (start, stop), column = key, (self.number,)
        if stop == self.n_bins:
            return Missing(column)
        return Between(column, float(self._edges[start]), float(self._edges[stop]))


class CategoryColumn:
    """One bin for each category, and a last one for missing values."""

    def __init__(self, number: int, codes: np.ndarray, n_categories: int, *, can_negate: bool):
        self.number, self.n_bins = number, n_categories + 1
        self.bins = np.nan_to_num(codes, nan=n_categories).astype(int)
        n_used = len(np.unique(self.bins))
        self._can_negate = can_negate and n_used > 2
        self._sizes = np.arange(2, min(MOST_CATEGORIES, n_categories - 2) + 1)
        n_families = 1 + self._can_negate + len(self._sizes)
        self._single_cost = np.log(n_families * n_used)
        self._set_costs = np.log(n_families * special.comb(n_categories, self._sizes))

    def options(self, histogram: np.ndarray) -> Options:
        """Each category, all but each, and the few that err most in either direction.

        A key is a sign, which is negative for "all but", and then the codes, padded with -1.
        """
        signs = np.repeat([1, -1][: 1 + self._can_negate], self.n_bins)
        sums = [np.hstack([histogram, histogram.sum(axis=1, keepdims=True) - histogram])]
        sums[0] = sums[0][:, : len(signs)]
        keys = [np.full((len(signs), 1 + MOST_CATEGORIES), -1)]
        keys[0][:, 0], keys[0][:, 1] = signs, np.arange(len(signs)) % self.n_bins
        costs = [np.full(len(signs), self._single_cost)]
        order = np.argsort(histogram[1, :-1] / np.sqrt(histogram[2, :-1] + 1e-12))
        for worst in (order, order[::-1]) if len(self._sizes) else ():
            worst = np.resize(worst, MOST_CATEGORIES)
            sums.append(histogram[:, worst].cumsum(axis=1)[:, self._sizes - 1])
            codes = np.where(np.arange(MOST_CATEGORIES) < self._sizes[:, None], worst, -1)
            keys.append(np.c_[np.ones(len(codes), int), codes])
            costs.append(self._set_costs)
        return Options(np.hstack(sums), np.concatenate(costs), np.vstack(keys))

    def condition(self, key: np.ndarray) -> Condition:
        column, codes = (self.number,), tuple(sorted(int(code) for code in key[1:] if code >= 0))
        condition = Missing(column) if codes == (self.n_bins - 1,) else OneOf(column, codes)
        return condition if key[0] > 0 else Without(column, (condition,))


Column = RangeColumn | CategoryColumn


def searchable_columns(features: Features) -> list[Column]:
    """The columns that vary. Of an embedding only its cells: its coordinates mean nothing."""
    described, columns = features.columns, list[Column]()
    for j, (values, is_embedded) in enumerate(
        zip(features.values.T, described.is_embedded, strict=True)
    ):
        if described.is_category[j]:
            n_categories = len(described.categories[j])
            columns.append(CategoryColumn(j, values, n_categories, can_negate=not is_embedded))
        elif not is_embedded:
            columns.append(RangeColumn(j, values, described.notations.get(described.names[j])))
    return [column for column in columns if np.ptp(column.bins) > 0]


def round_cuts(values: np.ndarray, notation: Notation | None = None) -> np.ndarray:
    """The roundest number, date or duration between each two neighbouring percentiles.

    >>> round_cuts(np.array([0.13, 0.27, 4.0, 61.5]))
    array([ 0.2,  4. , 50. ])
    """
    distinct = np.unique(values)
    if len(distinct) < 2:
        return np.empty(0)
    percentiles = np.quantile(values, _LEVELS, method="nearest")
    marks = np.union1d(percentiles, distinct[[1, -2]])  # so that either end can stand alone
    low, high = marks[:-1], marks[1:]
    if notation:
        return np.unique([notation.roundest(*ends) for ends in zip(low, high, strict=True)])
    cuts = _roundest_numbers(low, high)
    # In a float32 column pandas would round the cut too, and could take in one more value.
    with np.errstate(over="ignore"):
        rounded = cuts.astype(np.float32).astype(float)
    return np.unique(cuts[~((rounded < cuts) & np.isin(rounded, distinct))])


def _roundest_numbers(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Above each `low` and up to its `high`, unless only rounding tells the two apart."""
    largest = np.floor(np.log10(np.maximum(abs(low), abs(high)))) + 1
    steps = np.outer(np.outer(10.0 ** -np.arange(DIGITS), [1, 0.5]), 10.0**largest)
    steps = steps.clip(min=np.finfo(float).tiny)
    candidates = np.floor(high / steps * (1 + 1e-15 * np.sign(high))) * steps
    fits = candidates > low + 1e-14 * abs(low)
    roundest, has_round = candidates[fits.argmax(axis=0), np.arange(len(low))], fits.any(axis=0)
    printed = [float(f"{cut:.{DIGITS}g}") + 0.0 for cut in roundest[has_round]]
    # Where all values share their first digits, the last ones are no rounding error.
    is_apart = high - low > _LEAST_GAP * (high[-1] - low[0])
    return np.r_[printed, high[is_apart & ~has_round]]
