"""One column of the user's table: what it holds, and its values as floats."""

import re
from itertools import permutations
from typing import Literal

import numpy as np
import pandas as pd

from trustkit.inputs.arrays import (
    as_floats,
    as_text,
)
from trustkit.rows.notation import Notation
from trustkit.support.checks import (
    MAX_CATEGORIES,
    require_within,
)

Kind = Literal["number", "date", "category"]
UNSEEN = -1  # the code of a category that the first table lacked
_DAY = pd.Timedelta(days=1)


def kind_of(column: pd.Series) -> Kind:
    """Durations count as numbers. Text, booleans and mixed values count as categories."""
    found = pd.api.types.infer_dtype(column, skipna=True)
    if found in ("datetime64", "datetime", "date", "period"):
        return "date"
    is_number = re.match("integer|floating|decimal|mixed-integer-float|timedelta|complex", found)
    return "number" if is_number else "category"


def categories_of(column: pd.Series, name: str) -> tuple[str, ...]:
    """The categories that occur, as text, in their own order or else sorted."""
    values = pd.Categorical(column).remove_unused_categories().categories
    remedy = "If it is an identifier, leave it out; otherwise group its rare categories."
    require_within(len(values), MAX_CATEGORIES, f"categories in column {name!r}", remedy)
    return tuple(dict.fromkeys(as_text(value) for value in values))


def category_codes(column: pd.Series, categories: tuple[str, ...]) -> np.ndarray:
    """Each value's place among `categories`: `UNSEEN` if it has none, and NaN if it is missing."""
    position, distinct = pd.factorize(column)
    code_of = {category: code for code, category in enumerate(categories)}
    for spellings in (("True", "1"), ("False", "0")):  # as a file or a database gives them back
        for known, other in permutations(spellings):
            if known in code_of:
                code_of.setdefault(other, code_of[known])
    codes = [code_of.get(as_text(value), UNSEEN) for value in distinct]
    return np.array([*codes, np.nan])[position]  # factorize puts missing values at -1


def notation_of(column: pd.Series) -> Notation | None:
    """How to hold a column of dates, durations or huge integers. Plain numbers need nothing."""
    if kind_of(column) == "date":
        return Notation.learn(column, "date")
    if _is_duration(column):
        return Notation.learn(column, "duration")
    return Notation.learn(column, "integer") if _is_whole(column) else None


def _is_whole(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column, skipna=True) == "integer"


def _is_duration(column: pd.Series) -> bool:
    return pd.api.types.infer_dtype(column, skipna=True).startswith("timedelta")


def as_numbers(column: pd.Series, notation: Notation | None, label: str) -> np.ndarray:
    """A column that is no category as floats. It must suit the first table's `notation`."""
    if notation is None:
        return as_floats(column / _DAY if column.dtype.kind == "m" else column, label)
    if column.isna().all():
        return np.full(len(column), np.nan)
    if notation.kind == "date" and kind_of(column) != "date":
        raise ValueError(f"{label} must hold dates, but holds {column.dtype}. Use pd.to_datetime.")
    if notation.kind == "duration" and not _is_duration(column):
        raise ValueError(
            f"{label} must hold durations, but holds {column.dtype}. Use pd.to_timedelta."
        )
    if notation.kind == "integer" and not _is_whole(column):
        return as_floats(column, label) - notation.shift
    return notation.encode(column)
