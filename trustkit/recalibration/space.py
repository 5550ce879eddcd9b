"""The columns that a correction may depend on: those of x, then the prediction's own scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from trustkit.predictions.link import Link
from trustkit.rows.checked import Rows
from trustkit.rows.features import Columns
from trustkit.support.scales import column_scales

N_BINS = 32


@dataclass(frozen=True)
class TermSpace:
    columns: Columns
    link: Link
    centre: np.ndarray
    scale: np.ndarray
    quantiles: np.ndarray
    """(column, N_BINS + 1), from the smallest value seen to the largest."""

    @classmethod
    def learn(cls, sample: Rows) -> "TermSpace":
        link = sample.prediction.simple_link(sample.y)
        table = np.hstack([sample.x.values, link.scores(sample.prediction)])
        quantiles = np.quantile(table, np.linspace(0, 1, N_BINS + 1), axis=0).T
        return cls(sample.x.columns, link, table.mean(axis=0), column_scales(table), quantiles)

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
        return int(self.is_category[list(columns)].sum())

    def points(self, table: np.ndarray, columns: Sequence[int]) -> np.ndarray:
        """Some columns as a kernel takes them: standardised numbers, then category codes."""
        numeric = [column for column in columns if not self.is_category[column]]
        coded = [column for column in columns if self.is_category[column]]
        standardised = (table[:, numeric] - self.centre[numeric]) / self.scale[numeric]
        return np.hstack([standardised.clip(-1e6, 1e6), table[:, coded]])

    def fade(self, values: np.ndarray) -> np.ndarray:
        """1 within the range of the fitted x, and exp(-d² / 2) at d standard deviations beyond."""
        numeric = np.flatnonzero(~self.columns.is_category)
        inside = values[:, numeric].clip(self.quantiles[numeric, 0], self.quantiles[numeric, -1])
        beyond = ((values[:, numeric] - inside) / self.scale[numeric]).clip(-20, 20)
        return np.exp(-0.5 * (beyond**2).sum(axis=1))

    def to_variables(self) -> dict[str, Any]:
        return {
            **(self.columns.to_variables() if self.n_features else {}),
            "link": ((), self.link.to_json()),
            "column_centre": ("column", self.centre),
            "column_scale": ("column", self.scale),
            "column_quantiles": (("column", "bin_edge"), self.quantiles),
        }

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "TermSpace":
        return cls(
            Columns.from_dataset(dataset) if "feature" in dataset else Columns((), (), ()),
            Link.from_json(dataset["link"].item()),
            *(dataset[f"column_{part}"].values for part in ("centre", "scale", "quantiles")),
        )
