"""Kernels made cheap: low rank between distant rows, and exact between neighbours."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from trustkit.kernels.space import Kernel, Scope
from trustkit.rows.basis import CANDIDATES_PER_LANDMARK, MAX_RANK, KernelBasis
from trustkit.rows.chunked import PIECE_ROWS

TILE_ROWS = 256  # an exact tile then costs as much per row as a basis of full rank
_ALWAYS_EXACT_ROWS = 1024  # up to here, all pairs cost less than finding a basis
_CLOSE_ENOUGH = 0.01  # the share of the kernel that a basis may miss and need no exact tiles
# A plain kernel's value is reported as ELCE, so its basis must miss less.
_PLAIN_TOLERANCE = 2e-4
_PLAIN_CLOSE_ENOUGH = 1e-3


@dataclass(frozen=True)
class LowRankKernel:
    """One kernel of a test, as it is computed: an approximation of the `exact` one.

    Between two rows it is the product of their `features`, unless both lie in the same run of
    `reach` rows: then it is exact. `centre` is subtracted from the features in the statistic.
    """

    exact: Kernel
    basis: KernelBasis
    reach: int
    centre: np.ndarray

    @property
    def is_overall(self) -> bool:
        """Whether the kernel is constant, so that it tests the mean of all residuals."""
        return self.exact.scope is Scope.OVERALL

    def features(self, points: np.ndarray) -> np.ndarray:
        """The Nyström features φ, shape (row, rank)."""
        return self.basis.features(self.exact.view(points), np.float32)

    def corrections(
        self, points: np.ndarray, features: np.ndarray
    ) -> Iterator[tuple[slice, slice, np.ndarray]]:
        """What makes the kernel exact within each run of `reach` rows.

        Yields some rows, the rows from there to the end of their run, and for those pairs the
        exact kernel minus its low-rank part. Each pair comes once.
        """
        if not self.reach:
            return
        viewed = self.exact.view(points)
        for start in range(0, len(points), TILE_ROWS):
            rows = slice(start, start + TILE_ROWS)
            others = slice(start, (start // self.reach + 1) * self.reach)
            strip = self.exact.between(viewed[rows], viewed[others], np.float32)
            if self.basis.rank:
                strip -= features[rows] @ features[others].T
            strip[:, :TILE_ROWS] *= ~np.tri(len(strip), dtype=bool)
            yield rows, others, strip


def centred_kernel(
    kernel: Kernel, sample: np.ndarray, max_rank: int = MAX_RANK, *, is_sparse: bool = False
) -> LowRankKernel:
    """A kernel of the multiscale test, with the mean of its features taken off.

    Without centring, the noise of the overall mean residual would dominate the statistic.

    `is_sparse` says that a row has few enough neighbours for a tile to hold a fair share of them.
    """
    basis = _fit(kernel, sample, max_rank=max_rank, n_candidates=CANDIDATES_PER_LANDMARK * max_rank)
    centre = basis.features(kernel.view(sample), np.float32).mean(axis=0)
    needs_tiles = is_sparse and basis.error > _CLOSE_ENOUGH
    return LowRankKernel(kernel, basis, TILE_ROWS if needs_tiles else 0, centre)


def plain_kernel(
    kernel: Kernel, sample: np.ndarray, n_rows: int, *, in_one_piece: bool
) -> LowRankKernel:
    """The kernel as it is defined: exact wherever that is cheap, or the only accurate way.

    It can be exact only `in_one_piece`, where every pair of rows is visited at once.
    """
    if n_rows > _ALWAYS_EXACT_ROWS or not in_one_piece:
        basis = _fit(kernel, sample, tolerance=_PLAIN_TOLERANCE, n_candidates=len(sample))
        is_close = basis.error <= _PLAIN_CLOSE_ENOUGH
        if is_close or not in_one_piece:
            reach = 0 if is_close else TILE_ROWS
            return LowRankKernel(kernel, basis, reach, np.zeros(basis.rank, np.float32))
    nothing = KernelBasis(kernel.view(sample[:0]), np.empty((0, 0)), kernel.bandwidth)
    return LowRankKernel(kernel, nothing, PIECE_ROWS, np.zeros(0, np.float32))


def describe_approximation(
    kernels: Sequence[LowRankKernel], missed: np.ndarray, is_clustered: bool
) -> str:
    """A result's `approximation`. `missed` is the share of each kernel's trace that is lost."""
    rank = max(kernel.basis.rank for kernel in kernels)
    if rank == 0:
        return "none"
    words = f"kernels of rank up to {rank}, which miss up to {100 * missed.max():.2g}% of the trace"
    if not is_clustered and any(kernel.reach for kernel in kernels):  # cluster sums use no tiles
        return f"{words}; exact within blocks of {TILE_ROWS} neighbouring rows"
    return words


def _fit(kernel: Kernel, sample: np.ndarray, **limits: Any) -> KernelBasis:
    return KernelBasis.fit(kernel.view(sample), kernel.bandwidth, n_coded=kernel.n_coded, **limits)
