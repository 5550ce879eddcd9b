"""Read dates and times, with one order of day and month for the whole column."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from trustkit.inputs.columns import Column, as_text_series, cast, joined_bytes

# The app offers these two in place of a `date_format`.
DAY_FIRST = "day first"
MONTH_FIRST = "month first"

_GAP = "[-/. ] ?"
_ORDINAL = "(st|nd|rd|th)?"
_WEEKDAY = "([A-Za-z]{3,9}, )?"
_MONTH_NAME = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*\.?"
_NUMBER_FIRST = f"[0-9]{{1,4}}{_ORDINAL}{_GAP}([0-9]{{1,2}}|[A-Za-z]{{3,9}})"  # 28.03, 2024-Mar
_NAME_FIRST = f"{_MONTH_NAME}[-/ ][0-9]{{1,2}}{_ORDINAL}"  # March 28th
_LAST_PART = "([0-9]{1,2}|[0-9]{4})"
_TIME = "(,?[ T][0-9].*)?"
_DAY = f"{_WEEKDAY}({_NUMBER_FIRST}|{_NAME_FIRST}),?{_GAP}{_LAST_PART}"
DATE_LIKE = _DAY + _TIME

_HAS_FULL_YEAR = "[^:]*[0-9]{4}.*"
_LEADING_NUMBERS = r"^(?:[A-Za-z]+, )?(?P<first>[0-9]+)[-/. ]+(?P<second>[0-9]+)[-/. ]"
_CLOCK_FORMATS = ("%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p")


def fits_format(column: Column, date_format: str | None) -> bool:
    """Whether the user gave a format that reads every cell."""
    if date_format is None or date_format in (DAY_FIRST, MONTH_FIRST):
        return False
    if _with_format(column.text.iloc[:1], date_format).isna().any():  # spares most columns the rest
        return False
    return bool(column.convert(partial(_with_format, date_format=date_format)).notna().all())


def as_dates(column: Column, date_format: str | None, plain: np.ndarray | None) -> pd.Series:
    """Times without a zone; in UTC if they came with an offset. `plain` is from `iso_dates`."""
    dates = None
    if date_format is not None and date_format not in (DAY_FIRST, MONTH_FIRST):
        dates = _by_format(column, date_format)
    if dates is None and plain is not None:
        return pd.Series(plain, column.text.index)
    if dates is None:
        dates = _by_order(column, date_format)
    remedy = f"Mend those cells, or give date_format= or text_columns={[column.name]}."
    problem = "are not dates in one known format"
    column.refuse(dates.isna().to_numpy(), problem, remedy, "date_format")
    return dates.dt.tz_localize(None)


def _with_format(text: pd.Series, date_format: str) -> pd.Series:
    return pd.to_datetime(text, format=date_format, errors="coerce", utc=True, cache=False)


def _by_format(column: Column, date_format: str) -> pd.Series | None:
    """The dates, or None if the format fits no cell and so was meant for another column."""
    written = column[~column.is_typed].convert(partial(_with_format, date_format=date_format))
    if written.isna().all():
        return None
    typed = _with_format(column.text[column.is_typed], "ISO8601")
    return pd.concat([written, typed]).sort_index()


def iso_dates(column: Column) -> np.ndarray | None:
    """The dates, if all are in ISO 8601, and all or none have an offset. Arrow parses these."""
    first = pd.to_datetime(column.text.iloc[:1], format="ISO8601", errors="coerce")
    if first.isna().any():
        return None
    zone = None if first.dt.tz is None else "UTC"
    dates = cast(pa.array(column.text), pa.timestamp(first.dt.unit, zone))
    return None if dates is None else np.asarray(dates)


def _by_order(column: Column, order: str | None) -> pd.Series:
    """The dates, with NaT for those that do not follow the column's order of day and month.

    pandas would read each date by itself and swap day and month to fit, so the order comes first.
    """
    days, time_of_day = _split_off_time(column)
    numbers = days.convert(_leading_numbers)
    first = numbers["first"].to_numpy()
    second = numbers["second"].to_numpy()

    is_clear = days.matches(DATE_LIKE)
    if order not in (DAY_FIRST, MONTH_FIRST):
        is_clear &= days.matches(_HAS_FULL_YEAR)  # a year of two digits could be a day
        order = _shown_order(column, first, second)
    is_year_first = first > 31
    is_day_first = (first <= 31) & (order == DAY_FIRST)
    month = np.where(is_day_first | is_year_first, second, first)
    is_clear &= ~(month > 12)  # a month that is named has no number, and passes

    parts = []
    for day_first in (False, True):
        part = days[is_clear & (is_day_first == day_first)]
        if len(part):
            parts.append(part.convert(partial(_in_any_format, day_first=day_first)))
    if not parts:
        return pd.Series(pd.NaT, column.text.index)
    return pd.concat(parts).reindex(column.text.index) + time_of_day


def _split_off_time(column: Column) -> tuple[Column, Any]:
    """The days, which repeat far more than the whole cells, and the time since each midnight.

    Unless all cells end in a time of one common form, they stay whole, and the time is zero.
    """
    text = pa.array(column.text)
    for clock_format in _CLOCK_FORMATS:
        if _day_and_time(text[:1], clock_format) is None:
            continue
        if split := _day_and_time(text, clock_format):
            day, time_of_day = split
            days = Column(column.name, as_text_series(day, column.text.index), column.is_typed)
            if days.all_match(_DAY):
                return days, time_of_day
    return column, np.timedelta64(0, "s")


def _day_and_time(text: Any, clock_format: str) -> tuple[Any, np.ndarray] | None:
    """Arrow's strings without their last words, and those as times; None if one is no time."""
    n_words = len(clock_format.split())
    words = pc.split_pattern(text, " ", max_splits=n_words, reverse=True)
    clock = pc.binary_join(pc.list_slice(words, 1), pa.scalar(" ", text.type))
    times = pc.strptime(clock, clock_format, "s", error_is_null=True)
    has_leap_second = b":6" in joined_bytes(clock)  # which `strptime` lets through
    if times.null_count or has_leap_second:
        return None
    moments = np.asarray(times)
    return pc.list_element(words, 0), moments - moments.astype("datetime64[D]")


def _leading_numbers(text: pd.Series) -> pd.DataFrame:
    """The `first` and `second` number of each date, or NaN if it does not start with two."""
    found = pc.extract_regex(pa.array(text), _LEADING_NUMBERS)
    names = ("first", "second")
    return pd.DataFrame({name: pc.struct_field(found, name).cast(pa.float64()) for name in names})


def _shown_order(column: Column, first: np.ndarray, second: np.ndarray) -> str:
    """The order that more dates show, by a day above 12."""
    n_day_first = ((first > 12) & (first <= 31)).sum()
    n_month_first = (second > 12).sum()
    if n_day_first == n_month_first == 0:
        is_unclear = (first <= 12) & (first != second)
        remedy = "Give date_format=, such as '%d/%m/%Y' or '%m/%d/%Y'."
        column.refuse(is_unclear, "could have the day or the month first", remedy, "date_format")
    return DAY_FIRST if n_day_first > n_month_first else MONTH_FIRST


def _in_any_format(text: pd.Series, day_first: bool) -> pd.Series:
    """Days by the first one's format if that fits all; or else one by one, which is far slower."""
    with warnings.catch_warnings(action="ignore"):  # that a named month overrules `dayfirst`
        date_format = guess_datetime_format(text.iloc[0], dayfirst=day_first)
    if date_format is not None and "%S" not in date_format:  # %S accepts a second of 61
        dates = _with_format(text, date_format)
        if dates.notna().all():
            return dates
    return pd.to_datetime(text, format="mixed", dayfirst=day_first, errors="coerce", utc=True)
