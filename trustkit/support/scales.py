"""The unit that puts columns on one scale."""

import numpy as np


def scale_from(mean: np.ndarray, std: np.ndarray) -> np.ndarray:
    """`std`, or 1 for a constant column, whose std is rounding error and must not be blown up."""
    return np.where(std > 1e-10 * np.abs(mean), std, 1.0)


def column_scales(values: np.ndarray) -> np.ndarray:
    return scale_from(values.mean(axis=0), values.std(axis=0))
