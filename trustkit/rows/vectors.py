"""Finding embeddings in the user's table, in whichever way they were put there."""

import re
from collections import defaultdict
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

_FEWEST_NUMBERED = 32  # a shorter run of numbered columns, or a tuple, is more likely ordinary


def split_vectors(x: Any, name: str) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The table's plain columns, and each column that holds a vector in every row."""
    vectors = {}
    if isinstance(x, xr.Dataset) and len(x.sizes) > 1:
        x = dict(x.data_vars) if any(v.ndim == 2 for v in x.data_vars.values()) else x
    if isinstance(x, Mapping):
        vectors = {str(key): _as_vectors(v, key) for key, v in x.items() if _is_table(v)}
        if vectors:
            x = {key: column for key, column in x.items() if str(key) not in vectors}
            x |= {
                key: vectors.pop(key)[:, 0] for key in list(vectors) if vectors[key].shape[1] == 1
            }
            x = x or pd.DataFrame(index=range(len(next(iter(vectors.values())))))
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
    return (table.drop(columns=table.columns[holders]) if holders else table), vectors


def vector_columns(table: pd.DataFrame) -> list[int]:
    objects = [j for j, dtype in enumerate(table.dtypes) if dtype.kind == "O"]
    return [j for j in objects if _holds_vectors(table.iloc[:, j])]


def coordinate_columns(table: pd.DataFrame, most_columns: int) -> dict[str, list[Any]]:
    """In a table of more than `most_columns`, the columns that make up each embedding.

    They are the long runs of numbered columns, such as e0 to e383, or else all that hold floats.
    """
    if table.shape[1] <= most_columns:
        return {}
    runs = defaultdict(list)
    for column, dtype in table.dtypes.items():
        if dtype.kind in "iuf" and (numbered := re.fullmatch(r"(.*?)[\W_]*\d+\W*", str(column))):
            runs[numbered[1] or "embedding"].append(column)
    found = {stem: run for stem, run in runs.items() if len(run) >= _FEWEST_NUMBERED}
    floats = [column for column, dtype in table.dtypes.items() if dtype.kind == "f"]
    if table.shape[1] - sum(map(len, found.values())) > MAX_COLUMNS and len(floats) > MAX_COLUMNS:
        return {"embedding": floats}
    return found


def vectors_in(table: pd.DataFrame, columns: list[Any], key: str) -> np.ndarray:
    _require_width(len(columns), key)
    return _as_vectors(table[columns], key)


def _is_table(values: Any) -> bool:
    return len(getattr(values, "shape", ())) > 1


def _holds_vectors(column: pd.Series) -> bool:
    first = column.iloc[column.notna().argmax()]
    if isinstance(first, tuple):
        return len(first) >= _FEWEST_NUMBERED
    return isinstance(first, list) or getattr(first, "ndim", 0) > 0


def _stacked(column: pd.Series, key: str) -> np.ndarray:
    """A missing cell becomes a vector of NaN."""
    is_given = column.notna().to_numpy()
    cells = [unwrap(cell) for cell in column[is_given]]
    _require_width(width := len(cells[0]), key)
    lengths = np.full(len(column), width)
    lengths[is_given] = [np.size(cell) for cell in cells]
    require(lengths == width, f"The lengths of the vectors in {key!r}", f"be {width}", lengths)
    given = _as_vectors(np.array(cells), key)
    vectors = np.full((len(column), width), np.nan, given.dtype)
    vectors[is_given] = given
    return vectors


def _as_vectors(values: Any, key: str) -> np.ndarray:
    """Floats stay as they are, since a copy of an embedding is large."""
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
