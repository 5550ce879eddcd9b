"""An embedding, reduced to a few dozen columns without a look at the outcomes.

Its leading principal components show broad trends. Its k-means cells, at a few sizes, show one
small topic among many, which no single component does.
"""

import json
import re
import warnings
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.cluster.vq import vq

from trustkit.inputs.vectors import SHORTEST_VECTOR
from trustkit.support.checks import MAX_COLUMNS, InputError
from trustkit.support.computing import spread_rows

N_COMPONENTS = 24  # that become columns
_N_DIRECTIONS = 64  # that cells are formed in: k topics need about k to lie apart
_N_CELLS = (16, 64, 256)  # a fault shows best in cells of about its own size
_K_MEANS_STEPS = 20  # cells need not be the best ones, only drawn without the outcomes
_FEWEST_CELL_ROWS = 40  # on average; a smaller cell can show no fault
_MOST_FITTED_ROWS = 20_000  # which leaves the smallest cells about 80 rows
_WIDEST_COLUMN = 5  # times the median spread, so that a column in other units cannot dominate
_ARRAYS = {"mean": ("width",), "projection": ("width", "direction"), "sites": ("cell", "direction")}


@dataclass(frozen=True, eq=False)
class Embedding:
    """How vectors become columns: first the components, which are numbers, and then the cells."""

    name: str
    sources: tuple[str, ...]  # the user's columns, if each coordinate had one
    n_cells: tuple[int, ...]
    mean: np.ndarray
    projection: np.ndarray
    sites: np.ndarray  # the centres of the cells, one size after another

    @classmethod
    def learn(cls, name: str, vectors: np.ndarray, sources: tuple[str, ...] = ()) -> "Embedding":
        """Fit principal components to `vectors`, (row, width), and k-means within those."""
        from sklearn.utils.extmath import randomized_svd

        complete = np.flatnonzero(np.isfinite(vectors).all(axis=1))
        if not len(complete):
            problem = f"Every row of the embedding {name!r} holds NaN or infinity."
            raise InputError(problem, "Is one of its columns empty?", argument="x")
        sample = vectors[complete[spread_rows(len(complete), _MOST_FITTED_ROWS)]]
        mean = sample.mean(axis=0, dtype=float)
        sample = np.subtract(sample, mean, out=np.empty(sample.shape, np.float32))
        spread = np.sqrt(np.einsum("ij,ij->j", sample, sample) / len(sample))
        usual = np.median(spread[spread > 0]) if spread.any() else 1
        scale = np.maximum(spread / _WIDEST_COLUMN, usual)
        sample /= scale
        directions = randomized_svd(sample, _N_DIRECTIONS, n_iter=3, random_state=0)[2].T
        most = max(1, len(sample) // _FEWEST_CELL_ROWS)
        n_cells = tuple(sorted({min(k, most) for k in _N_CELLS}))
        points = sample @ directions
        sites = np.vstack([_k_means(points, k) for k in n_cells])
        return cls(name, sources, n_cells, mean, directions / scale[:, None], sites)

    @property
    def components(self) -> tuple[str, ...]:
        """The names of the columns that hold principal components, the largest first."""
        n_components = min(N_COMPONENTS, self.projection.shape[1])
        return tuple(f"{self.name} component {j + 1}" for j in range(n_components))

    @property
    def cells(self) -> tuple[str, ...]:
        """The names of the columns that hold each row's cell, the coarsest first."""
        return tuple(f"{self.name} cell of {k}" for k in self.n_cells)

    @property
    def labels(self) -> dict[str, tuple[str, ...]]:
        """All its columns, each with its categories."""
        numbered = (tuple(map(str, range(k))) for k in self.n_cells)
        return dict.fromkeys(self.components, ()) | dict(zip(self.cells, numbered, strict=True))

    def reduce(self, vectors: np.ndarray) -> np.ndarray:
        """The `components` and `cells` of each vector. They are NaN if it has a gap."""
        n_components = len(self.components)
        reduced = np.full((len(vectors), n_components + len(self.cells)), np.nan)
        complete = np.flatnonzero(np.isfinite(vectors).all(axis=1))
        for start in range(0, len(complete), _MOST_FITTED_ROWS):
            rows = complete[start : start + _MOST_FITTED_ROWS]
            points = (vectors[rows] - self.mean) @ self.projection
            sizes = np.split(self.sites, np.cumsum(self.n_cells[:-1], dtype=int))
            cells = [vq(points, sites)[0] for sites in sizes]
            reduced[rows] = np.column_stack([points[:, :n_components], *cells])
        reduced[np.isinf(vectors).any(axis=1)] = np.inf
        return reduced

    def to_variables(self, prefix: str) -> dict[str, Any]:
        header = json.dumps([self.name, self.sources, self.n_cells])
        return {prefix: ((), header)} | {
            f"{prefix}_{name}": ([f"{prefix}_{dim}" for dim in dims], getattr(self, name))
            for name, dims in _ARRAYS.items()
        }

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, prefix: str) -> "Embedding":
        name, sources, n_cells = json.loads(dataset[prefix].item())
        arrays = (dataset[f"{prefix}_{array}"].values for array in _ARRAYS)
        return cls(name, tuple(sources), tuple(n_cells), *arrays)


def coordinate_columns(table: pd.DataFrame) -> dict[str, list[Any]]:
    """In a wide table, the columns that make up each embedding.

    They are the long runs of numbered columns, such as e0 to e383, or else all that hold floats.
    """
    runs = defaultdict(list)
    for column, dtype in table.dtypes.items():
        if dtype.kind in "iuf" and (numbered := re.fullmatch(r"(.*?)[\W_]*\d+\W*", str(column))):
            runs[numbered[1] or "embedding"].append(column)
    found = {stem: run for stem, run in runs.items() if len(run) >= SHORTEST_VECTOR}
    floats = [column for column, dtype in table.dtypes.items() if dtype.kind == "f"]
    if table.shape[1] - sum(map(len, found.values())) > MAX_COLUMNS and len(floats) > MAX_COLUMNS:
        return {"embedding": floats}
    return found


def _k_means(points: np.ndarray, n_cells: int) -> np.ndarray:
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # repeated rows
        return KMeans(n_cells, max_iter=_K_MEANS_STEPS, random_state=0).fit(points).cluster_centers_
