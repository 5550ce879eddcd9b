"""The argument `time`: when each row's outcome happened, as a date or a number."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.inputs.arrays import as_floats, as_table
from trustkit.rows.notation import zone_of
from trustkit.rows.series import kind_of
from trustkit.support.checks import require
from trustkit.support.computing import stream

_DAY = pd.Timedelta(days=1)
_DATES_REMEDY = "Convert the column with pd.to_datetime, and give its format."


@dataclass(frozen=True)
class Times:
    """A time for each row, in any order. Rows may share one.

    `values` holds integers, floats or datetime64[ns]. Dates that came with a `zone` are in UTC.

    >>> times = Times.read(["2024-03-05", "2024-03-01", "2024-03-05"])
    >>> times.is_date, times.steps
    (True, array([1, 0, 1]))
    """

    values: np.ndarray
    zone: str = ""
    name: str = "time"  # of the user's column, for sentences and axes

    @classmethod
    def read(cls, time: Any, n_rows: int = 1) -> "Times":
        """From numbers, dates, ISO 8601 text, or durations, which count in days.

        A single time stands for all `n_rows`.
        """
        if _is_one_time(time):
            return cls.read([time])[np.zeros(n_rows, dtype=int)]
        table = as_table(time, "time")
        if table.shape[1] != 1:
            raise ValueError(
                f"time must have shape (n,), one date or number per row, but has {table.shape}."
            )
        column = table.iloc[:, 0]
        name = column.name if isinstance(column.name, str) and column.name else "time"
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.astype(object).infer_objects()
        if column.dtype.kind == "m":
            column = column / _DAY
        if kind_of(column) == "category":
            column = _dates_from_text(column)
        if kind_of(column) == "date":
            return cls(_in_utc(column), zone_of(column.dropna()), name)
        if column.dtype.kind in "iu" and not column.hasnans:  # a float would round nanoseconds
            return cls(column.to_numpy(np.int64, copy=True), name=name)
        return cls(as_floats(column, "time"), name=name)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "Times":
        return replace(self, values=self.values[rows])

    @property
    def is_date(self) -> bool:
        return self.values.dtype.kind == "M"

    @cached_property
    def steps(self) -> np.ndarray:
        """Each row's place among the distinct times, from 0 for the earliest."""
        return pd.factorize(self.values, sort=True)[0]

    def to_labels(self) -> dict[str, Any]:
        """The variables that say how a result's times are to be written."""
        return {"time_name": self.name, "time_zone": self.zone}

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, variable: str = "sample_time") -> "Times":
        """The times that a result holds in `variable`, such as "sample_time" or "period"."""
        values = dataset[variable].values
        if values.dtype.kind == "M":
            values = values.astype("datetime64[ns]")
        return cls(values, dataset["time_zone"].item(), dataset["time_name"].item())


def earliest_first(times: np.ndarray) -> np.ndarray:
    """Row numbers in order of time. Ties are shuffled, as a table may be sorted by anything."""
    shuffled = stream(0, len(times)).permutation(len(times))
    return shuffled[np.argsort(times[shuffled], kind="stable")]


def _is_one_time(time: Any) -> bool:
    """Text that is no date is more likely a column's name, for which `as_table` has an error."""
    if isinstance(time, str):
        return bool(pd.notna(pd.to_datetime(time, format="ISO8601", errors="coerce")))
    return pd.api.types.is_scalar(time)


def _dates_from_text(column: pd.Series) -> pd.Series:
    """Only ISO 8601 is read, since other forms leave the order of day and month open."""
    text = column.astype("string").str.strip()
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True)
    is_read = (dates.notna() | column.isna()).to_numpy()
    rule = 'be numbers, dates, or text such as "2024-03-28"'
    require(is_read, "time", rule, column.to_numpy(object), _DATES_REMEDY)
    has_offset = text.str.contains(r":\d\d.*[-+Z]", na=False).any()
    return dates if has_offset else dates.dt.tz_localize(None)


def _in_utc(column: pd.Series) -> np.ndarray:
    """A column of dates as datetime64[ns]. A date without a zone keeps its clock time."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    dates = pd.Series(pd.DatetimeIndex(pd.to_datetime(column, utc=True)).tz_localize(None))
    is_in_range = dates.isna() | dates.dt.year.between(1678, 2261)
    remedy = "If it stands for an unknown date, replace it by NaT."
    rule = "be in the years 1678 to 2261"
    require(is_in_range.to_numpy(), "time", rule, dates.to_numpy(str), remedy)
    return dates.to_numpy("datetime64[ns]", copy=True)
