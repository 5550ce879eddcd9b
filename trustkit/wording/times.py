"""Dates and other times, as a person would write them."""

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.rows.times import Times

_LONGEST_WITH_CLOCK = pd.Timedelta(days=14)  # over a longer range, the time of day is clutter


def written_times(times: Times) -> list[str]:
    """Each time in its own zone, as finely as the range of all of them calls for.

    A number follows its column's name, as in "week 12".

    >>> written_times(Times.read(["2024-03-03 08:00", "2024-04-01 09:30"]))
    ['3 March 2024', '1 April 2024']
    >>> written_times(Times.read(["2024-03-03 08:00", "2024-03-03 09:30"]))
    ['3 March 2024 08:00', '3 March 2024 09:30']
    >>> written_times(Times.read({"week": [12, 13.5]}))
    ['week 12', 'week 13.5']
    """
    if not times.is_date:
        return [f"{times.name} {_written_number(value)}" for value in times.values]
    dates = pd.DatetimeIndex(times.values)
    if times.zone:
        dates = dates.tz_localize("UTC").tz_convert(times.zone)
    days = [f"{date.day} {date.month_name()} {date.year}" for date in dates]
    is_short = dates.max() - dates.min() <= _LONGEST_WITH_CLOCK
    if not is_short or not (dates.hour.any() or dates.minute.any() or dates.second.any()):
        return days
    clock = "%H:%M:%S" if dates.second.any() else "%H:%M"
    return [f"{day} {date:{clock}}" for day, date in zip(days, dates, strict=True)]


def written_time(result: xr.Dataset, time: np.generic) -> str:
    """One time of a result over `period`, as finely as the range of its periods calls for."""
    starts = Times.from_dataset(result, "period")
    values = np.array([time, starts.values[0], result["period_end"].values[-1]])
    return written_times(Times(values, starts.zone, starts.name))[0]


def written_period(result: xr.Dataset, period: int) -> str:
    """Such as "from 3 March 2024 to 9 March 2024", or "at week 12" if that is its only time."""
    start = written_time(result, result["period"].values[period])
    end = written_time(result, result["period_end"].values[period])
    if start != end:
        return f"from {start} to {end}"
    return f"on {start}" if result["period"].dtype.kind == "M" else f"at {start}"


def _written_number(value: np.generic) -> str:
    if isinstance(value, np.integer):
        return str(value)
    return np.format_float_positional(float(value), precision=10, fractional=False, trim="-")
