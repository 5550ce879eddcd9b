"""Columns on one scale, so that one bandwidth serves them all."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Embedding:
    """Standardises rows (n, columns), new ones as those that it was made from."""

    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def from_moments(cls, mean: np.ndarray, std: np.ndarray) -> "Embedding":
        # A constant column's standard deviation is rounding error, and must not be blown up.
        return cls(mean, np.where(std > 1e-10 * np.abs(mean), std, 1.0))

    def points(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.scale
