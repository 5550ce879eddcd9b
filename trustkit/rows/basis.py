"""The Gaussian kernel, and a few features whose inner products stand in for it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import lapack

from trustkit.support.computing import spread_rows

MAX_RANK = 256  # time grows with it; narrower kernels are served by exact tiles
TOLERANCE = 1e-3  # the share of a kernel that a basis may miss: far below sampling noise
CANDIDATES_PER_LANDMARK = 8  # enough to find the sparse places too
MAX_CANDIDATES = CANDIDATES_PER_LANDMARK * MAX_RANK
_FIRST_DRAW = 24  # landmarks proposed at once, so that the work is in matrix products
_LEAST_GAIN = 1 / 30  # of the mean share missed, which a new landmark must leave unexplained
_ALL_AT_ONCE = 256  # so few candidates are factored quicker than they are drawn from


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
    n_numbers = left.shape[1] - n_coded
    a = left[:, :n_numbers] / bandwidth
    b = right[:, :n_numbers] / bandwidth
    half_a = -0.5 * np.einsum("ij,ij->i", a, a)
    half_b = -0.5 * np.einsum("ij,ij->i", b, b)
    # a·b - |a|²/2 - |b|²/2 in one product, in float64 because its terms nearly cancel.
    a = np.column_stack([a, half_a, np.ones(len(a))])
    b = np.column_stack([b, np.ones(len(b)), half_b])
    exponent = (a @ b.T).astype(dtype, copy=False)
    for column in range(-n_coded, 0):
        exponent -= (left[:, [column]] != right[:, column]) * exponent.dtype.type(bandwidth**-2)
    # The floor keeps later products clear of subnormal numbers, which are very slow.
    np.clip(exponent, np.log(np.finfo(exponent.dtype).tiny) / 3, 0, out=exponent)
    return np.exp(exponent, out=exponent)


@dataclass(frozen=True, eq=False)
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
        max_rank: int = MAX_RANK,
        tolerance: float = TOLERANCE,
        n_candidates: int = MAX_CANDIDATES,
        n_coded: int = 0,
    ) -> "KernelBasis":
        """Add landmarks until `error` is at most `tolerance`, or there are `max_rank` of them.

        This is randomly pivoted Cholesky: landmarks are drawn, a few at a time, in proportion to
        what is still missed, so that dense places are served before outliers. The seed is fixed,
        which makes the basis a function of the points alone.
        """
        points = points[spread_rows(len(points), n_candidates)]
        factor = np.empty((min(max_rank, len(points)), len(points)))
        missed = np.ones(len(points))  # the diagonal of the kernel minus factor.T @ factor
        rng = np.random.default_rng(0)
        pivots: list[int] = []
        while len(pivots) < len(factor) and missed.mean() > tolerance:
            rank = len(pivots)
            drawn, floor = _propose(missed, rank, tolerance, rng)
            rows = gaussian_kernel(points[drawn], points, bandwidth, n_coded=n_coded)
            rows -= factor[:rank, drawn].T @ factor[:rank]
            # Of landmarks drawn together, keep those that the others do not explain.
            upper, order, n_kept, _ = lapack.dpstrf(rows[:, drawn], tol=floor)
            kept = order[: min(n_kept, len(factor) - rank)] - 1
            if not len(kept):
                break
            new = _inverse(upper[: len(kept), : len(kept)]).T @ rows[kept]
            # Of those, take no more than are needed to reach the tolerance.
            left_after = missed.mean() - np.einsum("ij,ij->i", new, new).cumsum() / len(points)
            new = new[: 1 + (left_after > tolerance).sum()]
            factor[rank : rank + len(new)] = new
            missed = np.maximum(missed - np.einsum("ij,ij->j", new, new), 0)
            pivots += drawn[kept[: len(new)]].tolist()
        whitener = _inverse(factor[: len(pivots), pivots])
        whitener[np.abs(whitener) < 1e-12] = 0
        return cls(points[pivots], whitener, bandwidth, float(missed.mean()), n_coded)

    @property
    def rank(self) -> int:
        return len(self.landmarks)

    def features(self, points: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
        """φ of each point, (n, rank). It fades to zero far from the landmarks."""
        kernel = gaussian_kernel(points, self.landmarks, self.bandwidth, dtype, self.n_coded)
        return kernel @ self.whitener.astype(dtype, copy=False)


def _propose(
    missed: np.ndarray, rank: int, tolerance: float, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Candidates for the next landmarks, and how much of one must be unexplained to keep it.

    A point that is nearly explained already would make the whitener ill-conditioned.
    """
    if len(missed) <= _ALL_AT_ONCE:
        return np.arange(len(missed)), tolerance
    chances = (missed * (missed > tolerance)).cumsum()
    drawn = chances.searchsorted(rng.random(_FIRST_DRAW + rank // 2) * chances[-1])
    return np.unique(drawn), max(tolerance, _LEAST_GAIN * missed.mean())


def _inverse(upper: np.ndarray) -> np.ndarray:
    """Of the matrix's upper triangle."""
    return lapack.dtrtri(np.triu(upper))[0]
