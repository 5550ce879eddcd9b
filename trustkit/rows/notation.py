"""Dates, durations and huge integers: held as floats, and written as a user would type them.

Each such value is a whole *count*: of nanoseconds for times, and of ones for integers. A float
keeps only 15 digits, so a count is first taken from an origin and rounded down to a step. For any
multiple c of that step, count >= c then holds exactly when the same is true of their floats.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from decimal import Context
from fractions import Fraction
from typing import Any, Literal

import numpy as np
import pandas as pd

DIGITS = 15  # that a float keeps when it is printed and read again
DAY = 86_400 * 10**9  # nanoseconds, as are the other lengths of time
_SECOND = 10**9
_TIME_UNITS = {  # the longest first: as pandas reads it after a number, its name, and its length
    " days": ("days", DAY),
    "h": ("hours", 3600 * _SECOND),
    "min": ("minutes", 60 * _SECOND),
    "s": ("seconds", _SECOND),
    "ms": ("milliseconds", 10**6),
    "us": ("microseconds", 10**3),
    "ns": ("nanoseconds", 1),
}
_CLOCK_STEPS = [seconds * _SECOND for seconds in (43_200, 3600, 1800, 600, 300, 60, 30, 10, 5)]
_NARROW = 10**8  # values whose range is this many times less than their size need an origin
_MOST_DAYS_WITH_TIMES = 3  # in a longer range, the time of day is clutter

Counted = Literal["date", "duration", "integer"]


@dataclass(frozen=True)
class Notation:
    """How one column's counts become floats: times as days, and all of them since `origin`."""

    kind: Counted
    zone: str = ""  # of dates that came with one
    origin: int = 0
    step: int = 1
    span: int = 0  # from the least count to the greatest

    @classmethod
    def learn(cls, column: pd.Series, kind: Counted) -> "Notation | None":
        """None for integers that are as good as plain numbers."""
        known = column.dropna()
        counts, size = _counts(known, kind)
        low, high = (int(counts.min()) * size, int(counts.max()) * size) if len(known) else (0, 0)
        largest = max(abs(low), abs(high))
        span = high - low
        origin = 0
        if 0 < span * _NARROW < largest:
            origin = low - low % 10 ** len(str(span))
        elif kind == "integer" and largest < 10**DIGITS:
            return None
        n_digits = len(str(max(abs(low - origin), abs(high - origin))))
        zone = zone_of(known) if kind == "date" else ""
        return cls(kind, zone, origin, 10 ** max(n_digits - DIGITS, 0), span)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "Notation":
        return cls(**json.loads(text))

    # Between counts and floats.

    @property
    def _per_float(self) -> int:
        return 1 if self.kind == "integer" else DAY

    @property
    def shift(self) -> float:
        """What the origin takes from each float."""
        return self.origin / self._per_float

    def encode(self, column: pd.Series) -> np.ndarray:
        """The column's values as floats, with NaN for the missing ones."""
        values = np.full(len(column), np.nan)
        is_known = column.notna().to_numpy()
        counts, size = _counts(column[is_known], self.kind)
        if self.origin:  # in Python's integers, which do not overflow
            counts, size = counts.astype(object) * size - self.origin, 1
        step = max(self.step, size)
        n_steps = (counts // (step // size) if step > size else counts).astype(float)
        length = Fraction(step, self._per_float)
        values[is_known] = n_steps * length.numerator / length.denominator
        return values

    def value(self, count: int) -> float:
        """The float of a count."""
        return (count - self.origin) / self._per_float

    def count(self, value: float) -> int:
        """The count of a float, to the digits that a float holds."""
        exact = Fraction(value) * self._per_float
        return self.origin + round(Context(DIGITS).divide(exact.numerator, exact.denominator))

    def roundest(self, low: float, high: float) -> float:
        """The roundest value above `low` and up to `high`, which must be values of the column."""
        least = self.count(low)
        cuts = (cut for cut in self._roundings(self.count(high)) if cut % self.step == 0)
        return next((self.value(cut) for cut in cuts if cut > least), high)

    def _roundings(self, count: int) -> Iterator[int]:
        """`count` rounded down, ever more finely. Dates go by the calendar of their zone."""
        offset = self._offset(count)
        if self.kind == "integer":
            steps = _decimal_steps(count)
        else:
            days = [DAY * step for step in _decimal_steps(count // DAY)]
            steps = days if self.kind == "duration" else []
            steps += [*_CLOCK_STEPS, *_decimal_steps(_SECOND - 1)]
        if self.kind == "date":
            clock = np.datetime64((count + offset) // _SECOND, "s")
            for unit in "YMD":
                start = int(clock.astype(f"M8[{unit}]").astype("M8[s]").astype(int)) * _SECOND
                yield start - self._offset(start - offset)
        for step in steps:
            yield count - (count + offset) % step

    def _offset(self, count: int) -> int:
        """How far the zone's clocks are ahead of UTC at that moment."""
        if not self.zone:
            return 0
        moment = pd.Timestamp(np.datetime64(count // _SECOND, "s"), tz="UTC").tz_convert(self.zone)
        return int(moment.utcoffset().total_seconds()) * _SECOND

    # Between floats and text.

    def write(self, value: float) -> str:
        """Exactly, and so that pandas can compare the column with it."""
        return self._write(self.count(value))

    def read(self, text: str) -> float:
        """The inverse of `write`."""
        if self.kind == "integer":
            return self.value(int(text))
        if self.kind == "duration":
            digits = text.rstrip(" dayshminu")
            return self.value(int(digits) * _TIME_UNITS[text.removeprefix(digits)][1])
        moment = pd.Timestamp(text)
        if self.zone and moment.tz is None:
            moment = moment.tz_localize(self.zone)
        counts, size = _counts(pd.Series([moment]), "date")
        return self.value(int(counts[0]) * size)

    def write_range(self, low: float, high: float) -> list[str]:
        """Both ends, without the digits that are too fine to matter in such a range."""
        ends = [self.count(low), self.count(high)]
        span = ends[1] - ends[0]
        if self.kind == "date" and span > _MOST_DAYS_WITH_TIMES * DAY:
            return [_clock_text(end + self._offset(end)).partition(" ")[0] for end in ends]
        if self.kind == "integer" or not span:
            return [self._write(end) for end in ends]
        unit = _time_unit(span // 10)
        step = _TIME_UNITS[unit][1]
        if self.kind == "duration":
            return [f"{(end + step // 2) // step}{unit}" for end in ends]
        step = min(step, _SECOND)
        return [self._write((end + step // 2) // step * step) for end in ends]

    def _write(self, count: int) -> str:
        if self.kind == "integer":
            return str(count)
        if self.kind == "duration":
            unit = next(unit for unit, (_, length) in _TIME_UNITS.items() if count % length == 0)
            return f"{count // _TIME_UNITS[unit][1]}{unit}"
        offset = self._offset(count)
        text = _clock_text(count + offset)
        if self.zone == "UTC":  # which may stand in for the zones that the dates came in
            return f"{text} UTC"
        if self.zone and _is_ambiguous(text, self.zone):
            hours, minutes = divmod(abs(offset) // (60 * _SECOND), 60)
            return f"{text}{'-' if offset < 0 else '+'}{hours:02}:{minutes:02}"
        return text.removesuffix(" 00:00:00")

    # On an axis.

    @property
    def is_calendar(self) -> bool:
        """Whether the floats are days since 1970."""
        return self.kind == "date" and not self.origin

    def axis(self, name: str) -> tuple[str, float]:
        """The label of an axis, and its units for each unit of the floats."""
        if self.is_calendar:
            return f"{name} (UTC)" if self.zone else name, DAY / 10**6  # Bokeh's milliseconds
        if self.kind == "integer":
            return f"{name} (less {self.origin})" if self.origin else name, 1
        unit, length = _TIME_UNITS[_time_unit(self.span // 3)]
        since = f" after {self._write(self.origin)}" if self.origin else ""
        return f"{name} ({unit}{since})", DAY / length


def _time_unit(at_most: int) -> str:
    """The longest unit of at most so many nanoseconds."""
    return next(unit for unit, (_, length) in _TIME_UNITS.items() if length <= max(at_most, 1))


def _counts(known: pd.Series, kind: Counted) -> tuple[np.ndarray, int]:
    """The values in the column's own unit, and how many counts that unit is."""
    if kind == "integer":
        return np.asarray(known.infer_objects()), 1
    if isinstance(known.dtype, pd.PeriodDtype):
        known = known.dt.to_timestamp()
    times: Any = (
        pd.DatetimeIndex(pd.to_datetime(known, utc=True))
        if kind == "date"
        else pd.TimedeltaIndex(known)
    )
    return times.asi8, _TIME_UNITS[times.unit][1]


def zone_of(dates: pd.Series) -> str:
    """The name of the column's time zone; "UTC" if it has several, or one without a name."""
    zone = getattr(dates.iloc[0], "tzinfo", None) if len(dates) else None
    if zone is None:
        return ""
    if dates.dtype == object:
        return "UTC"
    try:
        pd.Timestamp(0, tz=str(zone))
    except (KeyError, ValueError):
        return "UTC"
    return str(zone)


def _decimal_steps(count: int) -> list[int]:
    """1, 5, 10, 50 and so on, as far as the size of `count`; the longest first."""
    powers = range(len(str(abs(count))) + 1)
    return [factor * 10**power for power in reversed(powers) for factor in (5, 1)][1:]


def _clock_text(count: int) -> str:
    seconds, rest = divmod(count, _SECOND)
    fraction = f".{rest:09}".rstrip("0") if rest else ""
    return str(np.datetime64(seconds, "s")).replace("T", " ") + fraction


def _is_ambiguous(clock_text: str, zone: str) -> bool:
    """Whether the clocks showed this time twice, as they do when summer time ends."""
    return pd.Timestamp(clock_text).tz_localize(zone, ambiguous="NaT") is pd.NaT
