"""Turn a table's text cells into numbers, dates and booleans, without guessing.

Every column here is indexed by line number, so that an error can point into the file.
"""

import warnings
from collections.abc import Collection

import pandas as pd
from pandas.tseries.api import guess_datetime_format

TEXT = "string[pyarrow]"

_MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null"]
_GROUPING = " \u00a0\u202f'’"
_OTHER_MARK = {".": ",", ",": "."}
# Wider than what we parse, so that "$12" or "(7)" draws an error and does not become a category.
_NUMBER_LIKE = rf"[-+−($€£ ]*[.,]?[0-9][0-9.,{_GROUPING}]*([eE][-+]?[0-9]+)?[-)%$€£ \xa0]*"
DATE_LIKE = r"[0-9]{1,4}[-/. ]([0-9]{1,2}|[A-Za-z]{3,9})[-/. ]([0-9]{1,2}|[0-9]{4})([ T][0-9].*)?"
# As numbers, these would lose a leading zero or their last digits.
_CODE = r"0[0-9]+|[0-9]{16,}"


def parse_columns(
    cells: pd.DataFrame,
    decimal: str | None,
    usual_decimal: str | None,
    date_format: str | None,
    text_columns: Collection[str],
) -> pd.DataFrame:
    """Type each column. `usual_decimal` is what the file format implies, if anything."""
    text_columns = [text_columns] if isinstance(text_columns, str) else text_columns
    if unknown := [name for name in text_columns if name not in cells]:
        raise ValueError(f"text_columns names {unknown}, but the columns are {list(cells)}.")
    columns, numeric = {}, {}
    for name, column in cells.items():
        present = column[~column.isin(_MISSING)]
        if name in text_columns or _are_codes(present):
            columns[name] = _as_text(column)
        elif present.empty:
            columns[name] = present.astype(float)
        elif present.str.fullmatch("true|false", case=False).all():
            dtype = bool if len(present) == len(column) else "boolean"
            columns[name] = (present.str.lower() == "true").astype(dtype)
        elif _mostly(present, DATE_LIKE):
            columns[name] = _as_dates(present, date_format)
        elif looks_like_numbers(present):
            numeric[name] = present.str.replace("−", "-")
        else:
            columns[name] = _as_text(column)
    decimal = decimal or _find_decimal(list(numeric.values()), usual_decimal)
    columns |= {name: _as_numbers(column, decimal) for name, column in numeric.items()}
    return pd.DataFrame(columns, index=cells.index, columns=cells.columns)


def looks_like_numbers(column: pd.Series) -> bool:
    return _mostly(column[~column.isin(_MISSING)], _NUMBER_LIKE)


def _matches(column: pd.Series, pattern: str) -> pd.Series:
    return column.str.fullmatch(f"(?:{pattern})").astype(bool)


def _mostly(column: pd.Series, pattern: str) -> bool:
    return bool(_matches(column, pattern).mean() >= 0.5)


def _are_codes(column: pd.Series) -> bool:
    return bool(_matches(column, "[0-9]+").all() and _matches(column, _CODE).any())


def _as_text(column: pd.Series) -> pd.Series:
    """Only an empty cell is missing here: NA is also Namibia."""
    return column[column != ""].astype(str)


def _is_number(column: pd.Series, decimal: str) -> pd.Series:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}([{_OTHER_MARK[decimal]}{_GROUPING}][0-9]{{3}})+"
    unsigned = rf"({whole})([{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return _matches(column, rf"[-+]?(({unsigned})([eE][-+]?[0-9]+)?[ \xa0]?%?|[Ii]nf(inity)?)")


def _find_decimal(columns: list[pd.Series], usual: str | None) -> str:
    """The mark under which more of the file's numbers make sense."""
    fits = {mark: sum(_is_number(column, mark).sum() for column in columns) for mark in ".,"}
    if fits["."] != fits[","]:
        return max(fits, key=fits.__getitem__)
    for column in columns:
        unclear = column.str.contains("[.,]") & _is_number(column, ".") & _is_number(column, ",")
        if usual is not None:
            unclear &= ~column.str.contains(usual, regex=False)
        problem = "could have a decimal mark or a thousands mark"
        _refuse(column, unclear, problem, "Give decimal='.' or decimal=','")
    return "."


def _as_numbers(column: pd.Series, decimal: str) -> pd.Series:
    problem = f"are not plain numbers with the decimal mark {decimal!r}"
    remedy = f"Mend or empty those cells, or give text_columns={[column.name]}"
    _refuse(column, ~_is_number(column, decimal), problem, remedy)
    plain = column.str.replace(f"[{_OTHER_MARK[decimal]}{_GROUPING}%]", "", regex=True)
    if _matches(column, "[-+]?[0-9]{1,15}").all():
        return plain.str.lstrip("+").astype("int64[pyarrow]").astype("int64")
    numbers = plain.str.replace(",", ".").astype("float64[pyarrow]").astype(float)
    return numbers.mask(column.str.endswith("%"), numbers / 100)


def _as_dates(column: pd.Series, date_format: str | None) -> pd.Series:
    first = column[_matches(column, DATE_LIKE)].iloc[0]
    if first[:4].isdigit():
        formats = ["ISO8601"]
    elif date_format is not None:
        formats = [date_format]
    else:
        with warnings.catch_warnings(
            action="ignore", category=UserWarning
        ):  # about the other order
            guesses = {guess_datetime_format(first, dayfirst=order) for order in (True, False)}
        formats = sorted(guesses - {None}) or ["ISO8601"]

    readings = [pd.to_datetime(column, format=f, errors="coerce", utc=True) for f in formats]
    best, *others = sorted(readings, key=lambda dates: dates.isna().sum())
    remedy = f"Mend those cells, or give date_format= or text_columns={[column.name]}"
    _refuse(column, best.isna(), "are not dates in one known format", remedy)
    for other in others:
        if other.notna().all():
            remedy = "Give " + " or ".join(f"date_format={f!r}" for f in formats)
            _refuse(column, best != other, "could have the day or the month first", remedy)
    return best.dt.tz_localize(None)


def _refuse(column: pd.Series, is_bad: pd.Series, problem: str, remedy: str) -> None:
    if len(bad := column[is_bad]):
        raise ValueError(
            f"In column {column.name!r}, {len(bad)} of {len(column)} values {problem} "
            f"(first on line {bad.index[0]}: {bad.iloc[0][:60]!r}). {remedy}."
        )
