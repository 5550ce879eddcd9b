"""One table of rows and one set of random draws, to which any kernels can be put."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trustkit.kernels.clustered import ClusterBootstrap, sums_between_clusters
from trustkit.kernels.estimate import cluster_weights
from trustkit.kernels.low_rank import LowRankKernel, plain_kernel
from trustkit.kernels.pairs import PairSummand, PairSums
from trustkit.kernels.space import KernelSpace
from trustkit.measures.inference import require_enough_clusters, simulated_pvalue
from trustkit.predictions.base import residual_variance
from trustkit.rows.checked import Rows
from trustkit.rows.chunked import PIECE_ROWS, ChunkedRows
from trustkit.support.checks import require_choice, require_within
from trustkit.support.computing import progress, stream

NULLS = ("simulate", "permutation", "bound")
MAX_PERMUTED_ROWS = 50_000  # the shuffles are held as 16-bit row numbers
_BATCH_RESAMPLES = 999  # the default's number, so that it takes one pass over the rows
_BATCH_COLUMNS = 3000  # aspects times resamples, held at once for one piece of rows
_BATCH_COUNTS = 10**8  # clusters times resamples


@dataclass
class Resampler:
    """The draws depend on the rows and the seed alone, never on the kernels."""

    data: ChunkedRows
    space: KernelSpace
    null: str
    n_resamples: int
    seed: int

    def __post_init__(self) -> None:
        require_choice(self.null, "null", NULLS)
        if self.null != "simulate" and self.data.clusters is not None:
            raise ValueError(
                f"null={self.null!r} assumes independent rows. Leave it out with clusters."
            )
        if self.data.clusters is not None:
            require_enough_clusters(self.data.clusters, self.data.whole("clusters").weights)
        if self.null == "permutation":
            n_rows = len(self.data.whole('null="permutation"'))
            require_within(n_rows, MAX_PERMUTED_ROWS, "rows for permuting", 'Use null="simulate".')
        if self.null == "bound":
            self.n_resamples = 0
            if self.sample.weights is not None:
                raise ValueError('null="bound" assumes equal weights. Use "simulate".')
            if {a.family for a in self.sample.prediction.aspects} - {"event", "coverage"}:
                raise ValueError(
                    'null="bound" needs bounded residuals, as of Probabilities or an Interval, but '
                    f'the prediction is a {type(self.sample.prediction).__name__}. Use "simulate".'
                )

    @property
    def sample(self) -> Rows:
        return self.data.overview

    @cached_property
    def sample_points(self) -> np.ndarray:
        return self.space.points(self.sample)

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.sum(self.data.per_chunk(_count, "Checking"), axis=0)

    @property
    def n_impossible(self) -> int:
        return int(self._counts[0])

    @property
    def n_pairs(self) -> float:
        """The summed weight of all pairs from different clusters."""
        return self._counts[1] ** 2 - self._counts[2]

    @property
    def in_one_piece(self) -> bool:
        """Whether every pair of rows can be visited at once, as an exact kernel needs."""
        return (
            self.data.clusters is None
            and len(self.data.sizes) == 1
            and self.data.n_rows <= PIECE_ROWS
        )

    def plain_kernel(self, bandwidth: float, prediction_bandwidth: float | None) -> LowRankKernel:
        kernel = self.space.elce_kernel(bandwidth, prediction_bandwidth)
        n_rows = self.data.n_rows
        return plain_kernel(kernel, self.sample_points, n_rows, in_one_piece=self.in_one_piece)

    def pair_sums(self, kernels: Sequence[LowRankKernel]) -> PairSums:
        size = min(
            _BATCH_RESAMPLES, max(1, _BATCH_COLUMNS // len(self.sample.prediction.aspects) - 1)
        )
        if self.data.clusters is not None:
            size = min(size, _BATCH_COUNTS // (self.data.clusters.max() + 1))
        sizes = [min(size, self.n_resamples - done) for done in range(0, self.n_resamples, size)]
        steps = progress(sizes, "Resampling") if len(sizes) > 1 else [self.n_resamples]
        first, *others = (self._batch(kernels, batch, size) for batch, size in enumerate(steps))
        return first._replace(tested=np.hstack([first.tested, *(s.tested[:, 1:] for s in others)]))

    def pvalue(self, statistic: float, null: np.ndarray, n_tried: int = 1) -> float:
        """Under `null="bound"` the statistic is the largest ELCE² of `n_tried`."""
        if self.n_impossible:
            return 0.0 if self.null == "bound" else 1 / (1 + len(null))
        if self.null != "bound":
            return float(simulated_pvalue(statistic, null))
        largest_term = min(2, len(self.sample.prediction.aspects))  # of |k e_i·e_j|
        exponent = self.data.n_rows * max(statistic, 0) ** 2 / (8 * largest_term**2)
        return min(1.0, n_tried * float(np.exp(-exponent)))

    def _batch(self, kernels: Sequence[LowRankKernel], batch: int, size: int) -> PairSums:
        rng = stream(self.seed, 1 + batch)
        if self.data.clusters is not None:
            rows = self.data.whole("clusters")
            held_out, weight = self.space.held_out(rows), rows.weights_or_ones[:, None]
            observed = weight * self.space.residuals(rows, self.seed)
            variance = weight**2 * residual_variance(held_out.aspects, held_out.chances())
            bootstrap = ClusterBootstrap(self.data.clusters, size, rng, rows.weights)
            points = self.space.points(rows)
            return sums_between_clusters(kernels, points, observed, variance, bootstrap)
        summand = PairSummand(self.space, kernels, self.seed, batch, size)
        if self.null == "permutation":
            shuffles = np.tile(np.arange(self.data.n_rows, dtype=np.uint16), (1 + size, 1))
            summand = replace(summand, shuffles=rng.permuted(shuffles, axis=1).T)
        order = self.space.neighbourly_order
        return summand.finish(self.data.sum(summand, "Resampling", order=order))


def _count(rows: Rows) -> tuple[int, float, float]:
    """The impossible outcomes, the summed weight, and the summed squares of the clusters'."""
    sizes = cluster_weights(rows)
    return rows.prediction.impossible(rows.y).sum(), sizes.sum(), sizes @ sizes
