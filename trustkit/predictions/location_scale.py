"""What the links of numbers share: a shift, a stretch of the spread, and their units."""

import numpy as np

LEAST_STRETCH = 1e-3  # a group whose outcome is constant would drive its spread to nothing
_LEAST_VARIANCE = 0.04  # mean residuals are noisy, and may imply a negative variance
_STD_PER_MEDIAN_ERROR = 1.5  # about, for normal errors


def log_stretch_of(eta: np.ndarray) -> np.ndarray:
    """η as the logarithm of a factor on the spread, which is at least `LEAST_STRETCH`."""
    return np.maximum(eta, np.log(LEAST_STRETCH))


def stretch_of(eta: np.ndarray) -> np.ndarray:
    """The factor exp(η) on the spread, which is at least `LEAST_STRETCH`."""
    return np.exp(log_stretch_of(eta))


def eta_for(mean_residuals: np.ndarray, std: np.ndarray) -> np.ndarray:
    """The η that matches the mean and the variance of the normal scores.

    `mean_residuals` is (row, aspect), with a location and a spread for each output. `std` is the
    predicted spread in the unit of the shift. η holds all the shifts, then all the log stretches.
    """
    by_output = mean_residuals.reshape(len(mean_residuals), -1, 2)
    location, spread = np.unstack(by_output, axis=2)
    shift = location * std.reshape(location.shape)
    return np.hstack([shift, np.log(score_variance(location, spread)) / 2])


def score_variance(location: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Var z = E[z²] - E[z]², from the means of the residuals z and (z² - 1) / √2."""
    return (1 + np.sqrt(2) * spread - location**2).clip(_LEAST_VARIANCE)


def typical(sizes: np.ndarray) -> float:
    """The median of the positive sizes, or 1 if there are none."""
    positive = sizes[sizes > 0]
    return float(np.median(positive)) if len(positive) else 1.0


def robust_std(errors: np.ndarray) -> float:
    """A standard deviation about zero, from the median absolute error. It is always positive."""
    return _STD_PER_MEDIAN_ERROR * typical(abs(errors))
