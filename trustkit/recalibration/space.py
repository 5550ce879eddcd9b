"""The columns that a correction may depend on: those of x, then the prediction's own scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from trustkit.inputs.checks import warn
from trustkit.inputs.features import UNSEEN, Columns
from trustkit.kernels.embedding import Embedding
from trustkit.predictions.rows import Rows
from trustkit.recalibration.links import Link, link_for

MAX_LEVELS = 256
N_BINS = 32


@dataclass(frozen=True)
class Space:
    columns: Columns
    link: Link
    embedding: Embedding
    quantiles: np.ndarray
    """(column, N_BINS + 1), from the smallest value seen to the largest."""
    levels: np.ndarray
    """Each category's place among those of its column that are told apart, or UNSEEN."""

    @classmethod
    def learn(cls, sample: Rows) -> "Space":
        columns, link = sample.x.columns, link_for(sample.prediction, sample.y)
        table = np.hstack([sample.x.values, link.scores(sample.prediction)])
        n_levels = np.zeros(table.shape[1], dtype=int)
        levels = [np.empty(0, dtype=int)]
        for column in np.flatnonzero(columns.is_category):
            n_levels[column] = min(len(columns.categories[column]), MAX_LEVELS)
            levels.append(_commonest(table[:, column], columns, column))
        quantiles = np.quantile(table, np.linspace(0, 1, N_BINS + 1), axis=0).T
        return cls(columns, link, Embedding.fit(table, n_levels), quantiles, np.concatenate(levels))

    @property
    def n_features(self) -> int:
        return len(self.columns.names)

    @property
    def n_columns(self) -> int:
        return len(self.quantiles)

    def is_numeric(self, column: int) -> bool:
        return not self.embedding.n_levels[column]

    def levelled(self, values: np.ndarray) -> np.ndarray:
        """Encoded rows of x, with each category's code replaced by its level."""
        values, start = values.copy(), 0
        for column in np.flatnonzero(self.columns.is_category):
            stop = start + len(self.columns.categories[column])
            levels = np.append(self.levels[start:stop], UNSEEN)
            values[:, column], start = levels[values[:, column].astype(int)], stop
        return values

    def fade(self, values: np.ndarray) -> np.ndarray:
        """1 within the range of the fitted x, and exp(-d² / 2) at d standard deviations beyond."""
        numeric = np.flatnonzero(~self.columns.is_category)
        inside = values[:, numeric].clip(self.quantiles[numeric, 0], self.quantiles[numeric, -1])
        beyond = ((values[:, numeric] - inside) / self.embedding.scale[numeric]).clip(-40, 40)
        return np.exp(-0.5 * (beyond**2).sum(axis=1))

    def to_variables(self) -> dict[str, Any]:
        return {
            **(self.columns.to_variables() if self.n_features else {}),
            **self.embedding.to_variables("embedding"),
            "link": ((), self.link.to_json()),
            "column_quantiles": (("embedding_column", "bin_edge"), self.quantiles),
            "category_level": ("category", self.levels),
        }

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "Space":
        return cls(
            Columns.from_dataset(dataset) if "feature" in dataset else Columns((), (), ()),
            Link.from_json(dataset["link"].item()),
            Embedding.from_dataset(dataset, "embedding"),
            dataset["column_quantiles"].values,
            dataset["category_level"].values,
        )


def _commonest(codes: np.ndarray, columns: Columns, column: int) -> np.ndarray:
    n_categories = len(columns.categories[column])
    if n_categories <= MAX_LEVELS:
        return np.arange(n_categories)
    warn(
        f"Column {columns.names[column]!r} has {n_categories:,} categories. The {MAX_LEVELS} "
        "commonest get corrections of their own, and the others share one. Group them to choose."
    )
    counts = np.bincount(codes.astype(int), minlength=n_categories)
    place = np.argsort(np.argsort(-counts, kind="stable"))
    return np.where(place < MAX_LEVELS, place, UNSEEN)
