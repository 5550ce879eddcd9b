"""What the links of numbers share: a shift and a stretch, within the range of the outcomes."""

from typing import NamedTuple

import numpy as np
from scipy import special

from trustkit.predictions.base import Prediction
from trustkit.predictions.link import WILDEST_SCORE

LEAST_STRETCH = 1e-3  # a group whose outcome is constant would drive its spread to nothing
_LEAST_VARIANCE = 0.04  # mean residuals are noisy, and may imply a negative variance
_FEWEST_ON_AN_END = 5  # fewer equal extremes may be an accident of rounding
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
    def learn(cls, y: np.ndarray, predicted: np.ndarray) -> "OutcomeRange":
        """An end is where outcomes pile up. Positive outcomes, predicted so, also stay positive."""
        values, counts = np.unique(y, return_counts=True)
        predicted = predicted[np.isfinite(predicted)]
        on_low, on_high = (
            end[0] >= max(_FEWEST_ON_AN_END, 2 * end[1:2].sum()) for end in (counts, counts[::-1])
        )
        smallest = predicted.min(initial=values[0])
        is_whole = not (values % 1).any() and not (predicted % 1).any()
        return cls(
            float(values[0] if on_low else smallest / 2 if smallest >= 0 else -np.inf),
            float(values[-1] if on_high and len(values) > 1 else np.inf),
            is_whole,
        )

    def ends(self, before: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's ends, (row, 1). A row predicted beyond one disproves it, unless it is zero."""
        is_held = (before.min(axis=1, keepdims=True) >= self.low) | (self.low == 0)
        high = np.where(before.max(axis=1, keepdims=True) <= self.high, self.high, np.inf)
        return np.where(is_held, self.low, -np.inf), high

    def hold(self, values: np.ndarray, ends: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """Corrected values, (row, value), brought back to where outcomes can lie."""
        held = values.clip(*ends)
        return held.round() if self.is_whole else held
