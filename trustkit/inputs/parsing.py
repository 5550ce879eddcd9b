"""Turn a table's text cells into numbers, dates and booleans, without guessing.

Every column here is indexed by line number, so that an error can point into the file.
"""

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from trustkit.support.checks import InputError

TEXT = "string[pyarrow]"
NOT_AVAILABLE = ["", "na", "n/a", "#n/a", "n.a.", "<na>", "nan", "nat", "null"]
DAY_FIRST, MONTH_FIRST = "day first", "month first"  # what the app offers for a date's format

_PLACEHOLDERS = ["none", "-", "--", "–", "—", ".", "?"]  # among words, these may mean something
_VALUES_PER_WORD = 10  # distinct numbers, beside which one word is a gap and not a category
_GROUPING = " \u00a0\u202f'’"
_OTHER_MARK = {".": ",", ",": "."}
# Wider than what we parse, so that "$12" or "(7)" draws an error and does not become a category.
NUMBER_LIKE = rf"[-+−($€£ ]*[.,]?[0-9][0-9.,{_GROUPING}]*([eE][-+]?[0-9]+)?[-)%$€£ \xa0]*"
_MONTH, _DAY = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*\.?", "(st|nd|rd|th)?"
DATE_LIKE = (
    rf"([A-Za-z]{{3,9}}, )?([0-9]{{1,4}}{_DAY}[-/. ] ?([0-9]{{1,2}}|[A-Za-z]{{3,9}})"
    rf"|{_MONTH}[-/ ][0-9]{{1,2}}{_DAY}),?[-/. ] ?([0-9]{{1,2}}|[0-9]{{4}})(,?[ T][0-9].*)?"
)
# As numbers, these would lose a leading zero or their last digits.
_CODE = r"0[0-9]+|[0-9]{16,}"


class Parsed(NamedTuple):
    table: pd.DataFrame
    errors: dict[str, InputError]  # of the columns that stayed text because they are unclear
    decimal: str


def parse_columns(
    cells: pd.DataFrame,
    is_typed: pd.DataFrame,
    usual_decimal: str | None,
    decimal: str | None,
    date_format: str | None,
    text_columns: Collection[str],
) -> Parsed:
    """Type each column. `usual_decimal` is what the file format implies, if anything."""
    text_columns = [text_columns] if isinstance(text_columns, str) else text_columns
    if unknown := [name for name in text_columns if name not in cells]:
        raise ValueError(f"text_columns names {unknown}, but the columns are {list(cells)}.")
    present = {name: column[~is_missing(column)] for name, column in cells.items()}
    kinds = {name: _kind(present[name], date_format) for name in cells if name not in text_columns}
    written = [present[k][~is_typed[k]] for k, kind in kinds.items() if kind == "number"]
    decimal, doubted = (decimal, "") if decimal else _find_decimal(written, usual_decimal)

    # In text only an empty cell is missing: NA is also Namibia.
    columns = {name: column[column != ""].astype(str) for name, column in cells.items()}
    errors = {}
    for name, kind in kinds.items():
        column, typed = present[name], is_typed[name][present[name].index]
        try:
            if kind == "boolean":
                dtype = bool if len(column) == len(cells) else "boolean"
                columns[name] = (column.str.lower() == "true").astype(dtype)
            elif kind == "date":
                columns[name] = _as_dates(column, typed, date_format)
            elif kind == "number":
                columns[name] = _as_numbers(column, typed, decimal, doubted)
        except InputError as error:
            errors[name] = error
    return Parsed(pd.DataFrame(columns, index=cells.index), errors, decimal)


def is_missing(column: pd.Series) -> pd.Series:
    return column.str.lower().isin(NOT_AVAILABLE + _PLACEHOLDERS)


def matches(column: pd.Series, pattern: str) -> pd.Series:
    return column.str.fullmatch(f"(?:{pattern})").astype(bool)


def _kind(column: pd.Series, date_format: str | None) -> str:
    def mostly(pattern: str) -> bool:
        """Of the rows; or of the distinct values, where one word stands for "unknown"."""
        fits = matches(column, pattern)
        return (
            fits.mean() >= 0.5
            or column[fits].nunique() >= _VALUES_PER_WORD * column[~fits].nunique()
        )

    if column.empty:
        return "number"
    if mostly(DATE_LIKE) or _formatted(column, date_format).notna().all():
        return "date"
    if matches(column, "(?i:true|false)").all():
        return "boolean"
    is_code = matches(column, "[0-9]+").all() and matches(column, _CODE).any()
    return "number" if mostly(NUMBER_LIKE) and not is_code else "text"


def _is_number(column: pd.Series, decimal: str) -> pd.Series:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}([{_OTHER_MARK[decimal]}{_GROUPING}][0-9]{{3}})+"
    unsigned = rf"({whole})([{decimal}][0-9]*)?|[{decimal}][0-9]+"
    return matches(column, rf"[-+−]?(({unsigned})([eE][-+]?[0-9]+)?[ \xa0]?%?|[Ii]nf(inity)?)")


def _find_decimal(columns: list[pd.Series], usual: str | None) -> tuple[str, str]:
    """The file's decimal mark, and the marks that stay in doubt in a number such as 1.250."""
    values = pd.concat([pd.Series(dtype=TEXT), *columns])
    point, comma = _is_number(values, "."), _is_number(values, ",")
    counts = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
    shown = [mark for mark in counts if counts[mark]]
    decimal = usual if usual in shown else max(counts, key=counts.__getitem__)
    if shown == [decimal] and usual in (None, decimal):
        return decimal, ""
    return decimal, _OTHER_MARK[decimal] if usual else ".,"


def _as_numbers(column: pd.Series, is_typed: pd.Series, decimal: str, doubted: str) -> pd.Series:
    if doubted:
        is_unclear = matches(column, rf"[-+−]?[1-9][0-9]{{0,2}}[{doubted}][0-9]{{3}} ?%?")
        problem = "could have a decimal mark or a thousands mark"
        remedy = "Give decimal='.' or decimal=','."
        _refuse(column, is_unclear & ~is_typed, problem, remedy, "decimal")
    column = column.mask(is_typed, column.str.replace(".", decimal))
    remedy = f"Mend or empty those cells, or give text_columns={[column.name]}."
    problem = f"are not plain numbers with the decimal mark {decimal!r}"
    _refuse(column, ~_is_number(column, decimal), problem, remedy, "text_columns")

    plain = column.str.replace(f"[{_OTHER_MARK[decimal]}{_GROUPING}%]|^[+]", "", regex=True)
    plain = plain.str.replace("−", "-").str.replace(",", ".")
    if len(column) and matches(column, "[-+−]?[0-9]{1,15}").all():
        return plain.astype("int64[pyarrow]").astype("int64")
    numbers = plain.astype("float64[pyarrow]").astype(float)
    is_percent = column.str.endswith("%").astype(bool)
    are_fractions = is_percent.mean() < 0.5 and (numbers[~is_percent].abs() <= 1).all()
    if is_percent.any() and not are_fractions:
        problem = "lack the % sign that others have"
        _refuse(column, ~is_percent & (numbers != 0), problem, remedy, "text_columns")
    return numbers.mask(is_percent, numbers / 100)


def _formatted(column: pd.Series, date_format: str | None) -> pd.Series:
    if date_format in (None, DAY_FIRST, MONTH_FIRST):
        return pd.Series(pd.NaT, column.index)
    return pd.to_datetime(column, format=date_format, errors="coerce", utc=True)


def _as_dates(column: pd.Series, is_typed: pd.Series, date_format: str | None) -> pd.Series:
    dates = _formatted(column[~is_typed], date_format)
    if dates.notna().any():
        dates = pd.concat([dates, _formatted(column[is_typed], "ISO8601")]).sort_index()
    else:
        dates = _unformatted(column, date_format)
    remedy = f"Mend those cells, or give date_format= or text_columns={[column.name]}."
    _refuse(column, dates.isna(), "are not dates in one known format", remedy, "date_format")
    return dates.dt.tz_localize(None)


def _unformatted(column: pd.Series, order: str | None) -> pd.Series:
    """pandas reads each date by itself, and swaps day and month to fit. So settle those first."""
    others = column[~matches(column, "[0-9]{4}-(0[1-9]|1[0-2])-.*")]  # ISO needs no settling
    parts = others.str.extract(r"^(?:[A-Za-z]+, )?([0-9]+)[-/. ]+([0-9]+)[-/. ]").astype(float)
    first, second = (parts[j].reindex(column.index) for j in (0, 1))
    is_clear = matches(column, DATE_LIKE)
    if order not in (DAY_FIRST, MONTH_FIRST):
        is_clear &= matches(column, r"[^:]*[0-9]{4}.*")  # a year of two digits could be a day
        n_days_first, n_months_first = first.between(13, 31).sum(), (second > 12).sum()
        if n_days_first == n_months_first == 0:
            remedy = "Give date_format=, such as '%d/%m/%Y' or '%m/%d/%Y'."
            is_unclear = (first <= 12) & (first != second)
            _refuse(
                column, is_unclear, "could have the day or the month first", remedy, "date_format"
            )
        order = DAY_FIRST if n_days_first > n_months_first else MONTH_FIRST
    is_day_first = (first <= 31) & (order == DAY_FIRST)
    is_clear &= ~(second.where(is_day_first | (first > 31), first) > 12)
    readings = [
        pd.to_datetime(part, format="mixed", dayfirst=bool(day_first), errors="coerce", utc=True)
        for day_first, part in column.where(is_clear).groupby(is_day_first)
    ]
    return pd.concat(readings).sort_index()


def _refuse(column: pd.Series, is_bad: pd.Series, problem: str, remedy: str, option: str) -> None:
    if len(bad := column[is_bad]):
        raise InputError(
            f"In column {column.name!r}, {len(bad)} of {len(column)} values {problem} "
            f"(first on line {bad.index[0]}: {bad.iloc[0][:60]!r}).",
            remedy,
            argument=option,
        )
