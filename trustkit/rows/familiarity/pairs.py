"""Pairs of values that are each common, but never came together, such as a child of 85.

Among many columns such a row is as near to the known rows as any other, so no distance shows it.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from trustkit.rows.coding import N_BINS, Coding
from trustkit.rows.familiarity.values import is_in_one_unit

_N_RANGES = 8  # of equally many rows, into which a number is cut
_MOST_COLUMNS = 55  # an audit's columns and a few scores; the time is quadratic in them
_MOST_CATEGORIES = 200  # with more, hardly any is common
_LEAST_EXPECTED = 10  # rows; a cell that should hold so many is empty by chance once in 20,000
_UNKNOWN_SHARE = 0.005  # of fresh rows, which may fall into an empty cell


@dataclass(frozen=True)
class EmptyCells:
    """Each row of `cells` holds two columns, and then a bin of each."""

    cells: np.ndarray

    @classmethod
    def learn(
        cls, coding: Coding, table: np.ndarray, columns: list[int], units: np.ndarray
    ) -> "EmptyCells":
        """The empty cells that would hold many rows if their two columns were independent.

        "Many" is raised until few rows would fall into such a cell if their own unit were left out,
        which is the Good-Turing estimate of how many fresh rows will.
        """
        binned = [j for j in columns if _n_bins(coding, j) <= _MOST_CATEGORIES][:_MOST_COLUMNS]
        bins = {j: _bins(coding, table, j) for j in binned}
        counts = {j: np.bincount(bins[j], minlength=_n_bins(coding, j)) for j in binned}
        cells = [np.empty((0, 4), dtype=int)]
        expected_in_cells = [np.empty(0)]
        expected_if_left_out = np.zeros(len(table))
        for first, second in combinations(binned, 2):
            expected = np.outer(counts[first], counts[second]) / len(table)
            row_cells = np.ravel_multi_index((bins[first], bins[second]), expected.shape)
            is_alone = is_in_one_unit(row_cells, units)
            expected_if_left_out[is_alone] = np.maximum(
                expected_if_left_out[is_alone], expected.flat[row_cells[is_alone]]
            )
            observed = np.bincount(row_cells, minlength=expected.size).reshape(expected.shape)
            is_empty = (observed == 0) & (expected > _LEAST_EXPECTED)
            empty_bins = np.argwhere(is_empty)
            cells.append(np.hstack([np.full(empty_bins.shape, [first, second]), empty_bins]))
            expected_in_cells.append(expected[is_empty])
        limit = np.quantile(expected_if_left_out, 1 - _UNKNOWN_SHARE)
        return cls(np.concatenate(cells)[np.concatenate(expected_in_cells) > limit])

    def rows_inside(self, coding: Coding, table: np.ndarray) -> dict[tuple[int, int], np.ndarray]:
        """For each pair of columns that has empty cells, the numbers of the rows in them."""
        bins = {j: _bins(coding, table, j) for j in np.unique(self.cells[:, :2])}
        inside = {}
        for first, second in np.unique(self.cells[:, :2], axis=0).tolist():
            own = self.cells[(self.cells[:, 0] == first) & (self.cells[:, 1] == second)]
            is_empty = np.zeros((_n_bins(coding, first), _n_bins(coding, second)), dtype=bool)
            is_empty[own[:, 2], own[:, 3]] = True
            inside[first, second] = np.flatnonzero(is_empty[bins[first], bins[second]])
        return inside


def _n_bins(coding: Coding, column: int) -> int:
    """A bin for each category or range, and a last one for missing values and unseen categories."""
    if coding.is_category[column]:
        return len(coding.columns.categories[column]) + 1
    return _N_RANGES + 1


def _bins(coding: Coding, table: np.ndarray, column: int) -> np.ndarray:
    values = table[:, column]
    last = _n_bins(coding, column) - 1
    if coding.is_category[column]:
        return np.where(values >= 0, values, last).astype(int)
    step = N_BINS // _N_RANGES
    # An edge is often a value that many rows share, which rounding must not move across it.
    edges = coding.quantiles[column, step:-1:step] + 1e-6 * coding.scale[column]
    return np.where(np.isnan(values), last, np.searchsorted(edges, values))
