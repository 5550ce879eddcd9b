"""One table of rows and one set of random draws, to which any kernels can be put."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trustkit.kernels.bootstrap import ClusterBootstrap
from trustkit.kernels.clustered import sums_between_clusters
from trustkit.kernels.pairs import PairSummand, PairSums
from trustkit.kernels.rungs import Rung, plain_rung
from trustkit.kernels.space import KernelSpace
from trustkit.measures.clusters import require_enough_clusters
from trustkit.measures.null import simulated_pvalue
from trustkit.predictions.base import residual_variance
from trustkit.rows.basis import MAX_CANDIDATES
from trustkit.rows.checked import Labels, Rows
from trustkit.rows.chunked import PIECE_ROWS, ChunkedRows, Key, warn_of_mistakes
from trustkit.support.checks import require_choice
from trustkit.support.limits import require_within
from trustkit.support.progress import progress
from trustkit.support.seeds import stream

NULLS = ("simulate", "permutation", "bound")
MAX_PERMUTED_ROWS = 50_000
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
        if self.data.rows is None:
            warn_of_mistakes(self.sample)
        else:  # so that a piece's positions index the whole table's arrays
            rows = replace(self.data.rows, labels=Labels(np.arange(self.data.n_rows)))
            self.data = replace(self.data, rows=rows)
        if self.clusters is not None:
            if self.null != "simulate":
                raise ValueError(
                    f"null={self.null!r} assumes independent rows. Leave it out with clusters."
                )
            require_enough_clusters(self.clusters)
        if self.null == "permutation":
            if self.data.rows is None:
                raise ValueError('null="permutation" needs the rows in memory. Use "simulate".')
            remedy = 'Use null="simulate".'
            require_within(self.data.n_rows, MAX_PERMUTED_ROWS, "rows for permuting", remedy)
        if self.null == "bound":
            self.n_resamples = 0
            if {a.family for a in self.sample.prediction.aspects} - {"event", "coverage"}:
                raise ValueError(
                    'null="bound" needs bounded residuals, as of Probabilities or an Interval, but '
                    f'the prediction is a {type(self.sample.prediction).__name__}. Use "simulate".'
                )

    @property
    def clusters(self) -> np.ndarray | None:
        return None if self.data.rows is None else self.data.rows.clusters

    @cached_property
    def sample(self) -> Rows:
        return self.data.sample(MAX_CANDIDATES)

    @cached_property
    def sample_points(self) -> np.ndarray:
        return self.space.points(self.sample)

    @cached_property
    def n_impossible(self) -> int:
        return int(self.data.sum(_count_impossible, "Checking", piece_rows=2**20)[0])

    @property
    def n_pairs(self) -> float:
        sizes = np.ones(1) if self.clusters is None else np.bincount(self.clusters)
        return self.data.n_rows**2 - self.data.n_rows * (sizes @ sizes) / sizes.sum()

    @property
    def in_one_piece(self) -> bool:
        """Whether every pair of rows can be visited at once, as an exact kernel needs."""
        return (
            self.clusters is None and len(self.data.sizes) == 1 and self.data.n_rows <= PIECE_ROWS
        )

    def plain_rung(self, bandwidth: float, prediction_bandwidth: float | None) -> Rung:
        kernel = self.space.elce_kernel(bandwidth, prediction_bandwidth)
        n_rows = self.data.n_rows
        return plain_rung(kernel, self.sample_points, n_rows, in_one_piece=self.in_one_piece)

    def pair_sums(self, rungs: Sequence[Rung]) -> PairSums:
        size = min(999, max(1, _BATCH_COLUMNS // len(self.sample.prediction.aspects) - 1))
        if self.clusters is not None:
            size = min(size, _BATCH_COUNTS // (self.clusters.max() + 1))
        sizes = [min(size, self.n_resamples - done) for done in range(0, self.n_resamples, size)]
        steps = progress(sizes, "Resampling") if len(sizes) > 1 else [self.n_resamples]
        first, *others = (self._batch(rungs, batch, size) for batch, size in enumerate(steps))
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

    def _batch(self, rungs: Sequence[Rung], batch: int, size: int) -> PairSums:
        rows, rng = self.data.rows, stream(self.seed, 1 + batch)
        summand = PairSummand(self.space, rungs, self.seed, batch, size)
        if rows is not None:
            observed = self.space.residuals(rows, self.seed)
            summand = replace(summand, observed=observed)
            if rows.clusters is not None:
                judge = self.space.judge(rows)
                variance = residual_variance(judge.aspects, judge.chances())
                bootstrap = ClusterBootstrap(rows.clusters, size, rng)
                points = self.space.points(rows)
                return sums_between_clusters(rungs, points, observed, variance, bootstrap)
            if self.null == "permutation":
                shuffles = np.tile(np.arange(len(rows), dtype=np.uint16), (1 + size, 1))
                summand = replace(summand, shuffles=rng.permuted(shuffles, axis=1).T)
        return summand.finish(
            self.data.sum(summand, "Resampling", order=self.space.neighbourly_order)
        )


def _count_impossible(rows: Rows, key: Key) -> tuple[np.ndarray]:
    return (rows.prediction.impossible(rows.y).sum(),)
