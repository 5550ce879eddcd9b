"""Embeddings within a table: columns that hold a vector in every row."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.inputs.arrays import as_floats, as_table, unwrap
from trustkit.support.checks import (
    MAX_COLUMNS,
    MAX_EMBEDDING_WIDTH,
    InputError,
    require,
    require_row_count,
    require_within,
)

SHORTEST_VECTOR = 32  # a shorter tuple, or run of numbered columns, is more likely ordinary


def split_vectors(x: Any, name: str) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The table's plain columns, and each column that holds a vector in every row."""
    vectors: dict[str, np.ndarray] = {}
    if isinstance(x, xr.Dataset) and any(variable.ndim > 1 for variable in x.values()):
        x = dict(x.data_vars)
    if isinstance(x, Mapping) and not isinstance(x, xr.Dataset):
        x, vectors = _split_mapping(x)
    table = as_table(x, name)
    if table.shape[1] > MAX_EMBEDDING_WIDTH + MAX_COLUMNS:
        _require_width(table.shape[1], name)
    holders = vector_columns(table)
    for j in holders:
        key = table.columns[j] if isinstance(table.columns[j], str) else "embedding"
        vectors[key] = _stacked(table.iloc[:, j], key)
    for key, values in vectors.items():
        if len(values) != len(table):
            raise ValueError(
                f"The embedding {key!r} must have as many rows as the rest of {name}, but has "
                f"{len(values)} against {len(table)}. Is it transposed?"
            )
    if holders:
        table = table.drop(columns=table.columns[holders])
    return table, vectors


def _split_mapping(x: Mapping[Any, Any]) -> tuple[Any, dict[str, np.ndarray]]:
    """A mapping's plain columns, and its arrays of shape (n, width). A width of 1 is plain."""
    arrays = {
        key: _as_vectors(values, key)
        for key, values in x.items()
        if len(getattr(values, "shape", ())) > 1
    }
    columns = {key: values for key, values in x.items() if key not in arrays}
    vectors = {}
    for key, array in arrays.items():
        if array.shape[1] == 1:
            columns[str(key)] = array[:, 0]
        else:
            vectors[str(key)] = array
    if vectors and not columns:
        n_rows = len(next(iter(vectors.values())))
        return pd.DataFrame(index=range(n_rows)), vectors
    return columns, vectors


def vector_columns(table: pd.DataFrame) -> list[int]:
    """The positions of the columns whose cells are vectors."""
    objects = [j for j, dtype in enumerate(table.dtypes) if dtype.kind == "O"]
    return [j for j in objects if _holds_vectors(table.iloc[:, j])]


def vectors_in(table: pd.DataFrame, columns: list[Any], key: str) -> np.ndarray:
    """These plain columns as the embedding named `key`, of shape (n, width)."""
    _require_width(len(columns), key)
    return _as_vectors(table[columns], key)


def _holds_vectors(column: pd.Series) -> bool:
    """Judged by the first cell that is not missing."""
    first = column.iloc[column.notna().argmax()]
    if isinstance(first, tuple):
        return len(first) >= SHORTEST_VECTOR
    return isinstance(first, list) or getattr(first, "ndim", 0) > 0


def _stacked(column: pd.Series, key: str) -> np.ndarray:
    """A column of vectors as an array (n, width). A missing cell becomes a vector of NaN."""
    is_given = column.notna().to_numpy()
    cells = [unwrap(cell) for cell in column[is_given]]
    width = len(cells[0])
    _require_width(width, key)
    lengths = np.full(len(column), width)
    lengths[is_given] = [np.size(cell) for cell in cells]
    require(lengths == width, f"The lengths of the vectors in {key!r}", f"be {width}", lengths)
    given = _as_vectors(np.array(cells), key)
    vectors = np.full((len(column), width), np.nan, given.dtype)
    vectors[is_given] = given
    return vectors


def _as_vectors(values: Any, key: str) -> np.ndarray:
    """A checked array (n, width). Floats stay as they are, since a copy would be large."""
    label = f"The embedding {key!r}"
    if len(values.shape) != 2 or not values.shape[1]:
        problem = f"{label} must have shape (n, width), but has {tuple(values.shape)}."
        raise InputError(problem, "Pool or flatten each row into one vector.", argument="x")
    require_row_count(values.shape[0], "x")
    _require_width(values.shape[1], key)
    array = np.asarray(unwrap(values))
    return array if array.dtype.kind == "f" else as_floats(array, label)


def _require_width(width: int, key: str) -> None:
    remedy = "Keep its leading principal components."
    require_within(width, MAX_EMBEDDING_WIDTH, f"columns in the embedding {key!r}", remedy)
