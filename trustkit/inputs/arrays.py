"""Lists, NumPy, pandas, polars, xarray and tensors, as floats or tables with row labels."""

import math
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.support.checks import (
    MAX_COLUMNS,
    MAX_ROWS,
    plain,
    require,
    require_row_count,
    require_within,
)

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
        return _without_awkward_arrow(values)
    if _is_awkward_arrow(getattr(values, "dtype", None)):
        return _from_arrow(values)
    return values


def _without_awkward_arrow(table: pd.DataFrame) -> pd.DataFrame:
    awkward = [j for j, dtype in enumerate(table.dtypes) if _is_awkward_arrow(dtype)]
    if awkward:
        table = table.copy(deep=False)  # the user's own table must not change
    for j in awkward:
        table.isetitem(j, _from_arrow(table.iloc[:, j]).array)
    return table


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
    """The values in memory, computed if they are on Dask."""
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
        if array.ndim == 1:
            return array
        shape = array.shape
    raise ValueError(f"{name} must have shape (n,), one value per row, but has {shape}.")


def drop_single_column(array: np.ndarray) -> np.ndarray:
    """Shape (n, 1) as (n,), and any other shape as it is."""
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def per_row(values: Any, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """Floats of `shape`, from one value for each row or one that all rows share."""
    require_within(math.prod(shape), MAX_ROWS * MAX_COLUMNS, f"values in {name}", "Take a sample.")
    _require_small_enough(values, name)
    given = shape_of(values)
    if math.prod(given) <= math.prod(shape):  # more values are refused before they are copied
        array = as_floats(values, name)
        if len(shape) == 1:
            array = drop_single_column(array)
        given = array.shape
        if given in (shape, shape[1:], ()):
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
        # This raises if the columns' labels differ, where pandas would align them silently.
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
    """Refuse too many values before they are copied; also a text or a sparse matrix."""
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
    if not isinstance(values, pd.DataFrame):
        return None
    if values.columns.equals(pd.RangeIndex(values.shape[1])):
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
    """The row labels of a table, a column or a prediction, if it has any."""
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
    """The values as a DataFrame with this index, or unchanged if there is none."""
    return values if index is None else pd.DataFrame(np.asarray(values), index=index)
