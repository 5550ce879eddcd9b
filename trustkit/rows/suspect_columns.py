"""Columns that are valid, but probably not what the user meant. Each is a guess, so it warns."""

import re

import numpy as np
import pandas as pd

from trustkit.inputs.arrays import as_text
from trustkit.inputs.dates import DATE_LIKE
from trustkit.rows.features import Features
from trustkit.support.checks import Mistake, warn

_FEWEST_ROWS = 50  # with fewer, a column may look like anything by chance
_MOST_DATES_AS_CATEGORIES = 30  # a month of days may well be meant as categories
DISTINCT_SHARE = 0.95  # of an identifier's values; a few rows may be repeated
SPARSEST_SERIAL = 10  # a sample of a numbered table holds at least one number in so many


def warn_of_odd_columns(features: Features, y: np.ndarray) -> None:
    """Warn of a column that holds the outcome, dates as text, or an identifier."""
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
                mistake=Mistake.OUTCOME_AMONG_FEATURES,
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


def _is_outcome(column: np.ndarray, y: np.ndarray, *, is_category: bool) -> bool:
    """Whether the column gives away an outcome that varies."""
    first = slice(_FEWEST_ROWS)  # a look at these rows clears most columns quickly
    return any(
        _gives_away(column[first], outcome[first], is_category=is_category)
        and np.ptp(outcome) > 0
        and _gives_away(column, outcome, is_category=is_category)
        for outcome in y.reshape(len(y), -1).T
    )


def _gives_away(column: np.ndarray, outcome: np.ndarray, *, is_category: bool) -> bool:
    """Whether the column equals the outcome, or names its classes one for one."""
    if np.array_equal(column, outcome):
        return True
    n_values = len(np.unique(column))
    if not is_category and n_values != 2:
        return False
    n_classes = len(np.unique(outcome))
    n_pairs = len(np.unique(column + 1j * outcome))
    return n_pairs == n_values == n_classes and n_classes < len(column) / 2


def _are_dates(categories: tuple[str, ...]) -> bool:
    is_many = len(categories) > _MOST_DATES_AS_CATEGORIES
    return is_many and all(re.fullmatch(DATE_LIKE, category) for category in categories)


def is_named_as_identifier(name: str) -> bool:
    """Whether the last word is "id", as in "patient_id" and "PatientID", but not in "COVID"."""
    return bool(re.search(r"(?i:(\b|_)id)$|[a-z0-9]I[Dd]$", name))


def _is_identifier(column: np.ndarray, name: str) -> bool:
    """Whether nearly all values are distinct whole numbers, and dense or named like an ID."""
    is_dense = np.ptp(column) < SPARSEST_SERIAL * len(column)
    is_serial = is_dense or is_named_as_identifier(name)
    if not is_serial or (column[:_FEWEST_ROWS] % 1).any():  # most columns are cleared quickly
        return False
    return len(pd.unique(column)) >= DISTINCT_SHARE * len(column) and not (column % 1).any()
