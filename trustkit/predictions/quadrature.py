"""Integrals over the levels of a quantile function."""

import numpy as np
from scipy import special

_STEPS = np.linspace(-3, 3, 31)  # they reach levels within 1e-13 of 0 and 1


def level_quadrature() -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for integrals over (0, 1), each of shape (node,).

    This is tanh-sinh quadrature, which copes with quantiles that are unbounded at both ends. The
    nodes are expit(π sinh t) for evenly spaced t, and each weight is the step times the derivative.
    """
    levels = special.expit(np.pi * np.sinh(_STEPS))
    step = _STEPS[1] - _STEPS[0]
    return levels, step * np.pi * np.cosh(_STEPS) * levels * (1 - levels)


def moments(values: np.ndarray, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of values along the last axis, whose `masses` sum to 1."""
    mean = np.vecdot(values, masses)
    return mean, np.vecdot((values - mean[..., None]) ** 2, masses)
