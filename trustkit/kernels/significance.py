"""The test of local calibration."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from trustkit.kernels.low_rank import LowRankKernel, describe_approximation
from trustkit.kernels.multiscale import MULTISCALE, multiscale_kernels, standardise
from trustkit.kernels.pairs import PairSums
from trustkit.kernels.resampling import Resampler, usable_null
from trustkit.kernels.space import Kernel, Scope, require_bandwidths
from trustkit.measures.inference import require_resamples
from trustkit.predictions import Prediction
from trustkit.rows.chunked import chunked_rows
from trustkit.saved.stamps import stamp
from trustkit.support.checks import require_fraction
from trustkit.support.computing import draw_seed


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
    rng: Any = 0,
) -> xr.Dataset:
    """Test whether the prediction is calibrated everywhere in `x`, and not just on average.

    With a `bandwidth` the statistic is `elce`, after Farahi, "Toward Trustworthy Probabilistic
    Machine Learning". Without one it is the largest standardised statistic of centred kernels at
    many scales: over the features, each column alone and the prediction, and the overall residual.

    The p-value is (1 + null values at least as large) / (1 + n_resamples). The null comes from

    - "simulate": outcomes drawn from the prediction. Exact, if the rows are independent.
    - "permutation": shuffled residuals. It assumes that they share one variance.
    - "bound": no resampling, but P(ELCE² > t) < exp(-t² n / 8K²). Far too cautious.

    All three assume independent rows. If dependence is found, the signs of whole clusters are
    flipped instead, and the result's `null` is "clusters".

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
        The kernel's width, in standard deviations of the features; by default several are tried.
    prediction_bandwidth : float, optional
        Multiplies the kernel by one on the prediction, in the prediction's own units.
    n_resamples : int
        The number of null values.
    null : {"simulate", "permutation", "bound"}
        Where they come from.
    alpha : float
        The level at which `describe` and the explorer call the p-value significant.
    clusters : array-like, table or False, optional
        Labels of rows that depend on each other. Only pairs from different clusters count then, and
        the null, which flips the signs of whole clusters, is approximate. By default they are
        looked for in the errors, and False takes the rows as independent; see docs/clusters.md.
    weights : array-like, optional
        Survey or sampling weights. Only their ratios matter.
    nan_policy : {"raise", "omit", "keep"}
        "omit" leaves out incomplete rows; "keep" takes a missing feature as a value of its own.
    rng : int or numpy.random.Generator
        Seeds the null.

    Returns
    -------
    xarray.Dataset
        `statistic`, `pvalue`, `null_distribution`, `elce` for each bandwidth tried, `score` for
        each kernel (over `rung`), `n_impossible` and `approximation`; see docs/elce.md.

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
    null = usable_null(null, data)
    resampler = Resampler(
        data, null, n_resamples, draw_seed(rng), prediction_bandwidth, is_multiscale=not bandwidth
    )
    kernels = [resampler.plain_kernel(float(bandwidth))] if bandwidth else _kernels_for(resampler)
    sums = resampler.pair_sums(kernels)
    if null == "bound":
        scores = sums.observed[:, None] / resampler.n_pairs
    elif bandwidth:
        scores = sums.tested / resampler.n_pairs
    else:
        scores = standardise(kernels, sums.tested)
    largest = scores.max(axis=0)  # the observed one, and then that of each resample

    variables, coords = _describe_kernels(resampler, kernels, sums)
    variables |= {
        "statistic": largest[0],
        "pvalue": resampler.pvalue(largest[0], largest[1:], len(kernels)),
        "null_distribution": ("resample", largest[1:]),
        "score": ("rung", scores[:, 0]),
        "n_impossible": resampler.n_impossible,
    }
    variables |= data.assumed().to_variables()
    coords |= {
        "method": "one bandwidth" if bandwidth else MULTISCALE,
        "null": "clusters" if data.is_clustered else null,
        "prediction_bandwidth": float(prediction_bandwidth or np.nan),
        "alpha": float(alpha),
        "n_resamples": resampler.n_resamples,
        "n_rows": data.n_rows,
        "n_omitted": data.n_omitted,
        "seed": resampler.seed,
    }
    rows, labels = data.saved_rows()
    return stamp(xr.Dataset(variables | rows, coords | labels), "elce_test")


def _kernels_for(resampler: Resampler) -> list[LowRankKernel]:
    """The multiscale kernels that the null can test."""
    kernels = multiscale_kernels(
        resampler.space, resampler.sample, resampler.data.n_rows, resampler.prediction_bandwidth
    )
    if resampler.null == "bound":
        return [kernel for kernel in kernels if kernel.exact.scope is Scope.FEATURES]
    if resampler.null == "permutation":  # which leaves the overall mean as it is
        return [kernel for kernel in kernels if not kernel.is_overall]
    return kernels


def _describe_kernels(
    resampler: Resampler, kernels: Sequence[LowRankKernel], sums: PairSums
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Variables and coordinates. In a result, the dimension over the kernels is "rung"."""
    names = np.array([_name(kernel.exact, resampler.data.columns.names) for kernel in kernels])
    is_elce = np.array([kernel.exact.scope is Scope.FEATURES for kernel in kernels])
    bandwidths = np.array([kernel.exact.bandwidth for kernel in kernels])
    ranks = [kernel.basis.rank for kernel in kernels]
    missed = np.where(ranks, sums.missed.clip(min=0) / resampler.data.n_rows, 0)
    variables = {
        "elce": ("bandwidth", sums.observed[is_elce] / resampler.n_pairs),
        "approximation": describe_approximation(kernels, missed, resampler.data.is_clustered),
        "rung_rank": ("rung", ranks),
        "rung_missed": ("rung", missed),
    }
    coords = {
        "bandwidth": bandwidths[is_elce],
        "rung_kernel": ("rung", names),
        "rung_bandwidth": ("rung", bandwidths),
    }
    return variables, coords


def scores_by_column(test: xr.Dataset) -> np.ndarray:
    """For each feature, the highest score of the kernels over it alone, and at least 0."""
    kernels, scores = test["rung_kernel"].values, test["score"].values
    names = [_name_for_column(column) for column in test["feature"].values]
    return np.array([scores[kernels == name].max(initial=0) for name in names])


def _name_for_column(column: str) -> str:
    return f"{Scope.COLUMN} {column}"


def _name(kernel: Kernel, column_names: Sequence[str]) -> str:
    if kernel.scope is Scope.COLUMN:
        return _name_for_column(column_names[kernel.columns[0]])
    return kernel.scope.value
