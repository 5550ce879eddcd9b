"""Lists, NumPy, pandas, polars, xarray and tensors, as floats, tables, classes or vectors."""

import math
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.support.checks import (
    MAX_COLUMNS,
    MAX_EMBEDDING_WIDTH,
    MAX_ROWS,
    InputError,
    plain,
    require,
    require_row_count,
    require_within,
)

SHORTEST_VECTOR = 32  # a shorter tuple, or run of numbered columns, is more likely ordinary
# pandas holds these Arrow types, but cannot sort or group them, or not when they have blanks.
_AWKWARD_ARROW_TYPES = ("dictionary", "string_view", "binary_view", "halffloat")


def unwrap(values: Any) -> Any:
    """Polars and Arrow as pandas, tensors and masked arrays as NumPy; anything else unchanged."""
    values = gather(values)
    if hasattr(values, "detach"):
        tensor = values.detach()
        return (tensor.double() if tensor.is_floating_point() else tensor).numpy()
    if type(values).__module__.partition(".")[0] in ("polars", "pyarrow"):
        is_lazy = hasattr(type(values), "collect")
        return (values.collect() if is_lazy else values).to_pandas()
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    if isinstance(values, pd.DataFrame):
        awkward = [j for j, dtype in enumerate(values.dtypes) if _is_awkward_arrow(dtype)]
        values = values.copy(deep=False) if awkward else values
        for j in awkward:
            values.isetitem(j, _from_arrow(values.iloc[:, j]).array)
    elif _is_awkward_arrow(getattr(values, "dtype", None)):
        return _from_arrow(values)
    return values


def _is_awkward_arrow(dtype: Any) -> bool:
    return isinstance(dtype, pd.ArrowDtype) and dtype.name.startswith(_AWKWARD_ARROW_TYPES)


def _from_arrow(values: Any) -> pd.Series:
    """An Arrow-backed column in pandas' own type: a dictionary becomes a category."""
    column = pd.Series(values)
    converted = column.array.__arrow_array__().to_pandas()
    if converted.dtype == np.float16:
        converted = converted.astype(float)
    return converted.set_axis(column.index).rename(column.name)


def is_chunked(values: Any) -> bool:
    """Whether `values` is a Dask array or DataFrame, or an xarray object backed by one."""
    graph = getattr(type(values), "__dask_graph__", None)
    return graph is not None and graph(values) is not None


def gather(values: Any) -> Any:
    return values.compute() if is_chunked(values) else values


def as_floats(values: Any, name: str) -> np.ndarray:
    """A fresh float array, with NaN for whatever the user's library calls missing."""
    _require_small_enough(values, name)
    values = unwrap(values)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must have the same number of values in every row.") from error
    if array.ndim:
        require_row_count(len(array), name)
    if array.dtype.kind in "biuf":
        return array.astype(float)
    if array.dtype.kind in "cmM":
        raise ValueError(f"{name} must hold real numbers, but its type is {array.dtype}.")
    cells = np.atleast_1d(array).astype(object)
    numbers = pd.to_numeric(pd.Series(cells.ravel()), errors="coerce")
    floats = numbers.to_numpy(float, copy=True, na_value=np.nan).reshape(cells.shape)
    require(~np.isnan(floats) | pd.isna(cells), name, "be numbers", cells, "Convert the column.")
    return floats.reshape(array.shape)


def as_column(values: Any, name: str) -> np.ndarray:
    """One float per row, from shape (n,) or (n, 1)."""
    _require_small_enough(values, name)
    shape = shape_of(values)
    if math.prod(shape[1:]) <= 1:  # a wider table is refused before it is copied
        array = drop_single_column(as_floats(values, name))
        if len(shape := array.shape) == 1:
            return array
    raise ValueError(f"{name} must have shape (n,), one value per row, but has {shape}.")


def drop_single_column(array: np.ndarray) -> np.ndarray:
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def per_row(values: Any, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """Floats of `shape`, from one value for each row or one that all rows share."""
    require_within(math.prod(shape), MAX_ROWS * MAX_COLUMNS, f"values in {name}", "Take a sample.")
    _require_small_enough(values, name)
    given = shape_of(values)
    if math.prod(given) <= math.prod(shape):  # more values are refused before they are copied
        array = as_floats(values, name)
        array = drop_single_column(array) if len(shape) == 1 else array
        if (given := array.shape) in (shape, shape[1:], ()):
            return np.broadcast_to(array, shape).copy()
    raise ValueError(
        f"{name} must have shape {shape}, or be the same for all rows, but has {given}."
    )


def as_table(values: Any, name: str) -> pd.DataFrame:
    """A DataFrame whose columns keep their types. Unnamed columns are numbered from 0."""
    _require_small_enough(values, name)
    if values is None or isinstance(values, set | frozenset):
        came = "None" if values is None else "a set, which has no order"
        raise ValueError(f"{name} must be a column or a table of rows, but is {came}.")
    values = unwrap(values)
    if isinstance(values, xr.Dataset):
        if len(values.sizes) != 1:
            raise ValueError(f"{name} must have one dimension, but has {list(values.sizes)}.")
        values = {key: variable.to_numpy() for key, variable in values.data_vars.items()}
    elif isinstance(values, xr.DataArray) and values.ndim in (1, 2):
        values = values.to_pandas()
    elif isinstance(values, Mapping):
        row_labels({f"{name}[{key!r}]": column for key, column in values.items()})
        values = {key: unwrap(column) for key, column in values.items()}
        if not any(map(pd.api.types.is_list_like, values.values())):
            values = [values]  # one row
    elif hasattr(values, "__dlpack__"):
        values = np.asarray(values)
    try:
        table = pd.DataFrame(values, copy=False)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{name} must be a column or a table of rows: {error}") from error
    require_row_count(len(table), name)
    return table.infer_objects()


def shape_of(values: Any) -> tuple[int, ...]:
    """The leading sizes, as far as they are known without copying or computing anything."""
    if isinstance(values, Mapping):
        return max((shape_of(column)[:1] for column in values.values()), default=())
    if isinstance(values, list | tuple | range):
        return (len(values), *shape_of(values[0])) if len(values) else (0,)
    return tuple(takewhile(lambda size: isinstance(size, int), getattr(values, "shape", ())))


def _require_small_enough(values: Any, name: str) -> None:
    if isinstance(values, str):
        raise ValueError(
            f"{name} must hold the values themselves, but is the text {values!r}. "
            f"Pass a column, as in table[{values!r}]."
        )
    if type(values).__module__.startswith("scipy.sparse"):
        raise ValueError(f"{name} must be dense, but is a sparse matrix. Pass {name}.toarray().")
    if shape := shape_of(values):
        require_row_count(shape[0], name)
        remedy = f"Its shape is {shape}. Take a sample, or fewer columns."
        require_within(math.prod(shape), MAX_ROWS * MAX_COLUMNS, f"values in {name}", remedy)


def column_names(values: Any) -> list[Any] | None:
    """The names that a table gives its columns, if it gives any."""
    values = unwrap(values)
    if isinstance(values, xr.DataArray) and values.ndim == 2:
        values = values.to_pandas()
    if not isinstance(values, pd.DataFrame) or values.columns.equals(
        pd.RangeIndex(values.shape[1])
    ):
        return None
    return [plain(name) for name in values.columns]


def as_text(value: Any) -> str:
    """A label as text, so that 1 and 1.0 are one category."""
    value = plain(value)
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


# Row labels.


def row_labels(arguments: Mapping[str, Any]) -> pd.Index | None:
    """The row labels that the arguments share, or None if none of them has any."""
    indexes = {name: _index_of(values) for name, values in arguments.items()}
    labelled = [(name, index) for name, index in indexes.items() if index is not None]
    if not labelled:
        return None
    first_name, first = labelled[0]
    for name, index in labelled[1:]:
        if len(index) == len(first) and not index.equals(first):
            require(
                index.to_numpy(object) == first.to_numpy(object),
                f"The index of {name}",
                f"be the same as the index of {first_name}",
                index.to_numpy(object),
                "Align the rows with .loc or .reindex, or pass .to_numpy() to pair them in order.",
            )
    return first


def _index_of(values: Any) -> pd.Index | None:
    if isinstance(values, pd.Series | pd.DataFrame):
        return _savable(values.index)
    if isinstance(values, Mapping) and not isinstance(values, xr.Dataset):
        return row_labels(values)
    if isinstance(values, xr.DataArray | xr.Dataset) and values.sizes:
        dim = next(iter(values.sizes))
        if dim not in values.indexes or values[dim].attrs.get("labels") == "positions":
            return None  # our own results number the rows that came without labels
        return _savable(values.indexes[dim])
    return values.row_index if hasattr(type(values), "row_index") else None


def _savable(index: pd.Index) -> pd.Index:
    """The labels in a type that netCDF holds: numbers, times or text."""
    if isinstance(index, pd.DatetimeIndex) and index.tz is not None:
        index = index.tz_convert(None)
    labels = pd.Index(index.to_numpy(), tupleize_cols=False).infer_objects()
    return labels if labels.dtype.kind in "iufM" else pd.Index(labels.map(str), dtype=object)


def with_row_labels(values: Any, index: pd.Index | None) -> Any:
    return values if index is None else pd.DataFrame(np.asarray(values), index=index)


# Outcomes that are classes.


def class_codes(y: Any, classes: list[Any], *, against_rest: bool = False) -> np.ndarray:
    """Each outcome's position in `classes`, as a float, with NaN where it is missing.

    With `against_rest` only the second class has a known name, and one other label is the first.
    """
    table = as_table(y, "y")
    if table.shape[1] > 1:
        return _from_one_hot(table, classes)
    position, distinct = pd.factorize(table.iloc[:, 0])
    code_of = {label: code for code, label in enumerate(classes)}  # True, 1 and 1.0 are one key
    code_of |= {str(label): code for label, code in code_of.items() if str(label) not in code_of}
    labels = [plain(label) for label in distinct]
    codes = [
        np.nan if label in (np.inf, -np.inf) else code_of.get(label, code_of.get(str(label), -1))
        for label in labels
    ]
    if against_rest and -1 in codes and 0 not in codes:
        n_rows = np.bincount(position[position >= 0])
        codes[np.argmax(n_rows * np.equal(codes, -1))] = 0
    outcomes = np.array([*codes, np.nan])[position]  # factorize puts missing values at -1
    if -1 in codes:
        remedy = _class_remedy(labels[codes.index(-1)])
        rule = f"be one of the classes {classes}"
        require(outcomes != -1, "y", rule, table.iloc[:, 0].to_numpy(object), remedy)
    return outcomes


def _class_remedy(label: Any) -> str:
    if isinstance(label, float) and not label.is_integer():
        return "A tie or a share is no class: give ties a class of their own, or drop those rows."
    naming = "Name the classes with tk.Probabilities(p, classes=[...])"
    if isinstance(label, int | float) and label < 0:
        return (
            f'If it is a code for "missing", use NaN with nan_policy="omit". Otherwise: {naming}.'
        )
    return f"{naming}, in the order of p's columns; a single column is the second class."


def _from_one_hot(table: pd.DataFrame, classes: list[Any]) -> np.ndarray:
    if table.shape[1] != len(classes):
        raise ValueError(
            f"y must be one label per row, or one column for each of the {len(classes)} classes, "
            f"but has shape {table.shape}."
        )
    flags = as_floats(table, "y")[:, _column_order(column_names(table), classes)]
    is_missing = ~np.isfinite(flags).all(axis=1)
    remedy = (
        "A one-hot outcome has a single 1 in each row; give ties a class of their own. If a row "
        "can have several labels or none (multilabel), take one label at a time."
    )
    require(np.isin(flags, (0, 1)) | is_missing[:, None], "y", "be 0 or 1", flags, remedy)
    total = flags.sum(axis=1)
    require((total == 1) | is_missing, "The row sums of y", "be 1", total, remedy)
    return np.where(is_missing, np.nan, flags.argmax(axis=1))


def _column_order(names: list[Any] | None, classes: list[Any]) -> list[int]:
    """Match columns such as "cat", "pet_cat" or "cat_outcome" to the class "cat"."""
    in_order = list(range(len(classes)))
    if names is None:
        return in_order
    texts, labels = [str(name) for name in names], [str(label) for label in classes]
    order = [_column_of(label, texts) for label in labels]
    if sorted(order) == in_order:
        return order
    if classes == in_order or all(found in (-1, j) for j, found in enumerate(order)):
        return in_order
    raise ValueError(
        f"The columns of y, {names}, match only some of the classes {classes}. Rename them."
    )


def _column_of(label: str, names: list[str]) -> int:
    if label in names:
        return names.index(label)
    found = [j for j, s in enumerate(names) if s.endswith(f"_{label}") or s.startswith(f"{label}_")]
    return found[0] if len(found) == 1 else -1


# Vectors within a table.


def split_vectors(x: Any, name: str) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The table's plain columns, and each column that holds a vector in every row."""
    vectors = {}
    if isinstance(x, xr.Dataset) and any(variable.ndim > 1 for variable in x.values()):
        x = dict(x.data_vars)
    if isinstance(x, Mapping) and not isinstance(x, xr.Dataset):
        tables = {k: _as_vectors(v, k) for k, v in x.items() if len(getattr(v, "shape", ())) > 1}
        vectors = {str(key): table for key, table in tables.items() if table.shape[1] > 1}
        x = {key: column for key, column in x.items() if key not in tables}
        x |= {str(key): table[:, 0] for key, table in tables.items() if table.shape[1] == 1}
        if vectors and not x:
            x = pd.DataFrame(index=range(len(next(iter(vectors.values())))))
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


def vectors_in(table: pd.DataFrame, columns: list[Any], key: str) -> np.ndarray:
    _require_width(len(columns), key)
    return _as_vectors(table[columns], key)


def _holds_vectors(column: pd.Series) -> bool:
    first = column.iloc[column.notna().argmax()]
    if isinstance(first, tuple):
        return len(first) >= SHORTEST_VECTOR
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
