"""The three checks together: which rows are unknown, and how much of a correction they lose."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.rows.coding import Coding
from trustkit.rows.design import SamplingDesign
from trustkit.rows.familiarity.neighbours import Neighbours
from trustkit.rows.familiarity.pairs import EmptyCells
from trustkit.rows.familiarity.values import KnownValues, is_in_one_unit, known_values
from trustkit.rows.series import UNSEEN
from trustkit.saved.packing import joined, parted
from trustkit.support.computing import spread_rows

_PAIRED_ROWS = 20_000  # among which empty cells are sought; they show one of 0.05% of the rows
# What is learned along a column, if applied where it does not hold, adds as much error as it
# should have removed.
_HARM_PER_SHARE = 2


@dataclass(frozen=True)
class Familiarity:
    """What some rows make known of a table whose columns are those of `coding`.

    `weights` holds the columns that count, each with its share of what was learned.
    """

    coding: Coding
    weights: dict[int, float]
    values: list[KnownValues]  # one for each of those columns
    empty_cells: EmptyCells
    neighbours: Neighbours | None

    @classmethod
    def learn(
        cls,
        coding: Coding,
        table: np.ndarray,
        design: SamplingDesign,
        weights: dict[int, float] | None = None,
    ) -> "Familiarity":
        """From the known rows' `table`. Without `weights`, all its columns count alike."""
        if weights is None:
            weights = dict.fromkeys(range(table.shape[1]), 1 / table.shape[1])
        columns = list(weights)
        units = design.units
        paired = spread_rows(len(table), _PAIRED_ROWS)
        return cls(
            coding,
            weights,
            known_values(coding, table, columns, units),
            EmptyCells.learn(coding, table[paired], columns, units[paired]),
            Neighbours.learn(coding, table, weights, units),
        )

    def is_known(self, table: np.ndarray) -> np.ndarray:
        """Whether each row has a novelty below 1 in every check."""
        is_known = self._by_column(table).max(axis=1, initial=0) < 1
        if self.neighbours is not None:
            is_known &= self.neighbours.novelty(self.coding, table) < 1
        return is_known

    def novelty(self, table: np.ndarray) -> np.ndarray:
        """Each row's novelty, in which a check counts by the weight of the columns that it read.

        A prediction between the known ones is not novel: a correction is smooth in it, and a model
        that was fitted again seldom gives the very values that it gave in cross-validation.
        """
        table = self._outside_gaps(table, first_column=self.coding.n_features)
        return self._weighted(self._by_column(table), table, units=None)

    def has_unseen_category(self, table: np.ndarray) -> np.ndarray:
        """For each row, whether a column that counts holds a category that was never named."""
        categories = [j for j in self.weights if self.coding.is_category[j]]
        return (table[:, categories] == UNSEEN).any(axis=1)

    def numeric_novelty(self, table: np.ndarray) -> np.ndarray:
        """The `novelty` that is not due to categories."""
        is_number = ~self.coding.is_category[list(self.weights)]
        table = self._outside_gaps(table, first_column=self.coding.n_features)
        return self._weighted(self._by_column(table) * is_number, table, units=None)

    def held_out_novelty(self, table: np.ndarray, design: SamplingDesign) -> np.ndarray:
        """The `novelty` of the known rows themselves, each as if its unit had not been seen.

        Only neighbours and categories are left out. The other checks pass 99% of such rows.
        """
        by_column = np.zeros((len(table), len(self.weights)))
        for position, j in enumerate(self.weights):
            if self.coding.is_category[j]:
                codes = pd.factorize(table[:, j], use_na_sentinel=False)[0]
                by_column[:, position] = is_in_one_unit(codes, design.units)
        return self._weighted(by_column, table, design.units)

    def _by_column(self, table: np.ndarray) -> np.ndarray:
        """Novelty, (row, column that counts). That of a pair goes to its lighter column."""
        position = {j: k for k, j in enumerate(self.weights)}
        novelty = np.empty((len(table), len(self.weights)))
        for j, known in zip(self.weights, self.values, strict=True):
            novelty[:, position[j]] = known.novelty(table[:, j])
        for pair, rows in self.empty_cells.rows_inside(self.coding, table).items():
            lighter = min(pair, key=self.weights.__getitem__)
            novelty[rows, position[lighter]] = 1
        return novelty

    def _weighted(
        self, by_column: np.ndarray, table: np.ndarray, units: np.ndarray | None
    ) -> np.ndarray:
        novelty = _HARM_PER_SHARE * (by_column * list(self.weights.values())).sum(axis=1)
        if self.neighbours is not None:
            share = sum(self.weights[j] for j in self.neighbours.columns)
            # A gap counts by its column's weight alone. Otherwise one in a column that hardly
            # matters would put a row far from all its neighbours.
            combinations = self.neighbours.novelty(self.coding, self._outside_gaps(table), units)
            novelty = np.maximum(novelty, share * combinations)
        return novelty.clip(max=1)

    def _outside_gaps(self, table: np.ndarray, first_column: int = 0) -> np.ndarray:
        """The table, with values in the gaps of the chosen columns moved to a gap's edge."""
        table = table.copy()
        for j, known in zip(self.weights, self.values, strict=True):
            if j >= first_column and not self.coding.is_category[j]:
                table[:, j] = known.outside_gaps(table[:, j])
        return table

    def to_variables(self) -> dict[str, Any]:
        """All but the coding."""
        dim = "known_column"
        variables = {
            "known_columns": (dim, np.array(list(self.weights), dtype=int)),
            "known_weights": (dim, np.array(list(self.weights.values()), dtype=float)),
            "known_reaches": (dim, np.array([each.reach for each in self.values], dtype=float)),
            "known_missing": (dim, np.array([each.has_missing for each in self.values], dtype=int)),
            "known_sizes": (dim, np.array([len(each.starts) for each in self.values], dtype=int)),
            **joined("known_starts", (each.starts for each in self.values)),
            **joined("known_ends", (each.ends for each in self.values)),
            **joined("known_empty_cells", [self.empty_cells.cells]),
        }
        if self.neighbours is None:
            return variables
        return variables | {
            "known_site_columns": ("known_site_column", self.neighbours.columns),
            "known_site_weights": ("known_site_column", self.neighbours.weights),
            "known_sites": (("known_site", "known_site_column"), self.neighbours.sites),
            "known_usual_distance": self.neighbours.usual,
            "known_limit_distance": self.neighbours.limit,
        }

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, coding: Coding) -> "Familiarity":
        columns = dataset["known_columns"].values.tolist()
        weights = dict(zip(columns, dataset["known_weights"].values.tolist(), strict=True))
        shapes = dataset["known_sizes"].values[:, None]
        fields = zip(
            parted(dataset, "known_starts", shapes),
            parted(dataset, "known_ends", shapes),
            dataset["known_reaches"].values.tolist(),
            dataset["known_missing"].values.astype(bool).tolist(),
            strict=True,
        )
        values = [KnownValues(*each) for each in fields]
        empty_cells = EmptyCells(dataset["known_empty_cells"].values.astype(int).reshape(-1, 4))
        neighbours = None
        if "known_sites" in dataset:
            neighbours = Neighbours(
                dataset["known_site_columns"].values.tolist(),
                dataset["known_site_weights"].values,
                dataset["known_sites"].values,
                float(dataset["known_usual_distance"]),
                float(dataset["known_limit_distance"]),
            )
        return cls(coding, weights, values, empty_cells, neighbours)
