"""The conditions on one column that a box may use, each with its multiplicity penalty.

A column's conditions fall into a few families. Each family gets an equal share of the column's
alpha, and divides it equally among its members. None of this depends on the outcomes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.sparse import csr_array

from trustkit.auditing.likelihood_ratios import Sums
from trustkit.regions.rules import Between, Condition, Missing, OneOf, Without
from trustkit.rows.features import Features
from trustkit.rows.notation import DIGITS, Notation

MOST_CATEGORIES = 5  # in one condition, so that it can be read
_TAIL_LEVELS = 2.0 ** -np.arange(7, 12)  # a fault often sits in a column's few extreme rows
_LEVELS = np.sort(np.r_[0, _TAIL_LEVELS, np.arange(1, 100) / 100, 1 - _TAIL_LEVELS, 1])
_LEAST_GAP = 1e-6  # of a column's range, between values that differ only in their last digits


class Options(NamedTuple):
    """The conditions that a column offers. Most are never built, since a column has thousands."""

    sums: np.ndarray  # (statistic, option), over the rows that meet each
    penalties: np.ndarray  # (option,)
    condition: Callable[[int], Condition]  # builds the option at one position


class RangeColumn:
    """Numbers or dates. `bins` holds each row's bin between round cuts; the last is for missing.

    The families are the ranges with one end, those with two, and "is (not) missing".
    """

    def __init__(self, number: int, values: np.ndarray, notation: Notation | None) -> None:
        self.number = number
        is_missing = np.isnan(values)
        cuts = round_cuts(values[~is_missing], notation)
        self._edges = np.r_[-np.inf, cuts, np.inf]
        missing_bin = len(cuts) + 1
        self.n_bins = missing_bin + 1
        self.bins = np.where(is_missing, missing_bin, np.searchsorted(cuts, values, side="right"))

        # An option is a run of bins, as a pair (start, stop) that leaves out `stop`.
        starts, stops = np.triu_indices(missing_bin + 1, k=1)
        runs = np.column_stack([starts, stops])
        is_open_below = starts == 0
        is_open_above = stops == missing_bin
        families = [runs[is_open_below != is_open_above], runs[~is_open_below & ~is_open_above]]
        if is_missing.any():
            families.append(np.array([[0, missing_bin], [missing_bin, self.n_bins]]))
        sizes = np.array([len(family) for family in families if len(family)], dtype=int)
        self._runs = np.vstack(families)
        self._penalties = np.log(len(sizes) * sizes).repeat(sizes)

    def options(self, histogram: np.ndarray) -> Options:
        """From the sums in each bin, (statistic, bin), as differences of their running sums."""
        running = np.zeros((len(histogram), self.n_bins + 1))
        np.cumsum(histogram, axis=1, out=running[:, 1:])
        starts, stops = self._runs.T
        sums: np.ndarray = np.subtract(running.take(stops, axis=1), running.take(starts, axis=1))
        return Options(sums, self._penalties, self._condition)

    @property
    def category_bins(self) -> np.ndarray:
        """The bins that are categories in effect: missing values, and an indicator's two values."""
        is_indicator = self.n_bins == 3
        return np.arange(self.n_bins) if is_indicator else np.array([self.n_bins - 1])

    def conditions_for(self, is_chosen: np.ndarray) -> list[Condition]:
        """Conditions of which a row meets one if its bin is chosen. The mask has shape (bin,)."""
        changes = np.flatnonzero(np.diff(is_chosen[:-1], prepend=False, append=False))
        conditions = [self._in_run(start, stop) for start, stop in changes.reshape(-1, 2)]
        if is_chosen[-1]:
            conditions.append(Missing((self.number,)))
        return conditions

    def _condition(self, option: int) -> Condition:
        return self._in_run(*self._runs[option])

    def _in_run(self, start: int, stop: int) -> Condition:
        if stop == self.n_bins:
            return Missing((self.number,))
        return Between((self.number,), float(self._edges[start]), float(self._edges[stop]))


class CategoryColumn:
    """`bins` holds each row's category; the last bin is for missing values.

    The families are the single categories, their negations, and the sets of each size from 2 to
    `MOST_CATEGORIES`.
    """

    def __init__(self, number: int, codes: np.ndarray, n_categories: int, *, can_negate: bool):
        self.number = number
        self.n_bins = n_categories + 1
        self._missing_bin = n_categories
        self.bins = np.nan_to_num(codes, nan=self._missing_bin).astype(int)

        n_used = len(np.unique(self.bins))
        self._can_negate = can_negate and n_used > 2
        self._set_sizes = np.arange(2, min(MOST_CATEGORIES, n_categories - 2) + 1)
        n_families = len(self._set_sizes) + (2 if self._can_negate else 1)
        self._single_penalties = np.full(self.n_bins, np.log(n_families * n_used))
        self._set_penalties = np.log(n_families * special.comb(n_categories, self._set_sizes))

    def options(self, histogram: np.ndarray) -> Options:
        """From the sums in each bin, (statistic, bin).

        Of the sets of one size, only the two of lowest and of highest z scores are offered. Their
        penalty is still that of a choice among all sets of that size.
        """
        parts = [Options(histogram, self._single_penalties, self._is)]
        if self._can_negate:
            others = histogram.sum(axis=1, keepdims=True) - histogram
            parts.append(Options(others, self._single_penalties, self._is_not))
        if len(self._set_sizes):
            sums = Sums(*histogram[:3, : self._missing_bin])
            ascending = np.argsort(sums.residual / np.sqrt(sums.variance + 1e-12))
            parts.append(self._leading_sets(histogram, ascending))
            parts.append(self._leading_sets(histogram, ascending[::-1]))
        return joined_options(parts)

    @property
    def category_bins(self) -> np.ndarray:
        return np.arange(self.n_bins)

    def conditions_for(self, is_chosen: np.ndarray) -> list[Condition]:
        """Conditions of which a row meets one if its bin is chosen. The mask has shape (bin,)."""
        conditions: list[Condition] = []
        if codes := np.flatnonzero(is_chosen[:-1]).tolist():
            conditions.append(OneOf((self.number,), tuple(codes)))
        if is_chosen[-1]:
            conditions.append(Missing((self.number,)))
        return conditions

    def _leading_sets(self, histogram: np.ndarray, order: np.ndarray) -> Options:
        """The first two categories of `order`, the first three, and so on."""

        def condition(option: int) -> Condition:
            codes = order[: self._set_sizes[option]]
            return OneOf((self.number,), tuple(sorted(codes.tolist())))

        running = histogram[:, order[:MOST_CATEGORIES]].cumsum(axis=1)
        return Options(running[:, self._set_sizes - 1], self._set_penalties, condition)

    def _is(self, code: int) -> Condition:
        if code == self._missing_bin:
            return Missing((self.number,))
        return OneOf((self.number,), (int(code),))

    def _is_not(self, code: int) -> Condition:
        return Without((self.number,), (self._is(code),))


Column = RangeColumn | CategoryColumn


def joined_options(parts: list[Options]) -> Options:
    """Several lists of options as one, in order."""
    starts = np.cumsum([0, *(len(part.penalties) for part in parts)])

    def condition(option: int) -> Condition:
        k = np.searchsorted(starts, option, side="right") - 1
        return parts[k].condition(option - starts[k])

    sums = np.hstack([part.sums for part in parts])
    return Options(sums, np.concatenate([part.penalties for part in parts]), condition)


def searchable_columns(features: Features) -> list[Column]:
    """The columns that vary. Of an embedding only its cells, as its coordinates mean nothing."""
    described = features.columns
    columns: list[Column] = []
    for j, values in enumerate(features.values.T):
        is_embedded = described.is_embedded[j]
        if described.is_category[j]:
            n_categories = len(described.categories[j])
            columns.append(CategoryColumn(j, values, n_categories, can_negate=not is_embedded))
        elif not is_embedded:
            columns.append(RangeColumn(j, values, described.notations.get(described.names[j])))
    return [column for column in columns if np.ptp(column.bins) > 0]


def one_hot(groupings: list[np.ndarray], sizes: list[int], n_rows: int) -> csr_array:
    """The indicators of several groupings of the rows, side by side: (row, sum of `sizes`)."""
    starts = np.cumsum([0, *sizes])
    groups = np.array(groupings, dtype=int).reshape(len(groupings), n_rows).T + starts[:-1]
    row_starts = np.arange(n_rows + 1) * len(groupings)
    return csr_array((np.ones(groups.size), groups.ravel(), row_starts), (n_rows, starts[-1]))


def round_cuts(values: np.ndarray, notation: Notation | None = None) -> np.ndarray:
    """The roundest number, date or duration between each two neighbouring percentiles.

    The tails get finer cuts, down to one row in 2,048.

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
    is_ambiguous = (rounded < cuts) & np.isin(rounded, distinct)
    return np.unique(cuts[~is_ambiguous])


def _roundest_numbers(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """In each interval (low, high], the largest multiple of the largest step that has one there.

    The steps are 1 and 5 times the powers of ten, down to `DIGITS` digits. An interval without
    such a number gives its upper end, or nothing if only rounding tells its two ends apart.
    """
    magnitude = np.floor(np.log10(np.maximum(abs(low), abs(high)))) + 1
    relative_steps = np.outer(10.0 ** -np.arange(DIGITS), [1, 0.5])
    steps = np.outer(relative_steps, 10.0**magnitude).clip(min=np.finfo(float).tiny)

    # The two small factors keep rounding from moving a number that lies exactly on an end.
    candidates = np.floor(high / steps * (1 + 1e-15 * np.sign(high))) * steps  # (step, interval)
    fits = candidates > low + 1e-14 * abs(low)
    has_round = fits.any(axis=0)
    roundest = candidates[fits.argmax(axis=0), np.arange(len(low))]
    as_printed = [float(f"{cut:.{DIGITS}g}") + 0.0 for cut in roundest[has_round]]  # not -0.0

    # Where all values share their first digits, the last ones are no rounding error.
    is_apart = high - low > _LEAST_GAP * (high[-1] - low[0])
    return np.r_[as_printed, high[is_apart & ~has_round]]
