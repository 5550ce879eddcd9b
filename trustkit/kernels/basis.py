"""The Gaussian kernel, and a few features whose inner products stand in for it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import solve_triangular

from trustkit.predictions.chunks import spread_rows

MAX_CANDIDATES = 2048


def gaussian_kernel(
    left: np.ndarray,
    right: np.ndarray,
    bandwidth: float = 1.0,
    dtype: DTypeLike = np.float64,
    n_coded: int = 0,
) -> np.ndarray:
    """exp(-|a - b|² / (2 bandwidth²)) for each row a of `left` and b of `right`.

    The last `n_coded` columns hold category codes. They count as if they were one-hot, a squared
    distance of 2 where they differ, at a cost that does not grow with the number of categories.
    """
    exponent = _half_squares(left, bandwidth, n_coded) @ _partners(right, bandwidth, n_coded).T
    exponent = exponent.astype(dtype, copy=False)
    for column in range(-n_coded, 0):
        exponent -= (left[:, [column]] != right[:, column]) * exponent.dtype.type(bandwidth**-2)
    # The floor keeps later products clear of subnormal numbers, which are very slow.
    np.clip(exponent, np.log(np.finfo(exponent.dtype).tiny) / 3, 0, out=exponent)
    return np.exp(exponent, out=exponent)


def _half_squares(points: np.ndarray, bandwidth: float, n_coded: int) -> np.ndarray:
    """Rows (a, -|a|²/2, 1). Their products with `_partners` are -|a - b|²/2."""
    scaled = points[:, : points.shape[1] - n_coded] / bandwidth
    half = -0.5 * np.einsum("ij,ij->i", scaled, scaled)
    return np.column_stack([scaled, half, np.ones(len(points))])


def _partners(points: np.ndarray, bandwidth: float, n_coded: int) -> np.ndarray:
    """Rows (b, 1, -|b|²/2)."""
    rows = _half_squares(points, bandwidth, n_coded)
    rows[:, [-2, -1]] = rows[:, [-1, -2]]
    return rows


@dataclass(frozen=True)
class KernelBasis:
    """Nyström features φ(a) = k(a, landmarks) @ whitener, so that φ(a)·φ(b) ≈ k(a, b).

    1 - |φ(a)|² is the share of a point's kernel that the basis misses, and `error` is its mean
    over the points that the landmarks were chosen from.
    """

    landmarks: np.ndarray
    whitener: np.ndarray
    bandwidth: float
    error: float = 0.0
    n_coded: int = 0  # as in `gaussian_kernel`

    @classmethod
    def fit(
        cls,
        points: np.ndarray,
        bandwidth: float = 1.0,
        *,
        max_rank: int = 256,
        tolerance: float = 1e-3,
        n_candidates: int = MAX_CANDIDATES,
        n_coded: int = 0,
    ) -> "KernelBasis":
        """Add landmarks until `error` is at most `tolerance`, or there are `max_rank` of them.

        This is randomly pivoted Cholesky: each landmark is drawn in proportion to what is still
        missed, so that dense places are served before outliers. The seed is fixed, which makes
        the basis a function of the points alone.
        """
        points = points[spread_rows(len(points), n_candidates)]
        left = _half_squares(points, bandwidth, n_coded)
        right = np.ascontiguousarray(_partners(points, bandwidth, n_coded).T)
        codes = points[:, points.shape[1] - n_coded :]
        factor = np.empty((min(max_rank, len(points)), len(points)))
        missed = np.ones(len(points))
        pivots: list[int] = []
        for rank, draw in enumerate(np.random.default_rng(0).random(len(factor))):
            if missed.sum() <= tolerance * len(points):
                break
            # A point that is nearly explained already would make the whitener ill-conditioned.
            chances = (missed * (missed > tolerance)).cumsum()
            pivot = int(chances.searchsorted(draw * chances[-1], side="right"))
            exponent = left[pivot] @ right
            if n_coded:
                exponent -= (codes != codes[pivot]).sum(axis=1) / bandwidth**2
            column = np.exp(np.maximum(exponent, -100))
            column[pivot] = 1
            column -= factor[:rank, pivot] @ factor[:rank]
            factor[rank] = column / np.sqrt(column[pivot])
            missed = np.maximum(missed - factor[rank] ** 2, 0)
            pivots.append(pivot)
        whitener = solve_triangular(factor[: len(pivots), pivots], np.eye(len(pivots)))
        whitener[np.abs(whitener) < 1e-12] = 0
        return cls(points[pivots], whitener, bandwidth, float(missed.mean()), n_coded)

    @property
    def rank(self) -> int:
        return len(self.landmarks)

    def features(self, points: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
        """φ of each point, (n, rank). It fades to zero far from the landmarks."""
        kernel = gaussian_kernel(points, self.landmarks, self.bandwidth, dtype, self.n_coded)
        return kernel @ self.whitener.astype(dtype, copy=False)
