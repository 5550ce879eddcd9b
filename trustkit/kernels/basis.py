"""The Gaussian kernel, and a few features whose inner products stand in for it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import solve_triangular

MAX_CANDIDATES = 2048


def gaussian_kernel(
    left: np.ndarray, right: np.ndarray, bandwidth: float = 1.0, dtype: DTypeLike = np.float64
) -> np.ndarray:
    """exp(-|a - b|² / (2 bandwidth²)) for each row a of `left` and b of `right`."""
    left, right = left / bandwidth, right / bandwidth
    left_half, right_half = (-0.5 * np.einsum("ij,ij->i", p, p) for p in (left, right))
    # a·b - |a|²/2 - |b|²/2 in one product, in float64 because its terms nearly cancel.
    exponent = (
        np.column_stack([left, left_half, np.ones(len(left))])
        @ np.column_stack([right, np.ones(len(right)), right_half]).T
    ).astype(dtype, copy=False)
    # The floor keeps later products clear of subnormal numbers, which are very slow.
    np.clip(exponent, np.log(np.finfo(exponent.dtype).tiny) / 3, 0, out=exponent)
    return np.exp(exponent, out=exponent)


def spread_rows(n_rows: int, at_most: int = MAX_CANDIDATES) -> np.ndarray:
    """Row numbers of a subsample that depends on nothing but the number of rows."""
    if n_rows <= at_most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, at_most, replace=False))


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

    @classmethod
    def fit(
        cls,
        points: np.ndarray,
        bandwidth: float = 1.0,
        *,
        max_rank: int = 256,
        tolerance: float = 1e-3,
        n_candidates: int = MAX_CANDIDATES,
    ) -> "KernelBasis":
        """Add landmarks until `error` is at most `tolerance`, or there are `max_rank` of them.

        This is randomly pivoted Cholesky: each landmark is drawn in proportion to what is still
        missed, so that dense places are served before outliers. The seed is fixed, which makes
        the basis a function of the points alone.
        """
        points = points[spread_rows(len(points), n_candidates)]
        scaled = points / bandwidth
        half = -0.5 * np.einsum("ij,ij->i", scaled, scaled)
        factor = np.empty((min(max_rank, len(points)), len(points)))
        missed = np.ones(len(points))
        pivots: list[int] = []
        for rank, draw in enumerate(np.random.default_rng(0).random(len(factor))):
            if missed.mean() <= tolerance:
                break
            # A point that is nearly explained already would make the whitener ill-conditioned.
            chances = np.cumsum(missed * (missed > tolerance))
            pivot = int(np.searchsorted(chances, draw * chances[-1], side="right"))
            column = np.exp(np.clip(scaled @ scaled[pivot] + half + half[pivot], -200, 0))
            column[pivot] = 1
            column -= factor[:rank, pivot] @ factor[:rank]
            factor[rank] = column / np.sqrt(column[pivot])
            missed = np.maximum(missed - factor[rank] ** 2, 0)
            pivots.append(pivot)
        whitener = solve_triangular(factor[: len(pivots), pivots], np.eye(len(pivots)))
        whitener[np.abs(whitener) < 1e-12] = 0
        return cls(points[pivots], whitener, bandwidth, float(missed.mean()))

    @property
    def rank(self) -> int:
        return len(self.landmarks)

    def features(self, points: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
        """φ of each point, (n, rank). It fades to zero far from the landmarks."""
        kernel = gaussian_kernel(points, self.landmarks, self.bandwidth, dtype)
        return kernel @ self.whitener.astype(dtype, copy=False)
