"""Columns as points for a kernel: numbers standardised, categories one-hot."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr


@dataclass(frozen=True)
class Embedding:
    """Maps encoded rows (n, columns) to points (n, width).

    `n_levels` is 0 for a numeric column. A category not seen in fitting (code -1) has all its
    coordinates at zero, equally far from every known category.
    """

    centre: np.ndarray
    scale: np.ndarray
    n_levels: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, n_levels: Sequence[int] | None = None) -> "Embedding":
        return cls.from_moments(values.mean(axis=0), values.std(axis=0), n_levels)

    @classmethod
    def from_moments(
        cls, mean: np.ndarray, std: np.ndarray, n_levels: Sequence[int] | None = None
    ) -> "Embedding":
        # A constant column's standard deviation is rounding error, and must not be blown up.
        varies = std > 1e-10 * np.abs(mean)
        levels = np.zeros(len(mean), dtype=int) if n_levels is None else np.asarray(n_levels)
        return cls(mean, np.where(varies, std, 1.0), levels)

    def points(self, values: np.ndarray) -> np.ndarray:
        points = (values - self.centre) / self.scale
        if not self.n_levels.any():
            return points
        return np.hstack(
            [
                values[:, [column]] == np.arange(levels) if levels else points[:, [column]]
                for column, levels in enumerate(self.n_levels)
            ],
            dtype=float,
        )

    def select(self, columns: Sequence[int] | np.ndarray) -> "Embedding":
        """The embedding of `values[:, columns]`."""
        return Embedding(self.centre[columns], self.scale[columns], self.n_levels[columns])

    def to_variables(self, name: str = "embedding") -> dict[str, Any]:
        return {f"{name}_{key}": (f"{name}_column", value) for key, value in vars(self).items()}

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, name: str = "embedding") -> "Embedding":
        return cls(*(dataset[f"{name}_{key}"].values for key in ("centre", "scale", "n_levels")))
