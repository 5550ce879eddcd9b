"""Features over one column's bins, with which normal coefficients make a Gaussian process."""

from functools import cache

import numpy as np

from trustkit.recalibration.blocks import N_POSITIONS, N_SPECIAL_BINS, Block
from trustkit.rows.basis import gaussian_kernel

LINEAR = np.inf  # in place of a width: a straight line, or an effect for each category
WIDTHS = (1 / 48, 1 / 24, 1 / 12, 1 / 6, 1 / 3, LINEAR)  # of kernels, as shares of a column's span
MAX_LEVELS = 1200  # the joint fit is cubic in their number, so rarer ones are left to the trees
NEGLIGIBLE = 1e-4  # relative to a kernel's peak, or to its largest eigenvalue


def column_bases(block: Block, column: int) -> dict[float, np.ndarray]:
    """For each kernel width, a basis of shape (bin, feature), with the strongest feature first.

    A numeric column's features have mean zero and are orthogonal over the rows. A category has one
    basis, of indicators. Every column has a basis under `LINEAR`.
    """
    shares = block.histogram((column,), np.ones(len(block))) / len(block)
    n_occupied = np.count_nonzero(shares)
    if block.space.is_category[column]:
        commonest = np.argsort(-shares, kind="stable")[: min(n_occupied, MAX_LEVELS)]
        indicators = np.arange(len(shares))[:, None] == commonest
        return {LINEAR: indicators.astype(np.float32)}
    widths = WIDTHS if n_occupied > 2 else [LINEAR]
    return {width: _orthogonalised(_kernel_root(width), shares) for width in widths}


def _orthogonalised(features: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The principal components of `features`, when each bin weighs its share of the rows."""
    centred = features - shares @ features
    # If no fitted row lacks the value, a new row that does gets no correction from this column.
    centred[N_POSITIONS:] *= shares[N_POSITIONS:, None] > 0
    variances, rotation = np.linalg.eigh((centred.T * shares) @ centred)
    largest_first = rotation[:, variances > 1e-6][:, ::-1]
    return (centred @ largest_first).astype(np.float32)


@cache
def _kernel_root(width: float) -> np.ndarray:
    """A matrix R, (bin, feature), with R Rᵀ the Gaussian kernel between the positions.

    One more feature is the indicator of a missing value.
    """
    positions = np.linspace(-0.5, 0.5, N_POSITIONS)[:, None]
    if width == LINEAR:
        root = 4 * positions  # about as large as the features of a Gaussian kernel
    else:
        eigenvalues, eigenvectors = np.linalg.eigh(gaussian_kernel(positions, positions, width))
        is_kept = eigenvalues > NEGLIGIBLE * eigenvalues[-1]
        root = eigenvectors[:, is_kept] * np.sqrt(eigenvalues[is_kept])
    root = np.pad(root, ((0, N_SPECIAL_BINS), (0, 1)))
    missing_bin = N_POSITIONS
    root[missing_bin, -1] = 1
    return root
