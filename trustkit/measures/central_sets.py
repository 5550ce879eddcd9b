"""How far from the centre of its prediction each outcome lies."""

from typing import Any

import numpy as np
from scipy import special

from trustkit.measures.evidence import nees_quantile
from trustkit.predictions import Ensemble, Interval, Prediction, Quantiles
from trustkit.predictions.numeric import COVERAGE_LEVEL, Numeric, central_levels
from trustkit.rows.checked import Rows, check_rows
from trustkit.support.checks import require_fraction, warn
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
    return float(rows.design.mean(_row_nees(rows, "anees", rng)))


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
    return float(rows.design.mean(_is_covered(rows, level, rng)))


def covered_between(rows: Rows, ends: np.ndarray, seed: int) -> np.ndarray:
    """Each row's share in the coverage between the quantiles at two levels, as in `coverage`."""
    prediction: Any = rows.prediction
    if isinstance(prediction, Interval):
        return prediction.observed(rows.y)[:, 0]
    if isinstance(prediction, Quantiles):
        return np.diff(prediction.share_below(rows.y)[:, prediction.columns_of(ends)])[:, 0]
    pit = special.ndtr(prediction.normal_scores(rows.y, stream(seed)))
    return (ends[0] <= pit) & (pit <= ends[1])


def _is_covered(rows: Rows, level: float | None, rng: Any) -> np.ndarray:
    y, prediction = rows.y, rows.prediction
    if isinstance(prediction, Interval):
        if level not in (None, prediction.level):
            raise ValueError(
                f"level must be the interval's own, {prediction.level}, but is {level}."
            )
        return prediction.observed(y)[:, 0]
    if isinstance(prediction, Quantiles):
        if len(prediction.levels) == 1:
            raise ValueError("coverage needs two quantiles, but there is one. Use tk.qce.")
        ends = prediction.levels[[0, -1]] if level is None else central_levels(level)
        return covered_between(rows, ends, draw_seed(rng))
    level = level or COVERAGE_LEVEL
    if isinstance(prediction, Ensemble) and prediction.central_level(level) < level:
        warn_if_too_few(prediction, level, "Beyond them, normal tails are assumed.")
        members = prediction.samples
        size = members.shape[1]
        reach = special.stdtrit(size - 1, (1 + level) / 2) * np.sqrt(1 + 1 / size) * prediction.std
        is_among = (members.min(axis=1) <= y) & (y <= members.max(axis=1))
        return is_among | (abs(y - prediction.mean) <= reach)
    return _row_nees(rows, "coverage", rng) <= nees_quantile(level, y[0].size)


def warn_if_too_few(ensemble: Ensemble, level: float, consequence: str) -> None:
    if (widest := ensemble.central_level(level)) < level:
        warn(
            f"{ensemble.samples.shape[1]} members are too few for level {level:g}: their whole "
            f"range holds the outcome with probability {widest:.3g}. {consequence}",
            f"Ask for a level of at most {np.floor(widest * 1000) / 1000:g}, or draw more members.",
        )


def _row_nees(rows: Rows, name: str, rng: Any) -> np.ndarray:
    """Each row's mean squared normal score. Unlike the whole evidence, it needs no moments."""
    if not isinstance(rows.prediction, Numeric | Quantiles):
        raise ValueError(f"{name} needs a prediction of numbers, with a distribution or quantiles.")
    scores = rows.prediction.normal_scores(rows.y, stream(draw_seed(rng)))
    return (scores.reshape(len(rows), -1) ** 2).mean(axis=1)
