"""The expected local calibration error, computed exactly."""

from typing import Any

import numpy as np

from trustkit.kernels.space import Kernel, KernelSpace, require_bandwidth, require_bandwidths
from trustkit.predictions import Prediction
from trustkit.rows.checked import check_rows
from trustkit.rows.chunked import ChunkedRows
from trustkit.rows.design import SamplingDesign
from trustkit.support.checks import warn
from trustkit.support.computing import draw_seed, progress

_BLOCK_ROWS = 256  # a block of pairs fits the cache
_LONG_RUN_ROWS = 50_000  # over a billion pairs


def elce(
    x: Any,
    y: Any,
    prediction: Prediction,
    *,
    bandwidth: float = 1.0,
    prediction_bandwidth: float | None = None,
    weights: Any = None,
    nan_policy: str = "raise",
    rng: Any = 0,
) -> float:
    """The squared expected local calibration error: do nearby rows err in the same direction?

        ELCE² = Σ over i ≠ j of k(x_i, x_j) e_i·e_j / (n (n - 1))

    after Farahi, "Toward Trustworthy Probabilistic Machine Learning". The residual e is y - p for
    two classes, and k = exp(-|x - x'|² / (2 bandwidth²)) on standardised numbers and one-hot
    categories.

    The estimate is unbiased, so for a calibrated model it is often negative. Its time is
    quadratic in the rows and its memory linear.

    Parameters
    ----------
    x : table
        Audit features: numbers, dates, categories or an embedding.
    y : array-like
        The outcomes.
    prediction : Prediction
        What the model said of each row.
    bandwidth : float
        The kernel's width, in standard deviations of the features.
    prediction_bandwidth : float, optional
        Multiplies the kernel by one on the prediction, in the prediction's own units.
    weights : array-like, optional
        Survey or sampling weights. A pair counts by the product of its two.
    nan_policy : {"raise", "omit", "keep"}
        "omit" leaves out incomplete rows; "keep" takes a missing feature as a value of its own.
    rng : int or numpy.random.Generator
        Seeds the draws that ranks and counts need.

    Returns
    -------
    float
        ELCE².

    Examples
    --------
    >>> import trustkit as tk
    >>> round(elce([0, 1], [1, 1], tk.Probabilities([0.5, 0.2])), 4)  # exp(-2) * 0.5 * 0.8
    0.0541
    """
    require_bandwidth(bandwidth)
    require_bandwidths(prediction_bandwidth=prediction_bandwidth)
    rows = check_rows(x, y, prediction, weights=weights, nan_policy=nan_policy)
    space = KernelSpace.fit(
        ChunkedRows.in_memory(rows), with_prediction=prediction_bandwidth is not None
    )
    n_rows = len(rows)
    if n_rows > _LONG_RUN_ROWS:
        warn(
            f"The exact ELCE is quadratic in the rows, and {n_rows:,} rows make a long run. "
            "tk.elce_test(..., bandwidth=...) approximates it in linear time."
        )
    kernel = space.elce_kernel(bandwidth, prediction_bandwidth)
    residuals = rows.design.weights[:, None] * space.residuals(rows, draw_seed(rng))
    around = neighbour_sums(kernel, space.points(rows), residuals, rows.design)
    return float((residuals * around).sum() / rows.design.pair_weight)


def neighbour_sums(
    kernel: Kernel, points: np.ndarray, values: np.ndarray, design: SamplingDesign
) -> np.ndarray:
    """For each row i, Σ k(i, j) values[j] over the rows j of all other units.

    The result has the shape of `values`, (row, column).
    """
    viewed = kernel.view(points)
    clusters = design.clusters
    sums = np.zeros(values.shape)
    blocks = [slice(start, start + _BLOCK_ROWS) for start in range(0, len(points), _BLOCK_ROWS)]
    for number, rows in enumerate(progress(blocks, "Summing over pairs")):
        for others in blocks[number:]:
            block = kernel.between(viewed[rows], viewed[others])
            if others is rows:
                block = np.triu(block, 1)
            if clusters is not None:
                block *= clusters[rows, None] != clusters[others]
            sums[rows] += block @ values[others]
            sums[others] += block.T @ values[rows]
    return sums
