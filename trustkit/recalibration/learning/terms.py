"""Smooth terms: Gaussian processes over the bins of one or two columns, as a few features."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from trustkit.recalibration.learning.cells import N_POSITIONS, Cells
from trustkit.rows.basis import gaussian_kernel

WIDTHS = (1 / 48, 1 / 24, 1 / 12, 1 / 6, 1 / 3, np.inf)  # of a column's span; the last is a line
MAX_LEVELS = 1200  # a category's rarer levels are left to the trees


@dataclass(eq=False)
class Term:
    """Features whose coefficients are independent normals of one `variance`.

    Each of `columns` has a factor, (bin, feature), and a feature is the product of its factors.
    A term without columns is the feature `part` of the output's line.
    """

    columns: tuple[int, ...]
    factors: list[np.ndarray]
    variance: float
    coefficients: np.ndarray
    price: float = 0.0
    width: float = np.inf
    part: int = 0

    def features(self, cells: Cells, line: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if not self.columns:
            return line[rows, self.part, None]
        pairs = zip(self.columns, self.factors, strict=True)
        first, *others = (factor[cells.bins((column,))[rows]] for column, factor in pairs)
        return first * others[0] if others else first

    def table(self, coefficients: np.ndarray) -> np.ndarray:
        """The term's value in each bin."""
        if len(self.factors) == 1:
            return self.factors[0] @ coefficients
        return ((self.factors[0] * coefficients) @ self.factors[1].T).ravel()

    def values(self, cells: Cells, line: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """The features of all rows times `coefficients`."""
        if not self.columns:
            return line[:, self.part] * coefficients[0]
        return self.table(coefficients)[cells.bins(self.columns)]

    def sums(self, cells: Cells, line: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The rows' `values` times their features."""
        if not self.columns:
            return values @ line[:, [self.part]]
        sums = cells.histogram(self.columns, values) @ self.factors[-1]
        return sums if len(self.factors) == 1 else (self.factors[0] * sums).sum(axis=0)


def column_factors(cells: Cells, column: int) -> dict[float, np.ndarray]:
    """For each width a factor whose features are orthogonal over the rows, strongest first."""
    shares = cells.histogram((column,), np.ones(len(cells))) / len(cells)
    n_occupied = np.count_nonzero(shares)
    if cells.space.is_category[column]:
        levels = np.argsort(-shares, kind="stable")[: min(n_occupied, MAX_LEVELS)]
        return {np.inf: (np.arange(len(shares))[:, None] == levels).astype(np.float32)}
    factors = {}
    for width in WIDTHS if n_occupied > 8 else WIDTHS[-3:] if n_occupied > 2 else WIDTHS[-1:]:
        centred = _kernel_factor(width) - shares @ _kernel_factor(width)
        centred[shares.size - 1 - (shares[-2] == 0) :] = 0
        powers, turn = np.linalg.eigh((centred.T * shares) @ centred)
        factors[width] = (centred @ turn[:, powers > 1e-6][:, ::-1]).astype(np.float32)
    return factors


@cache
def _kernel_factor(width: float) -> np.ndarray:
    """Features whose inner products are the kernel between positions, and a flag for missing."""
    positions = np.linspace(-0.5, 0.5, N_POSITIONS)[:, None]
    factor = 4 * positions
    if np.isfinite(width):
        powers, directions = np.linalg.eigh(gaussian_kernel(positions, positions, width))
        strong = powers > 1e-4 * powers[-1]
        factor = directions[:, strong] * np.sqrt(powers[strong])
    factor = np.pad(factor, ((0, 2), (0, 1)))
    factor[-2, -1] = 1
    return factor


N_STARTS = 96


def profiles(cells: Cells, column: int) -> np.ndarray:
    """(bin, profile): the shapes that a patch may have along one column."""
    if cells.space.is_category[column]:
        return np.eye(cells.n_bins(column), dtype=np.float32)[:, :-1]
    return _hills_and_ranges()


@cache
def _hills_and_ranges() -> np.ndarray:
    positions = np.arange(N_POSITIONS)[:, None]
    hills = [gaussian_kernel(positions, positions[::4], width) for width in (5, 10, 20)]
    hills += [gaussian_kernel(positions, positions, width) for width in (3.5, 5, 7, 10, 14, 20)]
    low, high = np.triu_indices(N_POSITIONS)
    ranges = (low <= positions) & (positions <= high)
    shapes = np.hstack([*hills, ranges])
    return np.pad(np.where(shapes < 1e-4, 0, shapes), ((0, 2), (0, 0))).astype(np.float32)
