"""The default test's kernels, and how their statistics become one."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from trustkit.kernels.low_rank import TILE_ROWS, LowRankKernel, centred_kernel
from trustkit.kernels.space import Kernel, KernelSpace, Scope
from trustkit.support.computing import spread_rows

MULTISCALE = "ladder"  # what a result's `method` calls this test
_MOST_BANDWIDTHS = 5  # the narrowest is then a sixteenth of the typical distance
_FEWEST_NEIGHBOURS = 8  # with fewer, a kernel has too few pairs to show a fault
_ONLY_DUPLICATES = 0.9  # if halving the bandwidth keeps this share of the neighbours
_PROBE_ROWS = 256  # enough pairs to count neighbours by
_NUMBER_WIDTHS = (2.0, 0.25)  # of one column, in standard deviations: for a trend, for a bump
_NUMBER_RANK = 24  # enough features for one column at the narrower of those widths
_CATEGORY_WIDTHS = (0.5,)  # at which different categories are all but unrelated
_CATEGORY_RANK = 64  # one feature for each category, up to so many
_PREDICTION_WIDTHS = (0.5, 0.125)  # in typical distances: for a trend, for a bump
_SPARSE_NEIGHBOURS = 4 * TILE_ROWS  # so few that a row's own tile holds a fair share of them
_TAIL = 0.975  # the quantile that scales each kernel's null: near the level of a test
_COLUMN_DISCOUNT = 0.75  # at 1, all single columns together would weigh as much as one kernel


def multiscale_kernels(
    space: KernelSpace,
    sample: np.ndarray,
    n_rows: int,
    prediction_bandwidth: float | None,
) -> list[LowRankKernel]:
    """Kernels for faults of every scale: overall, among the features, and along the prediction.

    Each column also has kernels of its own, since among many columns a joint kernel is nearly
    blind to a fault that follows just one.
    """
    varying = np.flatnonzero(np.ptp(sample, axis=0) > 0)
    features = np.intersect1d(varying, space.features)
    predicted = np.intersect1d(varying, space.prediction)
    kernels = []

    def add(kernel: Kernel, **options: Any) -> None:
        kernels.append(centred_kernel(kernel, sample, **options))

    add(space.kernel(Scope.OVERALL, np.inf, varying[:0]))
    for width, neighbours in _feature_bandwidths(space, sample, n_rows):
        is_sparse = neighbours < _SPARSE_NEIGHBOURS
        add(space.elce_kernel(width, prediction_bandwidth), is_sparse=is_sparse)
    if len(predicted):
        widest = _typical_distance(space, sample, predicted)
        for share in _PREDICTION_WIDTHS:
            add(space.kernel(Scope.PREDICTION, share * widest, predicted))
    if len(predicted) and len(features):
        width = _typical_distance(space, sample, varying) / 2
        add(space.kernel(Scope.JOINT, width, varying))
    if len(features) > 1:
        for column in features:
            is_category = space.is_coded[column]
            widths = _CATEGORY_WIDTHS if is_category else _NUMBER_WIDTHS
            max_rank = _CATEGORY_RANK if is_category else _NUMBER_RANK
            for width in widths:
                add(space.kernel(Scope.COLUMN, width, np.array([column])), max_rank=max_rank)
    return kernels


def _typical_distance(space: KernelSpace, sample: np.ndarray, columns: np.ndarray) -> float:
    """The root mean square distance between two rows, to the nearest power of two."""
    is_coded = space.is_coded[columns]
    shares = [np.unique(c, return_counts=True)[1] / len(c) for c in sample.T[columns[is_coded]]]
    n_numbers = (np.ptp(sample[:, columns[~is_coded]], axis=0) > 0).sum()
    variance = n_numbers + sum(1 - share @ share for share in shares)
    squared_distance = 2 * max(variance, 0.25)  # the floor is for rows that are all alike
    return float(2 ** np.floor(np.log2(squared_distance) / 2 + 0.5))


def _feature_bandwidths(
    space: KernelSpace, sample: np.ndarray, n_rows: int
) -> Iterator[tuple[float, float]]:
    """Bandwidths, each with a row's mean number of neighbours Σ_j k(i, j).

    They halve from the typical distance, until the neighbours are few or only duplicates.
    """
    widest = _typical_distance(space, sample, space.features)
    probe = sample[spread_rows(len(sample), _PROBE_ROWS)]
    wider_neighbours = np.inf
    for step in range(_MOST_BANDWIDTHS):
        kernel = space.elce_kernel(widest / 2**step)
        matrix = kernel.between(kernel.view(probe), kernel.view(probe), np.float32)
        neighbours = (matrix.sum() / len(probe) - 1) * (n_rows - 1) / (len(probe) - 1)
        are_too_few = neighbours < _FEWEST_NEIGHBOURS
        are_duplicates = neighbours >= _ONLY_DUPLICATES * wider_neighbours
        if step > 0 and (are_too_few or are_duplicates):
            return
        yield kernel.bandwidth, neighbours
        wider_neighbours = neighbours


def standardise(kernels: Sequence[LowRankKernel], statistics: np.ndarray) -> np.ndarray:
    """Put the kernels' statistics (kernel, 1 + resample) on one scale, where about 1 is rare.

    A tail quantile evens out kernels whose nulls differ in shape, which a standard deviation does
    not. It takes the observed value along with the simulated ones, so that all stay exchangeable
    and the p-value exact. The single columns together weigh little more than one kernel.
    """
    scores = statistics / _tail_quantile(statistics)
    is_column = np.array([kernel.exact.scope is Scope.COLUMN for kernel in kernels])
    if is_column.any():
        largest = _tail_quantile(scores[is_column].max(axis=0))
        scores[is_column] /= np.maximum(1, largest**_COLUMN_DISCOUNT)
    return scores


def _tail_quantile(statistics: np.ndarray) -> np.ndarray:
    """The `_TAIL` quantile of the statistics' absolute values, over the last axis."""
    size = np.quantile(abs(statistics), _TAIL, axis=-1, keepdims=True)
    return np.maximum(size, 1e-6)  # smaller sums of residual products are rounding error
