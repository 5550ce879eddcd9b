"""The default test's kernels, and how their statistics become one."""

from collections.abc import Iterator, Sequence

import numpy as np

from trustkit.kernels.rungs import TILE_ROWS, Rung, centred_rung
from trustkit.kernels.space import KernelSpace
from trustkit.support.seeds import spread_rows

_MOST_BANDWIDTHS = 5
_FEWEST_NEIGHBOURS = 8
_COLUMN_PREFIX = "column "
_TAIL = 0.975


def build_ladder(
    space: KernelSpace,
    sample: np.ndarray,
    n_rows: int,
    names: Sequence[str],
    prediction_bandwidth: float | None,
) -> list[Rung]:
    """Rungs for faults of every scale: overall, among the features, and along the prediction.

    Each column also has rungs of its own, since among many columns a joint kernel is nearly
    blind to a fault that follows just one.
    """
    varying = np.flatnonzero(np.ptp(sample, axis=0) > 0)
    features = np.intersect1d(varying, space.features)
    predicted = np.intersect1d(varying, space.prediction)
    rungs = [centred_rung(space.kernel("overall", np.inf, varying[:0]), sample)]
    for width, neighbours in _feature_bandwidths(space, sample, n_rows):
        kernel = space.elce_kernel(width, prediction_bandwidth)
        rungs.append(centred_rung(kernel, sample, is_sparse=neighbours < 4 * TILE_ROWS))
    kernels = []
    if len(predicted):
        widest = typical_distance(space, sample, predicted)
        kernels += [space.kernel("prediction", widest * k, predicted) for k in (0.5, 0.125)]
        if len(features):
            width = typical_distance(space, sample, varying) / 2
            kernels.append(space.kernel("features and prediction", width, varying))
    rungs += [centred_rung(kernel, sample) for kernel in kernels]
    for column in features if len(features) > 1 else ():
        for width in (0.5,) if space.is_coded[column] else (2.0, 0.25):
            kernel = space.kernel(_COLUMN_PREFIX + names[column], width, np.array([column]))
            rungs.append(centred_rung(kernel, sample, max_rank=64 if kernel.n_coded else 24))
    return rungs


def typical_distance(space: KernelSpace, sample: np.ndarray, columns: np.ndarray) -> float:
    """The root mean square distance between two rows, to the nearest power of two."""
    is_coded = space.is_coded[columns]
    shares = [np.unique(c, return_counts=True)[1] / len(c) for c in sample.T[columns[is_coded]]]
    n_numbers = (np.ptp(sample[:, columns[~is_coded]], axis=0) > 0).sum()
    variance = n_numbers + sum(1 - share @ share for share in shares)
    return float(2 ** np.floor(np.log2(2 * max(variance, 0.25)) / 2 + 0.5))


def _feature_bandwidths(
    space: KernelSpace, sample: np.ndarray, n_rows: int
) -> Iterator[tuple[float, float]]:
    """Bandwidths and a row's number of neighbours, halving until only few or duplicates remain."""
    widest = typical_distance(space, sample, space.features)
    probe = sample[spread_rows(len(sample), 256)]
    before = np.inf
    for step in range(_MOST_BANDWIDTHS):
        kernel = space.elce_kernel(widest / 2**step)
        matrix = kernel.between(kernel.view(probe), kernel.view(probe), np.float32)
        neighbours = (matrix.sum() / len(probe) - 1) * (n_rows - 1) / (len(probe) - 1)
        if step and not _FEWEST_NEIGHBOURS <= neighbours < 0.9 * before:
            return
        yield kernel.bandwidth, neighbours
        before = neighbours


def standardise(rungs: Sequence[Rung], statistics: np.ndarray) -> np.ndarray:
    """Put the rungs' statistics (rung, 1 + resample) on one scale, where about 1 is rare.

    A tail quantile evens out rungs whose nulls differ in shape, which a standard deviation does
    not. It takes the observed value along with the simulated ones, so that all stay exchangeable
    and the p-value exact. The single columns together get the weight of one rung.
    """
    scores = statistics / _rare_size(statistics)
    is_column = np.array([rung.kernel.name.startswith(_COLUMN_PREFIX) for rung in rungs])
    if is_column.any():
        scores[is_column] /= np.maximum(1, _rare_size(scores[is_column].max(axis=0)) ** 0.75)
    return scores


def _rare_size(statistics: np.ndarray) -> np.ndarray:
    size = np.quantile(abs(statistics), _TAIL, axis=-1, keepdims=True)
    return np.maximum(size, 1e-6)  # smaller sums of residual products are rounding error
