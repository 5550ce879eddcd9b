"""Parts of sentences, in the user's own columns and units."""

import numpy as np

from trustkit.inputs.features import Columns, as_dates

_MOST_CATEGORIES = 6


def describe_values(columns: Columns, j: int, values: np.ndarray) -> str:
    """Such as "age 18 to 23", or "city Oslo or Rome", for the values of column `j`."""
    name = columns.names[j]
    if columns.kinds[j] == "category":
        return f"{name} {either([columns.categories[j][int(c)] for c in np.unique(values)])}"
    return f"{name} {span(values.min(), values.max(), is_date=columns.kinds[j] == 'date')}"


def either(names: list[str]) -> str:
    if len(names) > _MOST_CATEGORIES:
        names = [*names[: _MOST_CATEGORIES - 1], f"one of {len(names) - _MOST_CATEGORIES + 1} more"]
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def span(low: float, high: float, *, is_date: bool = False) -> str:
    if is_date:
        form = "%Y-%m-%d" if high - low > 3 or low % 1 == high % 1 == 0 else "%Y-%m-%d %H:%M:%S"
        ends = [as_dates(days).strftime(form) for days in (low, high)]
    else:
        ends = [number(value, high - low) for value in (low, high)]
    return " to ".join(dict.fromkeys(ends))


def number(value: float, gap: float = 0) -> str:
    """`value`, with enough digits to show a `gap` to three figures."""
    size = abs(gap) or abs(value)
    if not np.isfinite([value, size]).all() or not 1e-7 < size < 1e15:
        return f"{value:.4g}"
    decimals = max(0, 2 - int(np.floor(np.log10(size))))
    text = f"{round(value, decimals) + 0.0:{',' if abs(value) >= 10_000 else ''}.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text
