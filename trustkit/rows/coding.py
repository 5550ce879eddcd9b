"""The features and the prediction's coordinates as one table, on the scale that kernels need."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from trustkit.rows.columns import Columns

N_BINS = 32  # of a column's quantiles, fine enough to tell a row's rank to within 3%
MISSING_CODE = -2  # a category of its own, apart from the unseen ones
_OUTLIER_SHARE = 0.02  # of the values at either end, which may be codes such as 999
_FARTHEST = 1e6  # in scales; further out, squared distances lose all their digits


@dataclass(frozen=True)
class Coding:
    """For a table of the features in `columns`, followed by any numbers about the prediction."""

    columns: Columns
    centre: np.ndarray
    scale: np.ndarray
    quantiles: np.ndarray  # (column, N_BINS + 1), from the smallest value seen to the largest

    @classmethod
    def learn(cls, columns: Columns, table: np.ndarray) -> "Coding":
        """Missing values are passed over, and an outlier such as 999 does not set the scale."""
        centres, scales, quantiles = zip(*map(_summary, table.T), strict=True)
        return cls(columns, np.array(centres), np.array(scales), np.array(quantiles))

    @property
    def n_features(self) -> int:
        return len(self.columns.names)

    @property
    def n_columns(self) -> int:
        return len(self.quantiles)

    @cached_property
    def is_category(self) -> np.ndarray:
        return np.pad(self.columns.is_category, (0, self.n_columns - self.n_features))

    def n_coded(self, columns: Sequence[int]) -> int:
        """How many of these columns hold category codes."""
        return int(self.is_category[list(columns)].sum())

    def filled(self, table: np.ndarray) -> np.ndarray:
        """Missing values as a category of their own, or as a number below all others."""
        gaps = np.isnan(table)
        stand_ins = np.where(self.is_category, MISSING_CODE, self.quantiles[:, 0] - self.scale)
        return np.where(gaps, stand_ins[: table.shape[1]], table) if gaps.any() else table

    def standardised(self, table: np.ndarray, columns: Any = slice(None)) -> np.ndarray:
        """Some columns of a `filled` table: numbers in scales from their centre, and codes."""
        values = table[:, columns]
        numbers = (values - self.centre[columns]) / self.scale[columns]
        return np.where(self.is_category[columns], values, numbers.clip(-_FARTHEST, _FARTHEST))

    def points(self, table: np.ndarray, columns: Sequence[int]) -> np.ndarray:
        """`standardised`, in the order that a kernel takes: numbers, and then category codes."""
        return self.standardised(table, sorted(columns, key=lambda j: self.is_category[j]))

    def to_variables(self) -> dict[str, Any]:
        return {
            **(self.columns.to_variables() if self.n_features else {}),
            "column_centre": ("column", self.centre),
            "column_scale": ("column", self.scale),
            "column_quantiles": (("column", "bin_edge"), self.quantiles),
        }

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "Coding":
        columns = Columns.from_dataset(dataset)
        parts = (dataset[f"column_{part}"].values for part in ("centre", "scale", "quantiles"))
        return cls(columns, *parts)


def _summary(column: np.ndarray) -> tuple[float, float, np.ndarray]:
    """A column's winsorised mean and standard deviation, and its quantiles.

    Values are cut off at one range beyond the range of the central values.
    """
    values = np.sort(column[~np.isnan(column)])
    values = values if len(values) else np.zeros(1)
    n_outer = min(1 + int(_OUTLIER_SHARE * len(values)), (len(values) - 1) // 4)
    low, high = values[[n_outer, -1 - n_outer]]
    usual = values.clip(2 * low - high, 2 * high - low) if low < high else values
    places = np.linspace(0, len(values) - 1, N_BINS + 1)
    quantiles = np.interp(places, np.arange(len(values)), values)
    return usual.mean(), float(column_scales(usual)), quantiles


def scale_from(mean: np.ndarray, std: np.ndarray) -> np.ndarray:
    """`std`, or 1 for a constant column, whose std is rounding error and must not be blown up."""
    return np.where(std > 1e-10 * np.abs(mean), std, 1.0)


def column_scales(values: np.ndarray) -> np.ndarray:
    return scale_from(values.mean(axis=0), values.std(axis=0))
