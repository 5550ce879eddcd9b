"""How far from the centre of its prediction each outcome lies."""

from typing import Any

from trustkit.predictions import Prediction
from trustkit.rows.checked import check_rows
from trustkit.support.checks import require_fraction
from trustkit.support.computing import draw_seed, stream


def anees(
    y: Any,
    prediction: Prediction,
    *,
    weights: Any = None,
    nan_policy: str = "raise",
    rng: Any = 0,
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
    rng : int or numpy.random.Generator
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
    if not rows.prediction.has_normal_scores:
        raise ValueError("anees needs a prediction of numbers, with a distribution or quantiles.")
    scores = rows.prediction.normal_scores(rows.y, stream(draw_seed(rng)))
    nees = (scores.reshape(len(rows), -1) ** 2).mean(axis=1)
    return float(rows.design.mean(nees))


def coverage(
    y: Any,
    prediction: Prediction,
    *,
    level: float | None = None,
    weights: Any = None,
    nan_policy: str = "raise",
    rng: Any = 0,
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
    rng : int or numpy.random.Generator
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
    is_covered = rows.prediction.is_covered(rows.y, level, stream(draw_seed(rng)))
    return float(rows.design.mean(is_covered))
