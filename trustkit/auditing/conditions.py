"""Every condition that a search may put on one column, fixed without a look at the outcomes.

A condition's *cost* is minus the log of its share of alpha. The shares of a column's conditions
add up to at most 1, so by the union bound a p-value times e^cost holds however hard we search.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from trustkit.regions.rules import Between, Condition, Missing, OneOf, Without
from trustkit.rows.features import Features

MOST_CATEGORIES = 5  # in one condition, so that it can be read
_TAILS = 2.0 ** -np.arange(7, 12)  # a fault often sits in a column's few extreme rows
_LEVELS = np.sort(np.r_[0, _TAILS, np.arange(1, 100) / 100, 1 - _TAILS, 1])
_CALENDAR = ("Y", "M", "D", "h", "m", "s")


class Options(NamedTuple):
    """A column's conditions: their rows' sums (summand, option), costs, and a key for each."""

    sums: np.ndarray
    costs: np.ndarray
    keys: np.ndarray


class RangeColumn:
    """Numbers or dates. The bins lie between round cuts, and the last holds missing values."""

    def __init__(self, number: int, values: np.ndarray, *, is_date: bool) -> None:
        self.number, is_missing = number, np.isnan(values)
        cuts = round_cuts(values[~is_missing], is_date=is_date)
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
            columns.append(RangeColumn(j, values, is_date=described.kinds[j] == "date"))
    return [column for column in columns if np.ptp(column.bins) > 0]


def round_cuts(values: np.ndarray, *, is_date: bool = False) -> np.ndarray:
    """The roundest number or date between each two neighbouring percentiles.

    >>> round_cuts(np.array([0.13, 0.27, 4.0, 61.5]))
    array([ 0.2,  4. , 50. ])
    """
    distinct = np.unique(values)
    if len(distinct) < 2:
        return np.empty(0)
    percentiles = np.quantile(values, _LEVELS, method="nearest")
    marks = np.union1d(percentiles, distinct[[1, -2]])  # so that either end can stand alone
    low, high = marks[:-1], marks[1:]
    if is_date:
        moments = np.round(high * 86_400).astype("datetime64[s]")
        floors = [moments.astype(f"datetime64[{unit}]").astype(moments.dtype) for unit in _CALENDAR]
        candidates = np.array(floors).astype(float) / 86_400
    else:
        largest = np.floor(np.log10(np.maximum(abs(low), abs(high)))) + 1
        steps = np.outer(np.outer(10.0 ** -np.arange(15), [1, 0.5]), 10.0**largest)
        candidates = np.floor(high / steps * (1 + 1e-15 * np.sign(high))) * steps
    fits = candidates > low + 1e-14 * abs(low)
    cuts = candidates[fits.argmax(axis=0), np.arange(len(low))][fits.any(axis=0)]
    if not is_date:
        cuts = np.array([float(f"{cut:.15g}") + 0.0 for cut in cuts])  # exactly as it is printed
    # In a float32 column pandas would round the cut too, and could take in one more value.
    with np.errstate(over="ignore"):
        rounded = cuts.astype(np.float32).astype(float)
    return np.unique(cuts[~((rounded < cuts) & np.isin(rounded, distinct))])
