"""The calibration measures as functions of all rows at once."""

from dataclasses import replace
from typing import Any

import numpy as np

from trustkit.inputs.arrays import as_floats
from trustkit.measures.central_sets import is_covered, row_nees, warn_if_too_few
from trustkit.measures.evidence import (
    ECE_BINS,
    MEASURES,
    QCE_LEVELS,
    Evidence,
    binned_measures,
    evidence_of,
    measures_of,
)
from trustkit.predictions import Ensemble, Prediction, Quantiles
from trustkit.rows.checked import check_rows
from trustkit.support.checks import require_bins, require_fraction
from trustkit.support.computing import draw_seed, stream

_NEEDS = {
    "uce": "the variance of one output",
    "ence": "the variance of one output",
    "qce": "a distribution over numbers",
    "ece": "class probabilities",
    "mse": "a mean",
    "nll": "a likelihood",
}


def uce(
    y: Any,
    prediction: Prediction,
    *,
    n_bins: int = 1,
    weights: Any = None,
    nan_policy: str = "raise",
) -> float:
    """Uncertainty calibration error: Σ (n_b / n) |MSE_b - mean variance_b|.

    The bins b have equal widths in predicted variance. From Laves et al., "Well-Calibrated
    Regression Uncertainty in Medical Imaging with Deep Learning".

    Parameters
    ----------
    y : array-like
        The outcomes.
    prediction : Prediction
        With a variance, and one output.
    n_bins : int
        The number of bins.
    weights : array-like, optional
        Sampling weights.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows.

    Returns
    -------
    float

    Examples
    --------
    >>> from trustkit import Normal
    >>> uce([1, -3], Normal([0, 0], std=2))
    1.0
    """
    return _measure("uce", _evidence(y, prediction, weights, nan_policy), n_bins)


def ence(
    y: Any,
    prediction: Prediction,
    *,
    n_bins: int = 1,
    weights: Any = None,
    nan_policy: str = "raise",
) -> float:
    """Expected normalised calibration error: the mean over bins of |RMSE / RMV - 1|.

    RMV is the root of the mean predicted variance, and the bins hold equally many rows. From Levi
    et al., "Evaluating and Calibrating Uncertainty Prediction in Regression Tasks".

    Parameters
    ----------
    y : array-like
        The outcomes.
    prediction : Prediction
        With a variance, and one output.
    n_bins : int
        The number of bins.
    weights : array-like, optional
        Sampling weights.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows.

    Returns
    -------
    float

    Examples
    --------
    >>> from trustkit import Normal
    >>> ence([3, -3], Normal([0, 0], std=2))
    0.5
    """
    return _measure("ence", _evidence(y, prediction, weights, nan_policy), n_bins)


def qce(
    y: Any,
    prediction: Prediction,
    *,
    levels: Any = QCE_LEVELS,
    n_bins: int = 1,
    weights: Any = None,
    nan_policy: str = "raise",
    rng: Any = None,
) -> float:
    """Quantile calibration error: Σ (n_b / n) |share of b inside the central τ set - τ|.

    It is averaged over the `levels` τ, by default 0.05, 0.10, ..., 0.95. The bins have equal
    widths in predicted standard deviation. From Küppers, Schneider and Haselhoff, "Parametric and
    Multivariate Uncertainty Calibration for Regression and Object Detection". For `Quantiles` it
    is the mean over their own levels of |share below the quantile - level|.

    Parameters
    ----------
    y : array-like
        The outcomes.
    prediction : Prediction
        A distribution over numbers, or `Quantiles`.
    levels : float or sequence of float
        The probabilities of the central sets.
    n_bins : int
        The number of bins.
    weights : array-like, optional
        Sampling weights.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows.
    rng : seed or Generator, optional
        Ranks, ties and counts draw at random.

    Returns
    -------
    float

    Examples
    --------
    >>> from trustkit import Normal
    >>> qce([0, 0, 0, 9], Normal([0, 0, 0, 0], std=1), levels=0.5)
    0.25
    """
    ordered = np.sort(as_floats(levels, "levels").ravel()).tolist()
    for level in ordered or [None]:
        require_fraction(level, "levels")
    evidence = replace(_evidence(y, prediction, weights, nan_policy, rng), qce_levels=ordered)
    if isinstance(prediction, Quantiles):
        if levels is not QCE_LEVELS or n_bins != 1:
            raise ValueError("Quantiles are measured at their own levels: omit levels and n_bins.")
        return float(abs(np.average(evidence.residuals, 0, evidence.weights)).mean())
    if isinstance(prediction, Ensemble):
        warn_if_too_few(prediction, ordered[-1], "Beyond them, ranks are spread at random.")
    return _measure("qce", evidence, n_bins)


def ece(
    y: Any,
    prediction: Prediction,
    *,
    n_bins: int = ECE_BINS,
    weights: Any = None,
    nan_policy: str = "raise",
) -> float:
    """Expected calibration error: Σ (n_b / n) |frequency_b - mean probability_b|.

    The bins have equal widths in the probability of the positive class, or with several classes
    of the likeliest one. From Naeini, Cooper and Hauskrecht, "Obtaining Well Calibrated
    Probabilities Using Bayesian Binning".

    Parameters
    ----------
    y : array-like
        The outcomes.
    prediction : Prediction
        `Probabilities`.
    n_bins : int
        The number of bins.
    weights : array-like, optional
        Sampling weights.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows.

    Returns
    -------
    float

    Examples
    --------
    >>> from trustkit import Probabilities
    >>> ece([1, 0], Probabilities([0.75, 0.75]))
    0.25
    """
    require_bins(n_bins)
    return _measure("ece", replace(_evidence(y, prediction, weights, nan_policy), ece_bins=n_bins))


def anees(
    y: Any,
    prediction: Prediction,
    *,
    weights: Any = None,
    nan_policy: str = "raise",
    rng: Any = None,
) -> float:
    """Averaged normalised estimation error squared: the mean of eᵀ Σ⁻¹ e / outputs, ideally 1.

    Other distributions than the normal use the outcome's normal score. From Bar-Shalom, Li and
    Kirubarajan, "Estimation with Applications to Tracking and Navigation".

    Parameters
    ----------
    y : array-like
        The outcomes.
    prediction : Prediction
        A distribution over numbers, or `Quantiles`.
    weights : array-like, optional
        Sampling weights.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows.
    rng : seed or Generator, optional
        Ranks, ties and counts draw at random.

    Returns
    -------
    float

    Examples
    --------
    >>> from trustkit import Normal
    >>> anees([2, -4], Normal([0, 0], std=2))
    2.5
    """
    rows = check_rows(None, y, prediction, weights=weights, nan_policy=nan_policy)
    return float(np.average(row_nees(rows, "anees", rng), weights=rows.weights))


def coverage(
    y: Any,
    prediction: Prediction,
    *,
    level: float | None = None,
    weights: Any = None,
    nan_policy: str = "raise",
    rng: Any = None,
) -> float:
    """The share of outcomes inside the central set of probability `level`.

    The range of m members holds the outcome with probability (m - 1) / (m + 1). A higher level
    gives a warning, and rests on the assumption of normal tails beyond the members.

    Parameters
    ----------
    y : array-like
        The outcomes.
    prediction : Prediction
        Of any kind but `Probabilities`.
    level : float, optional
        By default 0.95, an `Interval`'s own, or that between the outermost `Quantiles`.
    weights : array-like, optional
        Sampling weights.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows.
    rng : seed or Generator, optional
        Ranks, ties and counts draw at random.

    Returns
    -------
    float

    Examples
    --------
    >>> from trustkit import Normal
    >>> coverage([1.9, 2.0], Normal([0, 0], std=1))
    0.5
    """
    rows = check_rows(None, y, prediction, weights=weights, nan_policy=nan_policy)
    if level is not None:
        require_fraction(level, "level")
    return float(np.average(is_covered(rows, level, rng), weights=rows.weights))


def mse(y: Any, prediction: Prediction, *, weights: Any = None, nan_policy: str = "raise") -> float:
    """Mean squared error of the predicted mean, summed over outputs. For classes, Brier's score.

    Parameters
    ----------
    y : array-like
        The outcomes.
    prediction : Prediction
        With a mean, or `Probabilities`.
    weights : array-like, optional
        Sampling weights.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows.

    Returns
    -------
    float

    Examples
    --------
    >>> from trustkit import Probabilities
    >>> mse([1, 0], Probabilities([0.5, 0.5]))
    0.25
    """
    return _measure("mse", _evidence(y, prediction, weights, nan_policy))


def nll(y: Any, prediction: Prediction, *, weights: Any = None, nan_policy: str = "raise") -> float:
    """Mean negative log-likelihood, in nats; infinite if an impossible outcome came.

    An `Ensemble` counts as the normal with its members' mean and standard deviation.

    Parameters
    ----------
    y : array-like
        The outcomes.
    prediction : Prediction
        With a likelihood.
    weights : array-like, optional
        Sampling weights.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows.

    Returns
    -------
    float

    Examples
    --------
    >>> from trustkit import Probabilities
    >>> round(nll([1, 0], Probabilities([0.5, 0.5])), 3)
    0.693
    """
    return _measure("nll", _evidence(y, prediction, weights, nan_policy))


def _evidence(
    y: Any, prediction: Prediction, weights: Any, nan_policy: str, rng: Any = None
) -> Evidence:
    rows = check_rows(None, y, prediction, weights=weights, nan_policy=nan_policy)
    return evidence_of(rows, stream(draw_seed(rng)))


def _measure(name: str, evidence: Evidence, n_bins: int = 1) -> float:
    require_bins(n_bins)
    everyone = np.zeros(len(evidence.residuals), dtype=np.intp)
    found = measures_of(evidence.totals(everyone, 1), evidence.qce_levels)
    if name not in found:
        raise ValueError(
            f"{MEASURES[name]} needs {_NEEDS[name]}, which this prediction does not give. "
            f"It has {', '.join(found) or 'qce'}."
        )
    if n_bins > 1:
        found = binned_measures(evidence, everyone, 1, n_bins)
    return float(found[name][0])
