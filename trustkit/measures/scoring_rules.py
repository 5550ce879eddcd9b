"""Proper scoring rules, as means over the rows. Lower is better, and the truth scores best."""

from typing import Any, cast

import numpy as np

from trustkit.inputs.levels import as_level, as_levels, is_same_level
from trustkit.measures.calibration_errors import checked_evidence, overall_measure
from trustkit.measures.central_sets import warn_if_too_few
from trustkit.predictions import Ensemble, Interval, Prediction, Probabilities
from trustkit.predictions.base import require_prediction
from trustkit.predictions.numeric import Numeric, central_levels, pinball
from trustkit.predictions.quantiles import FewQuantiles
from trustkit.rows.checked import Rows, check_rows


def crps(
    y: Any,
    prediction: Prediction,
    *,
    fair: bool = False,
    weights: Any = None,
    nan_policy: str = "raise",
) -> float:
    """Continuous ranked probability score: ∫ (F(t) - [y ≤ t])² dt, in the outcome's units.

    For `Quantiles` it is twice their pinball loss, which nears the integral as even levels grow
    many. From Gneiting and Raftery, "Strictly Proper Scoring Rules, Prediction, and Estimation".

    Parameters
    ----------
    y : array-like
        The outcomes.
    prediction : Prediction
        A `Normal` of one output, a `Distribution`, an `Ensemble` or `Quantiles`.
    fair : bool
        Score the distribution that an ensemble's members were drawn from, so that ensembles of
        different sizes compare (Ferro, "Fair scores for ensemble forecasts").
    weights : array-like, optional
        Sampling weights.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows.

    Returns
    -------
    float

    Examples
    --------
    >>> from trustkit import Ensemble
    >>> crps([0], Ensemble([[1, 3]])), crps([0], Ensemble([[1, 3]]), fair=True)
    (1.5, 1.0)
    """
    rows = check_rows(None, y, prediction, weights=weights, nan_policy=nan_policy)
    forecast = _of_one_number(rows, "crps")
    if fair:
        if not isinstance(forecast, Ensemble):
            raise ValueError(f"fair=True needs an Ensemble, but got {type(forecast).__name__}.")
        return _mean(forecast.crps(rows.y, fair=True), rows)
    if isinstance(forecast, Interval):
        raise ValueError("crps needs more than an Interval gives. Use tk.interval_score.")
    if isinstance(forecast, FewQuantiles):
        return 2 * _mean(forecast.loss(rows.y), rows)
    return _mean(forecast.crps(rows.y), rows)


def pinball_loss(
    y: Any,
    prediction: Prediction,
    *,
    levels: Any = None,
    weights: Any = None,
    nan_policy: str = "raise",
) -> float:
    """The mean over levels τ of (q - y) ([y < q] - τ), where q is the predicted τ quantile.

    From Koenker and Bassett, "Regression Quantiles".

    Parameters
    ----------
    y : array-like
        The outcomes.
    prediction : Prediction
        Of one number.
    levels : float or sequence of float, optional
        By default those of `Quantiles`, or of an `Interval`'s two ends. Other kinds need them.
    weights : array-like, optional
        Sampling weights.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows.

    Returns
    -------
    float

    Examples
    --------
    >>> from trustkit import Quantiles
    >>> pinball_loss([4], Quantiles([[0, 2]], levels=[0.25, 0.75]))
    1.25
    """
    rows = check_rows(None, y, prediction, weights=weights, nan_policy=nan_policy)
    forecast = _of_one_number(rows, "pinball_loss")
    if levels is None and isinstance(forecast, FewQuantiles):
        return _mean(forecast.pinball_losses(rows.y).mean(axis=1), rows)
    if levels is None:
        raise ValueError(f"levels must be given for a {type(forecast).__name__}, such as [0.5].")
    wanted = as_levels(levels)
    return _mean(pinball(_quantiles(forecast, wanted), wanted, rows.y).mean(axis=1), rows)


def interval_score(
    y: Any,
    prediction: Prediction,
    *,
    level: float | None = None,
    weights: Any = None,
    nan_policy: str = "raise",
) -> float:
    """The central interval's width, plus 2 / (1 - level) times the distance by which it misses.

    A one-sided interval has no width, and scores 2 / (1 - level) times the pinball loss of its
    end. From Gneiting and Raftery, "Strictly Proper Scoring Rules, Prediction, and Estimation".

    Parameters
    ----------
    y : array-like
        The outcomes.
    prediction : Prediction
        Of one number.
    level : float, optional
        The interval's probability. An `Interval` has its own; other kinds need it.
    weights : array-like, optional
        Sampling weights.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows.

    Returns
    -------
    float

    Examples
    --------
    >>> from trustkit import Interval
    >>> interval_score([1, 3], Interval([0, 0], [2, 2], level=0.5))
    4.0
    """
    rows = check_rows(None, y, prediction, weights=weights, nan_policy=nan_policy)
    forecast = _of_one_number(rows, "interval_score")
    level = None if level is None else as_level(level)
    if isinstance(forecast, Interval) and (level is None or is_same_level(level, forecast.level)):
        return _mean(forecast.loss(rows.y), rows)
    if level is None:
        raise ValueError(f"level must be given for {type(forecast).__name__}, such as 0.9.")
    lower, upper = _quantiles(forecast, central_levels(level)).T
    return _mean(Interval(lower, upper, level=level).loss(rows.y), rows)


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
    return overall_measure("mse", checked_evidence(y, prediction, weights, nan_policy))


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
    if isinstance(prediction, Numeric):  # the other measures need moments, which can be slow
        rows = check_rows(None, y, prediction, weights=weights, nan_policy=nan_policy)
        return _mean(-cast(Numeric, rows.prediction).log_density(rows.y), rows)
    return overall_measure("nll", checked_evidence(y, prediction, weights, nan_policy))


def brier_score(
    y: Any, prediction: Probabilities, *, weights: Any = None, nan_policy: str = "raise"
) -> float:
    """The mean of (p - happened)². Of more than two classes it is summed over all.

    From Brier, "Verification of Forecasts Expressed in Terms of Probability".

    Parameters
    ----------
    y : array-like
        The outcomes.
    prediction : Prediction
        `Probabilities`.
    weights : array-like, optional
        Sampling weights.
    nan_policy : {"raise", "omit"}
        "omit" leaves out incomplete rows.

    Returns
    -------
    float

    Examples
    --------
    >>> brier_score([1, 0], Probabilities([0.5, 0.5]))
    0.25
    """
    require_prediction(prediction, "prediction")
    if not isinstance(prediction, Probabilities):
        raise ValueError(
            f"brier_score needs Probabilities, but got {type(prediction).__name__}. Use tk.crps."
        )
    return mse(y, prediction, weights=weights, nan_policy=nan_policy)


def log_loss(
    y: Any, prediction: Prediction, *, weights: Any = None, nan_policy: str = "raise"
) -> float:
    """The mean of -log(the probability or density of the outcome): `nll`, by its other name.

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
    >>> round(log_loss([1, 0], Probabilities([0.5, 0.5])), 3)
    0.693
    """
    return nll(y, prediction, weights=weights, nan_policy=nan_policy)


def _of_one_number(rows: Rows, name: str) -> Numeric | FewQuantiles:
    if not isinstance(rows.prediction, Numeric | FewQuantiles) or rows.y.ndim > 1:
        raise ValueError(
            f"{name} needs a prediction of one number, but this {type(rows.prediction).__name__} "
            "is of classes or of several outputs. Use tk.log_loss."
        )
    return rows.prediction


def _quantiles(forecast: Numeric | FewQuantiles, levels: np.ndarray) -> np.ndarray:
    if isinstance(forecast, Ensemble):
        widest = round(float(abs(2 * levels - 1).max()), 12)
        warn_if_too_few(forecast, widest, "The outermost members stand in for its ends.")
    return forecast.quantiles(levels)


def _mean(scores: np.ndarray, rows: Rows) -> float:
    return float(rows.design.mean(scores))
