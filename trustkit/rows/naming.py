"""Names for some of a column's values, in the user's own labels and units."""

import numpy as np

from trustkit.rows.features import Columns
from trustkit.support.text import listed, number

_MOST_CATEGORIES = 6  # a name that lists more cannot be read at a glance


def describe_values(columns: Columns, j: int, values: np.ndarray) -> str:
    """Such as "age 18 to 23", or "city Oslo or Rome", for coded `values` of column `j`."""
    name = columns.names[j]
    if columns.kinds[j] == "category":
        labels = [visible(columns.categories[j][int(code)]) for code in np.unique(values)]
        return f"{name} {_one_of(labels)}"
    low, high = values.min(), values.max()
    if notation := columns.notations.get(name):
        first, last = notation.write_range(low, high)
    else:
        first, last = number(low, high - low), number(high, high - low)
    return f"{name} {first}" if first == last else f"{name} {first} to {last}"


def visible(category: str) -> str:
    """The category's label, in quotes if it is blank."""
    return category if category.strip() else f'"{category}"'


def _one_of(labels: list[str]) -> str:
    if len(labels) > _MOST_CATEGORIES:
        shown = labels[: _MOST_CATEGORIES - 1]
        labels = [*shown, f"one of {len(labels) - len(shown)} more"]
    return listed(labels, "or")
