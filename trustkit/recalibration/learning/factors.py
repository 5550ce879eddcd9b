"""The shapes that a smooth term can take along one column, as arrays of (bin, feature)."""

from functools import cache

import numpy as np

from trustkit.recalibration.learning.cells import N_POSITIONS, Cells
from trustkit.rows.basis import gaussian_kernel

STRAIGHT = np.inf
WIDTHS = (1 / 48, 1 / 24, 1 / 12, 1 / 6, 1 / 3, STRAIGHT)  # as shares of a column's span
MAX_LEVELS = 1200  # the joint fit is cubic in them, so rarer levels are left to the trees
N_COARSE_HILLS = 96


def kernel_factors(cells: Cells, column: int) -> dict[float, np.ndarray]:
    """For each width, a kernel's features: orthogonal over the rows, and strongest first.

    A category has one feature for each level, whose coefficients are shrunken effects.
    """
    shares = cells.histogram((column,), np.ones(len(cells))) / len(cells)
    n_occupied = np.count_nonzero(shares)
    if cells.space.is_category[column]:
        levels = np.argsort(-shares, kind="stable")[: min(n_occupied, MAX_LEVELS)]
        return {STRAIGHT: (np.arange(len(shares))[:, None] == levels).astype(np.float32)}
    factors = {}
    for width in WIDTHS if n_occupied > 8 else WIDTHS[-3:] if n_occupied > 2 else WIDTHS[-1:]:
        centred = _kernel_factor(width) - shares @ _kernel_factor(width)
        centred[N_POSITIONS:] *= shares[N_POSITIONS:, None] > 0  # nothing is known of new gaps
        powers, turn = np.linalg.eigh((centred.T * shares) @ centred)
        factors[width] = (centred @ turn[:, powers > 1e-6][:, ::-1]).astype(np.float32)
    return factors


def patch_profiles(cells: Cells, column: int) -> tuple[np.ndarray, np.ndarray]:
    """Each level of a category, or hills and every range of positions; with their log priors."""
    if cells.space.is_category[column]:
        n_levels = cells.n_bins(column) - 1
        return np.eye(n_levels + 1, n_levels, dtype=np.float32), np.zeros(n_levels)
    return _hills_and_ranges()


@cache
def _kernel_factor(width: float) -> np.ndarray:
    """Features whose inner products are the kernel between positions, and a flag for missing."""
    positions = np.linspace(-0.5, 0.5, N_POSITIONS)[:, None]
    factor = 4 * positions
    if width != STRAIGHT:
        powers, directions = np.linalg.eigh(gaussian_kernel(positions, positions, width))
        strong = powers > 1e-4 * powers[-1]
        factor = directions[:, strong] * np.sqrt(powers[strong])
    factor = np.pad(factor, ((0, 2), (0, 1)))
    factor[N_POSITIONS, -1] = 1
    return factor


@cache
def _hills_and_ranges() -> tuple[np.ndarray, np.ndarray]:
    positions = np.arange(N_POSITIONS)[:, None]
    coarse = [gaussian_kernel(positions, positions[::4], width) for width in (5, 10, 20)]
    fine = [gaussian_kernel(positions, positions, width) for width in (3.5, 5, 7, 10, 14, 20)]
    low, high = np.triu_indices(N_POSITIONS)
    families = np.hstack(coarse + fine), (low <= positions) & (positions <= high)
    prior = np.concatenate([np.full(f.shape[1], -np.log(f.shape[1])) for f in families])
    shapes = np.pad(np.hstack(families, dtype=np.float32), ((0, 2), (0, 0)))
    return shapes * (shapes > 1e-4), prior
