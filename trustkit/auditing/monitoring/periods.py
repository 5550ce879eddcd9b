"""Times into periods, and periods into batches. No boundary depends on a later row."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from trustkit.rows.times import Times

_FEWEST_BATCH_ROWS = 10  # the mean of fewer says next to nothing of the noise that rows share
# A batch spans at least one in so many of the periods before it. The number of batches then grows
# as the logarithm of the number of periods, and an alarm is late by 0.1% of the record at most.
_PERIODS_PER_SPAN = 1000
_CALENDAR_UNITS = {"week": "W", "month": "M", "quarter": "Q", "year": "Y"}
_CLOCK_UNITS = {"minute": "min", "hour": "h"}
_UNITS = [*_CLOCK_UNITS, "day", *_CALENDAR_UNITS]


def period_numbers(times: Times, length: Any) -> np.ndarray:
    """Each row's period, from 0 for the earliest. Without a `length`, each time is one period.

    >>> period_numbers(Times.read(["2024-03-31", "2024-05-01", "2024-03-02"]), "month")
    array([0, 1, 0])
    """
    if length is None:
        return times.steps
    starts = _calendar_starts(times, length) if times.is_date else _multiples(times, length)
    return pd.factorize(starts, sort=True)[0]


def _calendar_starts(times: Times, unit: Any) -> np.ndarray:
    """When each row's period began, by the calendar of its own zone. Weeks begin on Monday."""
    if not isinstance(unit, str) or unit not in _UNITS:
        raise ValueError(f"period must be one of {_UNITS}, as time holds dates, but is {unit!r}.")
    moments = clock = pd.DatetimeIndex(times.values)
    if times.zone:
        clock = moments.tz_localize("UTC").tz_convert(times.zone).tz_localize(None)
    if unit in _CLOCK_UNITS:  # in UTC, since clocks show one hour twice when summer time ends
        return (moments - (clock - clock.floor(_CLOCK_UNITS[unit]))).to_numpy()
    return clock.to_period(_CALENDAR_UNITS.get(unit, "D")).to_timestamp().to_numpy()


def _multiples(times: Times, length: Any) -> np.ndarray:
    if isinstance(length, bool) or not isinstance(length, Real) or not 0 < float(length) < np.inf:
        raise ValueError(
            f"period must be a positive number, as time holds numbers, but is {length!r}. "
            "For periods of the calendar, convert time with pd.to_datetime."
        )
    return np.floor_divide(times.values, np.asarray(length))


def batch_edges(period_edges: np.ndarray) -> np.ndarray:
    """The period at which each batch begins, and then the one after the last whole batch.

    `period_edges` holds the number of rows before each period, and then that of all rows. A batch
    is one period, unless periods are very small or very many.

    >>> batch_edges(np.array([0, 50, 54, 58, 62, 63]))
    array([0, 1, 4])
    """
    edges = [0]
    while True:
        start = edges[-1]
        has_rows = int(np.searchsorted(period_edges, period_edges[start] + _FEWEST_BATCH_ROWS))
        end = max(has_rows, start + start // _PERIODS_PER_SPAN)
        if end >= len(period_edges):
            return np.array(edges)
        edges.append(end)
