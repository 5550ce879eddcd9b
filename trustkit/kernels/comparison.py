"""Which of two models is closer to locally calibrated, and how sure that is."""

from typing import Any

import numpy as np
import xarray as xr
from scipy import stats

from trustkit.kernels.estimate import neighbour_sums
from trustkit.kernels.rungs import Rung, describe_approximation, plain_rung
from trustkit.kernels.space import KernelSpace, require_bandwidth
from trustkit.predictions import Prediction
from trustkit.rows.basis import MAX_CANDIDATES
from trustkit.rows.checked import Rows, check_rows
from trustkit.rows.chunked import PIECE_ROWS, ChunkedRows
from trustkit.support.checks import require_fraction
from trustkit.support.progress import progress
from trustkit.support.results import stamp
from trustkit.support.seeds import draw_seed, spread_rows

_EXACT_ROWS = 20_000


def compare_elce(
    x: Any,
    y: Any,
    prediction: Prediction,
    reference: Prediction,
    *,
    bandwidth: float = 1.0,
    alpha: float = 0.05,
    nan_policy: str = "raise",
    rng: Any = None,
) -> xr.Dataset:
    """Two models' ELCE² under one shared kernel, with a 1 - alpha interval on their difference.

    `difference` is the prediction's minus the reference's, so an interval below zero favours the
    prediction. The difference is a U-statistic, and `lower` and `upper` lie a t quantile times
    its jackknife `standard_error` to either side (Arvesen, "Jackknifing U-statistics"). They are
    approximate, and cautious when both models are nearly calibrated.

    >>> import trustkit as tk
    >>> x = np.linspace(-1, 1, 200)
    >>> sharp, vague = tk.Probabilities(0.1 + 0.8 * (x > 0)), tk.Probabilities(np.full(200, 0.5))
    >>> bool(compare_elce(x, x > 0, sharp, vague).upper < 0)
    True
    """
    require_bandwidth(bandwidth)
    require_fraction(alpha, "alpha")
    rows = check_rows(x, y, prediction, reference, nan_policy=nan_policy)
    n_rows, seed = len(rows), draw_seed(rng)
    if n_rows < 4:
        raise ValueError(f"An interval needs at least 4 rows, but got {n_rows}.")
    _require_comparable(rows)
    space = KernelSpace.fit(ChunkedRows.in_memory(rows), guided=False)
    first, second = space.residuals(rows, seed), space.residuals(rows.swapped(), seed)
    residuals = np.hstack([first, second])
    around, approximation = _around(space, rows, residuals, bandwidth)
    # Each row's mean term with all others, for each model.
    terms = (residuals * around).reshape(n_rows, 2, -1).sum(axis=2) / (n_rows - 1)
    gaps = terms[:, 0] - terms[:, 1]
    standard_error = 2 * np.sqrt(n_rows - 1) / (n_rows - 2) * gaps.std()
    margin = stats.t.isf(alpha / 2, n_rows - 1) * standard_error
    variables = {
        "elce": ("model", terms.mean(axis=0)),
        "difference": gaps.mean(),
        "standard_error": standard_error,
        "lower": gaps.mean() - margin,
        "upper": gaps.mean() + margin,
        "approximation": approximation,
    }
    settings = {"bandwidth": float(bandwidth), "alpha": alpha, "seed": seed}
    coords = {"model": ["prediction", "reference"], "n_omitted": rows.n_omitted, **settings}
    return stamp(xr.Dataset(variables, coords), "elce_comparison")


def _require_comparable(rows: Rows) -> None:
    if rows.reference is None:
        raise TypeError("reference must be a second prediction for the same rows, but is None.")
    first, second = ([a.family for a in p.aspects] for p in (rows.prediction, rows.reference))
    if first != second:
        raise ValueError(
            f"The two models must have residuals of one kind, but have {first} and {second}."
        )


def _around(
    space: KernelSpace, rows: Rows, values: np.ndarray, bandwidth: float
) -> tuple[np.ndarray, str]:
    """`neighbour_sums`, approximated for many rows, and the approximation in words."""
    kernel, points = space.elce_kernel(bandwidth), space.points(rows)
    if len(rows) <= _EXACT_ROWS:
        return neighbour_sums(kernel, points, values), "none"
    sample = points[spread_rows(len(rows), MAX_CANDIDATES)]
    rung = plain_rung(kernel, sample, len(rows), in_one_piece=False)
    pieces = np.split(space.neighbourly_order(rows), range(PIECE_ROWS, len(rows), PIECE_ROWS))
    sums, missed = _low_rank_neighbour_sums(rung, points, values, pieces)
    return sums, describe_approximation([rung], np.array([missed]))


def _low_rank_neighbour_sums(
    rung: Rung, points: np.ndarray, values: np.ndarray, pieces: list[np.ndarray]
) -> tuple[np.ndarray, float]:
    projection = sum(rung.features(points[p]).T @ values[p] for p in progress(pieces, "Projecting"))
    sums, explained = np.empty(values.shape), 0.0
    for piece in progress(pieces, "Summing over pairs"):
        features, own = rung.features(points[piece]), values[piece]
        norms = np.square(features).sum(axis=1, keepdims=True)
        part = features @ projection - norms * own
        for rows, others, strip in rung.corrections(points[piece], features):
            part[rows] += strip @ own[others]
            part[others] += strip.T @ own[rows]
        sums[piece] = part
        explained += float(norms.sum())
    return sums, max(0.0, 1 - explained / len(points))
