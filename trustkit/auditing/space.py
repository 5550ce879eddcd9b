"""The columns that an audit may search, prepared without a look at the outcomes."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from trustkit.regions.rules import Condition, Near, OneOf, Range, Rule, rule_table
from trustkit.rows.checked import Rows
from trustkit.rows.features import Columns, Kind

_NUMBER: Kind = "number"
_TAILS = 2.0 ** -np.arange(8, 12)
_LEVELS = np.sort(np.r_[_TAILS, np.arange(1, 128) / 128, 1 - _TAILS])

# The share of the search's budget for each kind of condition. They add up to at most 1.
COLUMN_SHARE, BAND_SHARE, OVAL_SHARE = 0.6, 0.15, 0.2
HOLE_SHARE, PATCH_SHARE, NEAR_SHARE = 0.04, 0.005, 1e-4


class SearchSpace:
    """The audit features followed by the prediction's coordinates, each cut into fine bins."""

    def __init__(self, rows: Rows) -> None:
        self.table, self.added = rule_table(rows.x.values, rows.prediction)
        own, n_added = rows.x.columns, len(self.added)
        self.n_features = len(own.names)
        self.columns = Columns(
            (*own.names, *self.added),
            own.kinds + (_NUMBER,) * n_added,
            own.categories + ((),) * n_added,
        )
        self.cuts: dict[int, np.ndarray] = {}
        self.bins: dict[int, np.ndarray] = {}
        for j, column in enumerate(self.table.T):
            if self.columns.is_category[j]:
                cuts = np.arange(len(self.columns.categories[j]) - 1) + 0.5
            else:
                cuts = _quantile_cuts(column)
            if len(cuts) and np.ptp(column) > 0:
                self.cuts[j], self.bins[j] = cuts, np.searchsorted(cuts, column).astype(np.int16)
        self._near_rows: dict[Condition, np.ndarray] = {}

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def numbers(self) -> list[int]:
        """The audit features that vary and are not categories."""
        return [j for j in self.cuts if j < self.n_features and not self.columns.is_category[j]]

    def rows_of(self, rule: Rule) -> np.ndarray:
        mask = np.ones(len(self), dtype=bool)
        for condition in rule:
            if isinstance(condition, Near):  # slow, and asked for again and again
                if condition not in self._near_rows:
                    self._near_rows[condition] = condition.holds(self.table, self.table)
                mask &= self._near_rows[condition]
            else:
                mask &= condition.holds(self.table, self.table)
        return mask

    def range_of(self, j: int, start: int, stop: int) -> Range:
        """The condition that column `j` lies in the bins from `start` up to `stop`."""
        edges = np.r_[-np.inf, self.cuts[j], np.inf]
        cost = self.column_cost(j) + range_cost(start, stop, len(edges) - 1)
        return Range((j,), edges[start], edges[stop], cost=float(cost))

    def one_of(self, j: int, codes: np.ndarray) -> OneOf:
        condition = OneOf((j,), tuple(sorted(codes.tolist())))
        cost = self.column_cost(j) + subset_cost(len(codes), len(self.cuts[j]) + 1)
        return replace(condition, cost=float(cost))

    def column_cost(self, j: int) -> float:
        """The prediction costs a little more, so that a feature is named if it serves as well."""
        return float(np.log(len(self.cuts) / COLUMN_SHARE)) + (j >= self.n_features)


def range_cost(start: np.ndarray | int, stop: np.ndarray | int, n_bins: int) -> np.ndarray:
    """Half of the budget goes to the ranges that are open at one end, and half to the rest."""
    return np.where((start == 0) | (stop == n_bins), np.log(4 * n_bins), 2 * np.log(n_bins))


def subset_cost(size: np.ndarray | int, n_categories: int) -> np.ndarray:
    """Size k gets 1 / k(k + 1) of the budget, shared among the subsets of that size."""
    n_subsets = -np.log(n_categories + 1) - special.betaln(size + 1, n_categories - size + 1)
    return np.log(size * (size + 1.0)) + n_subsets


def _quantile_cuts(column: np.ndarray) -> np.ndarray:
    """Cuts halfway between neighbouring values, so that rounding moves no row across one."""
    ordered = np.sort(column)
    at_level = ordered[(_LEVELS * len(ordered)).astype(int)]
    gaps = np.unique(
        np.r_[np.searchsorted(ordered, at_level), np.searchsorted(ordered, ordered[0], "right")]
    )
    gaps = np.union1d(gaps, np.searchsorted(ordered, ordered[-1]))
    gaps = gaps[(gaps > 0) & (gaps < len(ordered))]
    below, above = ordered[gaps - 1], ordered[gaps]
    return ((below + above) / 2)[above - below > 1e-13 * np.maximum(abs(below), abs(above))]
