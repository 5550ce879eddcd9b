"""The levels of quantiles and intervals, read and compared as the decimals that were meant."""

import math
from typing import Any

import numpy as np

from trustkit.inputs.arrays import as_floats, as_table, shape_of, unwrap
from trustkit.support.checks import InputError, require_fraction

# Networks keep their levels in float32, where 0.95 is 0.949999988. A step or two of arithmetic,
# as in (1 - level) / 2, stays within this.
_FLOAT32_ERROR = 2 * float(np.finfo(np.float32).eps)
_FLOAT32_DECIMALS = np.finfo(np.float32).precision


def as_level(value: Any, name: str = "level") -> float:
    """One level. A float32 becomes the short decimal that it stands for, if there is one."""
    number = unwrap(value)
    if isinstance(number, np.ndarray):
        number = number[()]  # an array without dimensions becomes its number
    require_fraction(number, name)
    level = float(number)
    decimal = round(level, _FLOAT32_DECIMALS)
    is_float32 = float(np.float32(level)) == level
    if is_float32 and is_same_level(level, decimal) and 0 < decimal < 1:
        return decimal
    return level


def as_levels(values: Any) -> np.ndarray:
    """The argument `levels`, in the given order, with shape (level,)."""
    levels = as_floats(values, "levels").ravel()
    if (levels > 1).any():  # percentages, among which a 1 is no end of the range
        require_fraction(levels.max(), "levels")
    if np.isin(levels, (0, 1)).any():
        raise InputError(
            f"levels must be above 0 and below 1, but run from {levels.min():g} to "
            f"{levels.max():g}. The quantiles at 0 and 1 are the least and greatest possible "
            "outcomes, which no sample can confirm.",
            "Leave out those levels, and their columns.",
            argument="levels",
        )
    return np.array([as_level(level, "levels") for level in levels.tolist()])


def is_same_level(a: Any, b: Any) -> Any:
    """Whether levels agree as far as float32 can tell, element by element."""
    return np.abs(np.subtract(a, b)) <= _FLOAT32_ERROR


def are_same_levels(a: Any, b: Any) -> bool:
    return len(a) == len(b) and bool(is_same_level(a, b).all())


def require_wide(values: Any, levels: Any) -> None:
    """Refuse quantiles in a long table, which has a row for each pair of outcome and level."""
    given = as_floats(levels, "levels").ravel()
    distinct = np.unique(given)
    n_rows, *widths = shape_of(values) or (0,)
    is_one_column = math.prod(widths) == 1
    if len(distinct) < len(given) == n_rows and is_one_column:
        sign = f"levels has an entry for each of its {n_rows} rows, and they repeat"
    elif 1 < len(distinct) < n_rows and is_one_column:
        sign = f"it has one column for {len(distinct)} levels"
    elif len(widths) == 1 and (column := _column_of_levels(values, distinct)) is not None:
        sign = f"its column {column!r} holds the levels"
    else:
        return
    raise InputError(
        "values must have a row for each outcome and a column for each level, but looks like a "
        f"long table: {sign}.",
        'Reshape it, as in wide = table.pivot(index="id", columns="level", values="value"), and '
        "pass tk.Quantiles(wide, levels=wide.columns).",
        argument="values",
    )


def _column_of_levels(values: Any, levels: np.ndarray) -> Any:
    """The name of a column that repeats each of several sorted `levels` equally often, or None."""
    table = as_table(values, "values")
    if not 1 < len(levels) < len(table):
        return None
    for name, column in table.select_dtypes("floating").items():
        if column.iloc[:1].between(0, 1).all():  # this spares most columns the counting
            counts = column.value_counts().sort_index()
            if counts.nunique() == 1 and are_same_levels(counts.index.to_numpy(float), levels):
                return name
    return None
