"""Survey and sampling weights: how many rows of the population each row stands for."""

from typing import Any

import numpy as np

from trustkit.inputs.arrays import as_column
from trustkit.support.checks import require, require_finite


def read_weights(weights: Any, nan_policy: str) -> np.ndarray:
    values = as_column(weights, "weights")
    require_finite(values, "weights", nan_policy)
    require(~(values < 0), "weights", "be positive or zero", values)
    return values


def normalised(weights: np.ndarray) -> np.ndarray | None:
    """With mean 1, or None if all are equal."""
    relative = weights / weights.max()  # first, since their sum may overflow
    return None if relative.min() == 1 else relative / relative.mean()


def effective_size(weights: np.ndarray) -> float:
    """Kish's: how many rows of equal weight would give as precise a mean."""
    return float(weights.sum() ** 2 / (weights @ weights))
