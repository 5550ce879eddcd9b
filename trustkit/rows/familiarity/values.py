"""The values that each column is known to take."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trustkit.rows.coding import Coding

_UNKNOWN_SHARE = 0.01  # of fresh rows, which may lie beyond the reach in some column
_SLACK = 2  # the next value in a tail often lies further out than the gaps so far suggest
_LEAST_REACH = 0.2  # standard deviations; no correction is fine enough to change within that
_FEW_ROWS_REACH = 5  # standard deviations, over √n: few rows leave the ends of a column open
_STEP_REACH = 0.75  # of the step of a grid, so that it is known between its points but not beyond
_CATEGORY_REACH = 0.25  # any distance below 1, which separates two codes


@dataclass(frozen=True)
class KnownValues:
    """One column: the stretches that its values cover, and how far beyond them it is known."""

    starts: np.ndarray
    ends: np.ndarray
    reach: float
    has_missing: bool

    @classmethod
    def of(cls, column: np.ndarray, reach: float) -> "KnownValues":
        """Values at most `reach` apart form one stretch."""
        is_missing = np.isnan(column)
        distinct = np.unique(column[~is_missing])
        is_start = np.diff(distinct, prepend=-np.inf) > reach
        is_end = np.diff(distinct, append=np.inf) > reach
        return cls(distinct[is_start], distinct[is_end], reach, bool(is_missing.any()))

    def novelty(self, column: np.ndarray) -> np.ndarray:
        """0 within half the reach of a known value, and rising to 1 at the reach."""
        n_started = np.searchsorted(self.starts, column, side="right")
        past_previous = column - np.append(-np.inf, self.ends)[n_started]
        before_next = np.append(self.starts, np.inf)[n_started] - column
        distance = np.minimum(past_previous, before_next).clip(0, self.reach)
        novelty = (2 * distance / self.reach - 1).clip(0)
        return np.where(np.isnan(column), float(not self.has_missing), novelty)

    def outside_gaps(self, column: np.ndarray) -> np.ndarray:
        """The column, with each value that lies between two stretches moved to the nearer one."""
        n_started = np.searchsorted(self.starts, column, side="right")
        before = np.append(-np.inf, self.ends)[n_started]
        after = np.append(self.starts, np.inf)[n_started]
        is_in_gap = (column > before) & np.isfinite(before) & np.isfinite(after)
        nearer = np.where(column - before < after - column, before, after)
        return np.where(is_in_gap, nearer, column)


class _Spacing(NamedTuple):
    """Of one numeric column."""

    gaps: np.ndarray  # (row,): to the nearest other value, or 0 if another unit has the same one
    reach: float


def known_values(
    coding: Coding, table: np.ndarray, columns: list[int], units: np.ndarray
) -> list[KnownValues]:
    """For some columns of `table`, whose rows belong to these independent `units`.

    Each numeric column gets a reach from its own spacing. All reaches are then enlarged by one
    factor, if more than `_UNKNOWN_SHARE` of the rows would lie beyond some reach when left out.
    """
    reaches = {}
    largest_ratio = np.zeros(len(table))
    for j in columns:
        if not coding.is_category[j]:
            spacing = _spacing(table[:, j], units, coding.scale[j], _UNKNOWN_SHARE / len(columns))
            reaches[j] = spacing.reach
            largest_ratio = np.maximum(largest_ratio, spacing.gaps / spacing.reach)
    factor = max(1.0, float(np.quantile(largest_ratio, 1 - _UNKNOWN_SHARE, method="lower")))
    return [
        KnownValues.of(table[:, j], factor * reaches[j] if j in reaches else _CATEGORY_REACH)
        for j in columns
    ]


def _spacing(column: np.ndarray, units: np.ndarray, scale: float, unknown_share: float) -> _Spacing:
    """The reach covers all but `unknown_share` of the gaps, and never the largest two.

    Those may belong to outliers, between which and the other rows nothing is known.
    """
    is_known = ~np.isnan(column)
    distinct, codes = np.unique(column[is_known], return_inverse=True)
    reach = scale * max(_LEAST_REACH, _FEW_ROWS_REACH / np.sqrt(len(column)))
    gaps = np.zeros(len(column))
    if len(distinct) < 3:
        return _Spacing(gaps, reach)
    steps = np.diff(distinct)
    to_nearest = np.minimum(np.append(steps, np.inf), np.append(np.inf, steps))
    gaps[is_known] = to_nearest[codes] * is_in_one_unit(codes, units[is_known])

    n_beyond = max(2, int(unknown_share * len(column)))
    usual_gap = np.partition(gaps, -1 - n_beyond)[-1 - n_beyond]
    usual_step = np.quantile(steps, 0.5, method="lower")
    return _Spacing(gaps, float(max(reach, _SLACK * usual_gap, _STEP_REACH * usual_step)))


def is_in_one_unit(codes: np.ndarray, units: np.ndarray) -> np.ndarray:
    """For each row, whether no other unit has its code. Codes are integers from 0.

    >>> is_in_one_unit(np.array([0, 0, 1, 1]), units=np.array([5, 5, 5, 6]))
    array([ True,  True, False, False])
    """
    some_unit = np.zeros(codes.max(initial=0) + 1, dtype=units.dtype)
    some_unit[codes] = units
    is_shared = np.zeros(len(some_unit), dtype=bool)
    is_shared[codes[units != some_unit[codes]]] = True
    return ~is_shared[codes]
