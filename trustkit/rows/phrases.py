"""Parts of sentences, in the user's own columns and units."""

import numpy as np

from trustkit.rows.features import Columns, as_dates

_MOST_CATEGORIES = 6


def describe_values(columns: Columns, j: int, values: np.ndarray) -> str:
    """Such as "age 18 to 23", or "city Oslo or Rome", for the values of column `j`."""
    name = columns.names[j]
    if columns.kinds[j] == "category":
        return f"{name} {_either([columns.categories[j][int(c)] for c in np.unique(values)])}"
    return f"{name} {span(values.min(), values.max(), is_date=columns.kinds[j] == 'date')}"


def describe_value(columns: Columns, j: int, value: float, extent: float) -> str:
    """One number or date of column `j`, as exact as suits a range of this `extent`."""
    if columns.kinds[j] == "date":
        return f"{columns.names[j]} {_date(value, has_time=extent <= 3)}"
    return f"{columns.names[j]} {number(value, extent)}"


def _either(names: list[str]) -> str:
    if len(names) > _MOST_CATEGORIES:
        names = [*names[: _MOST_CATEGORIES - 1], f"one of {len(names) - _MOST_CATEGORIES + 1} more"]
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def span(low: float, high: float, *, is_date: bool = False) -> str:
    if is_date:
        has_time = high - low <= 3 and bool(low % 1 or high % 1)
        ends = [_date(days, has_time) for days in (low, high)]
    else:
        ends = [number(value, high - low) for value in (low, high)]
    return " to ".join(dict.fromkeys(ends))


def _date(days: float, has_time: bool) -> str:
    return as_dates(days).strftime("%Y-%m-%d %H:%M:%S" if has_time else "%Y-%m-%d")


def number(value: float, gap: float = 0) -> str:
    """`value`, with enough digits to show a `gap` to three figures."""
    size = abs(gap) or abs(value)
    if not np.isfinite([value, size]).all() or not 1e-7 < size < 1e15:
        return f"{value:.4g}"
    decimals = max(0, 2 - int(np.floor(np.log10(size))))
    text = f"{round(value, decimals) + 0.0:{',' if abs(value) >= 10_000 else ''}.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_pvalue(pvalue: float) -> str:
    return "p < 0.001" if pvalue < 0.001 else f"p = {pvalue:.2g}"
