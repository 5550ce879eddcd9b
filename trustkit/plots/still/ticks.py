"""The ticks that a page would choose, on an axis of Matplotlib's."""

import numpy as np
from bokeh import models
from matplotlib import dates, ticker
from matplotlib.axis import Axis

from trustkit.plots.text import as_typed, tick_label
from trustkit.plots.ticks import Spacing, Ticks, date_labels

_MILLISECONDS_PER_DAY = 86_400_000  # Matplotlib's dates count days, and Bokeh's milliseconds.
_MAX_MILLISECONDS = 6e13  # From 1970. Python's dates begin with the year 1.


def label_axis(drawn: Axis, axis: models.Axis, axis_range: models.Range) -> None:
    """Give the `drawn` axis the name and the ticks of Bokeh's `axis`."""
    ticks = Ticks.of(axis) or _plain_ticks(axis_range)
    candidates = list(zip(ticks.places, ticks.labels, strict=True))
    for place, label in _regular_ticks(drawn, axis, ticks.spacing).items():
        if not ticks.labels or place >= ticks.first_regular:
            candidates.append((place, label))

    start, end = sorted(drawn.get_view_interval())
    label_room = (end - start) / ticks.n_fitting
    kept: dict[float, str] = {}
    for place, label in candidates:
        if start <= place <= end and all(abs(place - other) >= label_room for other in kept):
            kept[place] = label

    drawn.set_label_text(as_typed(axis.axis_label))
    drawn.set_ticks([], minor=True)
    drawn.set_ticks(list(kept), list(kept.values()))
    slant = axis.major_label_orientation
    if isinstance(slant, float) and slant:
        for text in drawn.get_ticklabels():
            text.set(rotation=np.degrees(slant), ha="right", rotation_mode="anchor")


def _plain_ticks(axis_range: models.Range) -> Ticks:
    """Those of an axis that trustkit did not make. None of them is left out."""
    factors = axis_range.factors if isinstance(axis_range, models.FactorRange) else []
    spacing = Spacing.NONE if factors else Spacing.NUMBER
    places = [position + 0.5 for position in range(len(factors))]
    return Ticks(spacing, 0, places, list(map(str, factors)), n_fitting=np.inf)


def _regular_ticks(drawn: Axis, axis: models.Axis, spacing: Spacing) -> dict[float, str]:
    if spacing == Spacing.NONE:
        return {}
    ends = sorted(drawn.get_view_interval())
    is_date = spacing == Spacing.DATE or isinstance(axis, models.DatetimeAxis)
    if is_date and np.abs(ends).max() < _MAX_MILLISECONDS:
        return _date_ticks(*ends)
    if drawn.get_scale() == "linear":
        drawn.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    is_fixed = isinstance(axis.ticker, models.FixedTicker)
    places = axis.ticker.ticks if is_fixed else drawn.get_majorticklocs()
    return {place: tick_label(round(place, 15)) for place in places}


def _date_ticks(start: float, end: float) -> dict[float, str]:
    locator = dates.AutoDateLocator(minticks=2, maxticks=5)
    first, last = (np.datetime64(int(time), "ms").item() for time in (start, end))
    days = np.asarray(locator.tick_values(first, last))
    places = (days * _MILLISECONDS_PER_DAY).round()
    return dict(zip(places, date_labels(places), strict=True))
