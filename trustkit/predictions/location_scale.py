"""What the links of numbers share: a shift and a stretch, within the range of the outcomes."""

from typing import NamedTuple

import numpy as np
from scipy import special

from trustkit.predictions.base import Prediction
from trustkit.predictions.link import WILDEST_SCORE

LEAST_STRETCH = 1e-3  # a group whose outcome is constant would drive its spread to nothing
_LEAST_VARIANCE = 0.04  # mean residuals are noisy, and may imply a negative variance
_FEWEST_ON_AN_END = 5  # fewer equal extremes may be an accident of rounding
_MOST_STRAYS = 10  # more could be a local fault that a repair should learn
_ROWS_PER_STRAY = 100  # commoner ones would decide the 1% quantile
_STD_PER_MEDIAN_ERROR = 1.5  # about, for normal errors


def log_stretch_of(eta: np.ndarray) -> np.ndarray:
    return np.maximum(eta, np.log(LEAST_STRETCH))


def stretch_of(eta: np.ndarray) -> np.ndarray:
    return np.exp(log_stretch_of(eta))


def tamed_square(z: np.ndarray) -> np.ndarray:
    """z², which beyond twice the wildest score goes on with the same slope in log |z|."""
    edge, size = 2 * WILDEST_SCORE, abs(z)
    return np.minimum(size, edge) ** 2 + 2 * edge**2 * np.log(np.maximum(size / edge, 1))


def eta_for(bias: np.ndarray, std: np.ndarray) -> np.ndarray:
    """η from the mean residuals of location and spread; `std` is in the unit of the shift."""
    mean, variance = bias[:, 0::2], variance_from(bias[:, 0::2], bias[:, 1::2])
    return np.hstack([mean * std.reshape(mean.shape), np.log(variance) / 2])


def variance_from(location: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """That of the normal scores, from their two mean residuals."""
    return (1 + np.sqrt(2) * spread - location**2).clip(_LEAST_VARIANCE)


def typical(sizes: np.ndarray) -> float:
    return float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 1.0


def robust_std(errors: np.ndarray) -> float:
    return _STD_PER_MEDIAN_ERROR * typical(abs(errors))


def typical_error(prediction: Prediction, y: np.ndarray) -> list[float]:
    errors = prediction.observed(y) - prediction.expected()
    return [robust_std(column) for column in errors.T]


def truncated_moments(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means of z and z², for a standard normal z known to lie between `low` and `high`."""
    low, high = (end.clip(-WILDEST_SCORE, WILDEST_SCORE) for end in (low, high))
    is_point = high - low < 1e-4
    mass = np.where(is_point, 1, special.ndtr(high) - special.ndtr(low)) * np.sqrt(2 * np.pi)
    at_low, at_high = (np.exp(-(end**2) / 2) / mass for end in (low, high))
    first, second = at_low - at_high, 1 + low * at_low - high * at_high
    return np.where(is_point, low, first), np.where(is_point, low**2, second)


class OutcomeRange(NamedTuple):
    """Where outcomes can lie. A repair of rain must not forecast less than none."""

    low: float = -np.inf
    high: float = np.inf
    is_whole: bool = False

    @classmethod
    def learn(cls, y: np.ndarray, predicted: np.ndarray, is_outlier: np.ndarray) -> "OutcomeRange":
        """An end is where outcomes pile up. Positive outcomes, predicted so, also stay positive.

        A few stray outcomes, such as a count that a correction made negative, do not move an end.
        """
        predicted = predicted[np.isfinite(predicted)]
        n_unexplained = np.count_nonzero((y < 0) & ~is_outlier)
        if (predicted >= 0).all() and n_unexplained <= _most_strays(len(y)) and (y >= 0).any():
            y = y[y >= 0]
        low, high = _floor(y, predicted), -_floor(-y, -predicted)
        smallest = predicted.min(initial=y.min())
        if low == -np.inf and smallest >= 0:
            low = float(smallest / 2)
        is_whole = not (y % 1).any() and not (predicted % 1).any()
        return cls(low, high if high > y.min() else np.inf, is_whole)

    def contains(self, y: np.ndarray) -> np.ndarray:
        """False for the strays. No repair can reach them, so none should learn from them."""
        return (self.low <= y) & (y <= self.high)

    def ends(self, before: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's ends, (row, 1). A row predicted beyond one disproves it, unless it is zero."""
        is_held = (before.min(axis=1, keepdims=True) >= self.low) | (self.low == 0)
        high = np.where(before.max(axis=1, keepdims=True) <= self.high, self.high, np.inf)
        return np.where(is_held, self.low, -np.inf), high

    def hold(self, values: np.ndarray, ends: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """Corrected values, (row, value), brought back to where outcomes can lie."""
        held = values.clip(*ends)
        return held.round() if self.is_whole else held


def _floor(y: np.ndarray, predicted: np.ndarray) -> float:
    """The lowest outcome, if outcomes pile up on it; or -inf.

    The lowest prediction serves too, if outcomes pile up there and only strays lie below.
    """
    values, counts = np.unique(y, return_counts=True)
    at_prediction = np.flatnonzero(values == predicted.min(initial=np.inf))
    for at in (*at_prediction, 0):
        n_on_next = counts[at + 1 : at + 2].sum()
        is_pile = counts[at] >= max(_FEWEST_ON_AN_END, 2 * n_on_next)
        if is_pile and counts[:at].sum() <= _most_strays(len(y)):
            return float(values[at])
    return -np.inf


def _most_strays(n_rows: int) -> int:
    return min(1 + n_rows // _ROWS_PER_STRAY, _MOST_STRAYS)
