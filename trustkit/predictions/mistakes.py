"""Warnings for numbers that are valid, but that the outcomes show to be entered wrongly."""

import numpy as np
from scipy import special

from trustkit.predictions.gaussian import OUTLIER_SCORE
from trustkit.support.checks import Mistake, warn

_SURE = 4.0  # standard errors: a correct model gets a warning once in 30,000 times
_CLEAR_CORRELATION = 0.1  # a weaker one is more likely a poor model than a reversed one
_WINSORISED_SHARE = 0.001  # of the values at either end, which must not decide a correlation
_ENOUGH_ROWS = 20_000  # to place the quantiles at that share
_MUCH_CLOSER = 0.5  # skewed outcomes may well lie a little closer to std than to mean
_SAME_ORDER = 5  # numbers within this factor may be the same quantity
_FEWEST_ROWS = 20  # with fewer, errors may fit the square root of std by chance
_FITS_WITHIN = 0.4  # how far from 1 the errors over a poor model's spread may lie
_CLEAR_MISFIT = 2  # a factor between errors and spread that a merely poor model seldom reaches
_LEAST_ON_A_SIDE = 0.3  # of the errors; a bias of half a standard deviation leaves that many
_FAR_LEVEL = 0.998  # leaves room for one outlier among a thousand rows


def warn_if_reversed(predicted: np.ndarray, y: np.ndarray, argument: str, remedy: str) -> bool:
    """Warn if the prediction has a clearly negative correlation with the outcome; say if so."""
    correlation = _winsorised_correlation(predicted, y)
    is_reversed = correlation < -max(_CLEAR_CORRELATION, _SURE / np.sqrt(len(y)))
    if is_reversed:
        warn(
            f"{argument} looks reversed: the higher it is, the lower the outcome (correlation "
            f"{correlation:.2f}).",
            remedy,
            mistake=Mistake.REVERSED_PREDICTION,
            argument=argument,
        )
    return is_reversed


def warn_if_swapped(mean: np.ndarray, std: np.ndarray, y: np.ndarray) -> bool:
    """Warn if outcomes lie far closer to `std` than to `mean`, and about `mean` away; say if so."""
    if (mean <= 0).any():
        return False
    from_mean = abs(y - mean)
    from_std = abs(y - std)
    passes_sign_test = np.sign(from_mean - from_std).sum() > _SURE * np.sqrt(len(y))
    is_much_closer = np.median(from_std) < np.median(from_mean) * _MUCH_CLOSER
    mean_fits_as_spread = 1 / _SAME_ORDER < np.median(from_std / mean) < _SAME_ORDER
    is_swapped = passes_sign_test and is_much_closer and mean_fits_as_spread
    if is_swapped:
        warn(
            f"mean and std may be swapped: over {len(y)} rows the outcome is typically "
            f"{np.median(from_mean):.3g} from mean, but only {np.median(from_std):.3g} from std.",
            mistake=Mistake.MEAN_AND_STD_SWAPPED,
            argument="mean",
        )
    return is_swapped


def warn_if_variances(error: np.ndarray, std: np.ndarray) -> None:
    """Warn if the errors do not fit `std`, but do fit its square root."""
    if len(error) < _FEWEST_ROWS:
        return
    as_std = _error_ratio(error / std, 0.5)
    if 1 / _CLEAR_MISFIT < as_std < _CLEAR_MISFIT:
        return
    scores = error / np.sqrt(std)
    # Heavy tails can fit at one of the two levels, but not at both.
    fits_as_variance = all(abs(_error_ratio(scores, at) - 1) < _FITS_WITHIN for at in (0.5, 0.9))
    if fits_as_variance and not _has_long_tail(scores):
        warn(
            f"std may hold variances: over {len(error)} rows the errors are {as_std:.2g} times "
            f"std, but {_error_ratio(scores, 0.5):.2g} times its square root (the first value is "
            f"{std.flat[0]:.4g}).",
            "If so, pass var= instead of std=.",
            mistake=Mistake.VARIANCE_AS_STD,
            argument="std",
        )


def _error_ratio(scores: np.ndarray, level: float) -> float:
    """A quantile of the absolute scores, over the one that standard normal scores have."""
    return float(np.quantile(abs(scores), level) / special.ndtri((1 + level) / 2))


def _has_long_tail(scores: np.ndarray) -> bool:
    """Whether the scores are lopsided or have far outliers, unlike normal ones.

    A right std of such errors comes mostly from a few rows, and so is far above the typical error.
    """
    share_above = np.mean(scores > 0)
    is_lopsided = min(share_above, 1 - share_above) < _LEAST_ON_A_SIDE
    return bool(is_lopsided or np.quantile(abs(scores), _FAR_LEVEL) > OUTLIER_SCORE)


def _winsorised_correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Pearson's, with the most extreme values clipped. It is 0 if either is constant."""
    levels = [_WINSORISED_SHARE, 1 - _WINSORISED_SHARE]
    a = a.clip(*np.quantile(a[:_ENOUGH_ROWS], levels))
    b = b.clip(*np.quantile(b[:_ENOUGH_ROWS], levels))
    if not (np.ptp(a) and np.ptp(b)):
        return 0.0
    return float(np.corrcoef(a, b)[0, 1])
