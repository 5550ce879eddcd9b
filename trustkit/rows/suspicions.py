"""Tables that are valid, but probably not what the user meant. Each is a guess, so it warns."""

import re

import numpy as np
import pandas as pd

from trustkit.inputs.arrays import as_text
from trustkit.inputs.parsing import DATE_LIKE
from trustkit.rows.features import Features
from trustkit.support.checks import warn

_FEWEST_ROWS = 50  # with fewer, a column may look like anything by chance
_MOST_DATES_AS_CATEGORIES = 30  # a month of days may well be meant as categories
_DISTINCT_SHARE = 0.95  # of an identifier's values; a few rows may be repeated
_COPIED_SHARE = 0.1  # of the rows; fewer copies do little harm
_SPARSEST_SERIAL = 10  # a sample of a numbered table holds at least one number in so many


def warn_of_odd_columns(features: Features, y: np.ndarray) -> None:
    if len(features) < _FEWEST_ROWS:
        return
    columns = features.columns
    for column, name, kind, categories in zip(
        features.values.T, columns.names, columns.kinds, columns.categories, strict=True
    ):
        if _is_outcome(column, y, is_category=kind == "category"):
            warn(
                f"Column {name!r} gives the outcome away. Every model looks wrong on rows that "
                "were picked by their outcome.",
                "Leave it out of x.",
                argument="x",
                rule="not give the outcome away",
                column=name,
            )
        elif _are_dates(categories):
            warn(
                f"Column {name!r} holds dates as text, such as {categories[0]!r}, so each counts "
                "as a category and their order is lost.",
                "Convert it with pd.to_datetime.",
                argument="x",
                column=name,
            )
        elif kind != "date" and _is_identifier(column, name):
            first = categories[int(column[0])] if categories else column[0]
            warn(
                f"Column {name!r} looks like an identifier: {len(np.unique(column))} distinct "
                f"values in {len(column)} rows (the first is {as_text(first)!r}).",
                "Leave it out of x, unless its order means something.",
                argument="x",
                column=name,
            )


def warn_of_copied_rows(features: Features, y: np.ndarray) -> None:
    """A copy in another fold gives the outcome away, so noise would be learned as a fault."""
    if len(features) < _FEWEST_ROWS or not features.columns.names:
        return
    table = pd.DataFrame(features.values)
    if len(table) - table[0].nunique(dropna=False) < _COPIED_SHARE * len(table):
        return  # most tables are cleared quickly
    keys = pd.util.hash_pandas_object(table, index=False)
    distinct = table[~keys.duplicated()]
    n_copies = len(table) - len(distinct)
    if n_copies < _COPIED_SHARE * len(table) or len(distinct) < _FEWEST_ROWS:
        return
    is_continuous = distinct.nunique().max() >= _DISTINCT_SHARE * len(distinct)
    outcomes = pd.DataFrame(y.reshape(len(y), -1)).assign(key=keys)
    if is_continuous and np.ptp(y) and outcomes.duplicated().sum() == n_copies:
        warn(
            f"{n_copies:,} of {len(table):,} rows are copies of another, outcome included. They "
            "count as new evidence, so noise may pass for a fault.",
            "Drop the copies, or name each set of them in clusters.",
            argument="x",
        )


def _is_outcome(column: np.ndarray, y: np.ndarray, *, is_category: bool) -> bool:
    """Whether the column equals an outcome that varies, or spells out its classes."""

    def matches(rows: slice, outcome: np.ndarray) -> bool:
        a, b = column[rows], outcome[rows]
        if np.array_equal(a, b) or not (is_category or len(np.unique(a)) == 2):
            return np.array_equal(a, b)
        return len(np.unique(a + 1j * b)) == len(np.unique(a)) == len(np.unique(b)) < len(a) / 2

    return any(
        matches(slice(_FEWEST_ROWS), outcome) and np.ptp(outcome) and matches(slice(None), outcome)
        for outcome in y.reshape(len(y), -1).T
    )


def _are_dates(categories: tuple[str, ...]) -> bool:
    is_many = len(categories) > _MOST_DATES_AS_CATEGORIES
    return is_many and all(re.fullmatch(DATE_LIKE, category) for category in categories)


def _is_identifier(column: np.ndarray, name: str) -> bool:
    """A column that names each row says nothing about any other row."""
    is_dense = np.ptp(column) < _SPARSEST_SERIAL * len(column)
    is_serial = is_dense or re.search(r"(?i:(\b|_)id)$|I[Dd]$", name)
    if not is_serial or (column[:_FEWEST_ROWS] % 1).any():  # most columns are cleared quickly
        return False
    return len(pd.unique(column)) >= _DISTINCT_SHARE * len(column) and not (column % 1).any()
