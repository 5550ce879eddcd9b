"""Signs that a prediction was entered wrongly. Each is a guess, so it warns."""

import numpy as np
from scipy import special

from trustkit.support.checks import warn

_FEWEST_ROWS = 20  # with fewer, any of these signs may come by chance
_ENOUGH_ROWS = 20_000  # to place the quantiles beyond which values count as wild
_WILD_SHARE = 0.001  # at either end
_CLEAR_CORRELATION = 0.1  # a weaker one is more likely a poor model than a reversed one
_SAME_ORDER = 5  # numbers within this factor may be the same quantity
_FITS_WITHIN = 0.4  # how far from 1 the errors over a poor model's spread may lie
_SURE = 4.0  # standard errors: a model with no skill is accused once in 30,000 times


def warn_if_reversed(predicted: np.ndarray, y: np.ndarray, argument: str, remedy: str) -> bool:
    correlation = _correlation(predicted, y)
    is_reversed = correlation < -max(_CLEAR_CORRELATION, _SURE / np.sqrt(len(y)))
    if is_reversed:
        warn(
            f"{argument} looks reversed: the higher it is, the lower the outcome (correlation "
            f"{correlation:.2f}).",
            remedy,
            argument=argument,
            rule="not be reversed",
        )
    return is_reversed


def warn_if_labels(p: np.ndarray) -> None:
    if len(p) >= _FEWEST_ROWS and ((p == 0) | (p == 1)).all():
        warn(
            f"p looks like labels, not probabilities: all {len(p)} rows hold only 0 or 1.",
            "Pass what predict_proba returns, not predict.",
            argument="p",
            rule="not be labels",
        )


def warn_if_swapped(mean: np.ndarray, std: np.ndarray, y: np.ndarray) -> bool:
    """The outcomes lie far closer to std than to mean, and about mean away from it."""
    if (mean <= 0).any():
        return False
    as_given, swapped = np.median(abs(y - mean)), np.median(abs(y - std))
    is_sure = np.sign(abs(y - mean) - abs(y - std)).sum() > _SURE * np.sqrt(len(y))
    fits = 1 / _SAME_ORDER < np.median(abs(y - std) / mean) < _SAME_ORDER
    is_swapped = is_sure and swapped < as_given / 2 and fits
    if is_swapped:
        warn(
            f"mean and std may be swapped: over {len(y)} rows the outcome is typically "
            f"{as_given:.3g} from mean, but only {swapped:.3g} from std.",
            argument="mean",
            rule="not be swapped",
        )
    return is_swapped


def warn_if_variances(error: np.ndarray, std: np.ndarray) -> None:
    if len(error) < _FEWEST_ROWS:
        return
    levels = np.array([0.5, 0.9])
    as_std, as_variance = (
        np.quantile(abs(error) / scale, levels) / special.ndtri((1 + levels) / 2)
        for scale in (std, np.sqrt(std))
    )
    if not 1 / 2 < as_std[0] < 2 and (abs(as_variance - 1) < _FITS_WITHIN).all():
        warn(
            f"std may hold variances: over {len(error)} rows the errors are {as_std[0]:.2g} times "
            f"std, but {as_variance[0]:.2g} times its square root (the first value is "
            f"{std.flat[0]:.4g}).",
            "If so, pass var= instead of std=.",
            argument="std",
            rule="not be variances",
        )


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    """With the wildest values pulled in, so that one row cannot decide. 0 if either is constant."""
    usual = [_WILD_SHARE, 1 - _WILD_SHARE]
    a, b = (values.clip(*np.quantile(values[:_ENOUGH_ROWS], usual)) for values in (a, b))
    return float(np.corrcoef(a, b)[0, 1]) if np.ptp(a) and np.ptp(b) else 0.0
