"""The test of local calibration."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from trustkit.kernels.ladder import build_ladder, standardise
from trustkit.kernels.pairs import PairSums
from trustkit.kernels.resampling import Resampler
from trustkit.kernels.rungs import Rung, describe_approximation
from trustkit.kernels.space import KernelSpace, require_bandwidths
from trustkit.measures.null import require_resamples
from trustkit.predictions import Prediction
from trustkit.rows.chunked import chunked_rows
from trustkit.support.checks import require_fraction
from trustkit.support.results import stamp
from trustkit.support.seeds import draw_seed


def elce_test(
    x: Any,
    y: Any,
    prediction: Prediction,
    *,
    bandwidth: float | None = None,
    prediction_bandwidth: float | None = None,
    n_resamples: int = 999,
    null: str = "simulate",
    alpha: float = 0.05,
    clusters: Any = None,
    weights: Any = None,
    nan_policy: str = "raise",
    rng: Any = None,
) -> xr.Dataset:
    """Test whether the prediction is calibrated everywhere in `x`, and not just on average.

    With a `bandwidth` the statistic is `elce`, after Farahi, "Toward Trustworthy Probabilistic
    Machine Learning". Without one it is the largest standardised statistic on a ladder of centred
    kernels, over the features, each column alone and the prediction, and the overall residual.

    The p-value is (1 + null values at least as large) / (1 + n_resamples). The null comes from

    - "simulate": outcomes drawn from the prediction. Exact, if the rows are independent.
    - "permutation": shuffled residuals. It assumes that they share one variance.
    - "bound": no resampling, but P(ELCE² > t) < exp(-t² n / 8K²). Far too cautious.

    The arguments may be on Dask.

    Parameters
    ----------
    x : table
        Audit features: numbers, dates, categories or an embedding.
    y : array-like
        The outcomes.
    prediction : Prediction
        What the model said of each row.
    bandwidth : float, optional
        The kernel's width, in standard deviations of the features; by default a ladder of them.
    prediction_bandwidth : float, optional
        Multiplies the kernel by one on the prediction, in the prediction's own units.
    n_resamples : int
        The number of null values.
    null : {"simulate", "permutation", "bound"}
        Where they come from.
    alpha : float
        The level at which `describe` and the explorer call the p-value significant.
    clusters : array-like or table, optional
        Labels of rows that depend on each other. Only pairs from different clusters count then, and
        the null, which resamples clusters, is approximate.
    weights : array-like, optional
        Survey or sampling weights. Only their ratios matter.
    nan_policy : {"raise", "omit", "keep"}
        "omit" leaves out incomplete rows; "keep" takes a missing feature as a value of its own.
    rng : int or numpy.random.Generator, optional
        Seeds the null.

    Returns
    -------
    xarray.Dataset
        `statistic`, `pvalue`, `null_distribution`, `elce` for each bandwidth tried, `score` for
        each rung, `n_impossible` and `approximation`; see docs/elce.md.

    Examples
    --------
    >>> import trustkit as tk
    >>> x = np.linspace(-1, 1, 200)
    >>> float(elce_test(x, x > 0, tk.Probabilities(np.full(200, 0.5)), rng=0).pvalue)
    0.001
    """
    require_bandwidths(bandwidth=bandwidth, prediction_bandwidth=prediction_bandwidth)
    require_resamples(n_resamples)
    require_fraction(alpha, "alpha")
    data = chunked_rows(x, y, prediction, clusters=clusters, weights=weights, nan_policy=nan_policy)
    is_ladder = bandwidth is None
    guided = is_ladder or prediction_bandwidth is not None
    space = KernelSpace.fit(data, guided=guided, robust=is_ladder)
    resampler = Resampler(data, space, null, n_resamples, draw_seed(rng))
    if bandwidth is None:
        rungs = _ladder_for(resampler, prediction_bandwidth)
    else:
        rungs = [resampler.plain_rung(float(bandwidth), prediction_bandwidth)]
    sums = resampler.pair_sums(rungs)
    if null == "bound":
        scores = sums.observed[:, None] / resampler.n_pairs
    elif is_ladder:
        scores = standardise(rungs, sums.tested)
    else:
        scores = sums.tested / resampler.n_pairs
    variables, coords = _summary(resampler, rungs, sums, scores)
    coords["method"] = "ladder" if is_ladder else "one bandwidth"
    coords["prediction_bandwidth"] = float(prediction_bandwidth or np.nan)
    coords["alpha"] = float(alpha)
    rows, labels = data.saved_rows()
    return stamp(xr.Dataset(variables | rows, coords | labels), "elce_test")


def _ladder_for(resampler: Resampler, prediction_bandwidth: float | None) -> list[Rung]:
    data, sample = resampler.data, resampler.sample_points
    names = data.columns.names
    rungs = build_ladder(resampler.space, sample, data.n_rows, names, prediction_bandwidth)
    if resampler.null == "bound":
        return [rung for rung in rungs if rung.kernel.name == "features"]
    if resampler.null == "permutation":  # which leaves the overall mean as it is
        return [rung for rung in rungs if not rung.is_overall]
    return rungs


def _summary(
    resampler: Resampler, rungs: Sequence[Rung], sums: PairSums, scores: np.ndarray
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The result's variables and coordinates."""
    if resampler.data.clusters is not None:
        rungs = [replace(rung, reach=0) for rung in rungs]  # cluster sums are low rank throughout
    largest, n_rows = scores.max(axis=0), resampler.data.n_rows
    bandwidths = np.array([rung.kernel.bandwidth for rung in rungs])
    names = np.array([rung.kernel.name for rung in rungs])
    missed = np.where([rung.basis.rank for rung in rungs], sums.missed.clip(0) / n_rows, 0)
    variables = {
        "statistic": largest[0],
        "pvalue": resampler.pvalue(largest[0], largest[1:], len(rungs)),
        "null_distribution": ("resample", largest[1:]),
        "elce": ("bandwidth", sums.observed[names == "features"] / resampler.n_pairs),
        "score": ("rung", scores[:, 0]),
        "n_impossible": resampler.n_impossible,
        "approximation": describe_approximation(rungs, missed),
        "rung_rank": ("rung", [rung.basis.rank for rung in rungs]),
        "rung_missed": ("rung", missed),
    }
    coords = {
        "bandwidth": bandwidths[names == "features"],
        "rung_kernel": ("rung", names),
        "rung_bandwidth": ("rung", bandwidths),
        "null": resampler.null if resampler.data.clusters is None else "clusters",
        "n_resamples": resampler.n_resamples,
        "n_rows": n_rows,
        "n_omitted": resampler.data.n_omitted,
        "seed": resampler.seed,
    }
    return variables, coords
