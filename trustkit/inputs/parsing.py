"""Turn a table's text cells into numbers, dates and booleans, without guessing."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
import pandas as pd

from trustkit.inputs.columns import Column, is_missing
from trustkit.inputs.dates import DATE_LIKE, as_dates, fits_format, iso_dates
from trustkit.inputs.layout import BOOLEAN, VALUE_LIKE, Cells
from trustkit.inputs.numbers import (
    NUMBER_LIKE,
    DecimalMark,
    as_numbers,
    find_decimal,
    is_code,
    plain_floats,
)
from trustkit.support.checks import InputError


@dataclass(frozen=True)
class Parsed:
    """A typed table, indexed by line number. A column that is unclear stays text, with an error."""

    table: pd.DataFrame
    errors: dict[str, InputError]
    decimal: str


class _Type(Enum):
    NUMBER = auto()
    DATE = auto()
    BOOLEAN = auto()
    TEXT = auto()


@dataclass(frozen=True)
class _Guess:
    """The type that a column was meant to have, though some cells may not fit it."""

    type: _Type
    plain: np.ndarray | None = None  # the values, if Arrow could parse the cells as they stand


def parse_columns(
    cells: Cells, decimal: str | None, date_format: str | None, text_columns: Collection[str]
) -> Parsed:
    """Give each column its type. The options are those of `read_table`."""
    names = list(cells.text.columns)
    text_columns = [text_columns] if isinstance(text_columns, str) else text_columns
    if unknown := [name for name in text_columns if name not in names]:
        raise ValueError(f"text_columns names {unknown}, but the columns are {names}.")
    columns = {name: _present(cells, name) for name in names if name not in text_columns}
    guesses = {name: _guess(column, date_format) for name, column in columns.items()}
    if decimal is None:
        numeric = [columns[name] for name in columns if guesses[name].type is _Type.NUMBER]
        mark = find_decimal(numeric, cells.usual_decimal)
    else:
        mark = DecimalMark(decimal)

    typed = {}
    errors = {}
    for name, column in columns.items():
        guess = guesses[name]
        try:
            if guess.type is _Type.NUMBER:
                typed[name] = as_numbers(column, mark, guess.plain)
            elif guess.type is _Type.DATE:
                typed[name] = as_dates(column, date_format, guess.plain)
            elif guess.type is _Type.BOOLEAN:
                typed[name] = _as_booleans(column, has_gaps=len(column) < len(cells.text))
        except InputError as error:
            errors[name] = error
    table = {name: typed[name] if name in typed else _as_text(cells.text[name]) for name in names}
    return Parsed(pd.DataFrame(table, index=cells.text.index), errors, mark.mark)


def _present(cells: Cells, name: str) -> Column:
    column = Column(name, cells.text[name], cells.is_typed[name].to_numpy())
    return column[~is_missing(column.text)]


def _guess(column: Column, date_format: str | None) -> _Guess:
    if len(column) == 0:
        return _Guess(_Type.NUMBER)
    if fits_format(column, date_format):
        return _Guess(_Type.DATE)
    if is_code(column):
        return _Guess(_Type.TEXT)
    if (floats := plain_floats(column)) is not None:
        return _Guess(_Type.NUMBER, floats)
    if (dates := iso_dates(column)) is not None:
        return _Guess(_Type.DATE, dates)
    if not column.matches(VALUE_LIKE).any():  # one pass settles most text
        return _Guess(_Type.TEXT)
    if column.mostly_matches(DATE_LIKE):
        return _Guess(_Type.DATE)
    if column.all_match(BOOLEAN):
        return _Guess(_Type.BOOLEAN)
    if column.mostly_matches(NUMBER_LIKE):
        return _Guess(_Type.NUMBER)
    return _Guess(_Type.TEXT)


def _as_booleans(column: Column, has_gaps: bool) -> pd.Series:
    is_true = column.matches("(?i:true)")
    return pd.Series(is_true, column.text.index, dtype="boolean" if has_gaps else bool)


def _as_text(text: pd.Series) -> pd.Series:
    """In text only an empty cell is missing, since NA is also Namibia."""
    is_filled = text != ""
    return (text if is_filled.all() else text[is_filled]).astype(str)
