"""Axes that can be made those of any column, and the plain figure of estimates along one."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from bokeh import models
from bokeh.plotting import figure

from trustkit.plots import marks, style
from trustkit.plots.changes import Changes, apply, change, span
from trustkit.plots.style import LETTER_PIXELS, LINE_PIXELS, NUMBER_IN_JS, wrapped

MILLISECONDS_PER_DAY = 86_400_000  # Our dates count days, and Bokeh's milliseconds.
MAX_TICK_LENGTH = 22  # Longer names would take half of a small figure.

# An axis's tags say which ticks it has, so that changing them makes it an axis of another column.
# Named ticks come in order of importance, and each is kept if it overprints none before it.
# Numbers are thinned until they fit into the `letters` that lie side by side on the axis.
_TICKS = """
const [rule, first, named, , room] = axis.tags, { start, end, range } = cb_data
let regular = rule ? { number, date }[rule].get_ticks(start, end, range, 0).major : []
if (rule === "number" && letters && regular.length > 2) {
  const step = regular[1] - regular[0]
  const longest = Math.max(...regular.map((tick) => `${+tick.toPrecision(12)}`.length))
  const stride = Math.ceil(((Math.min(longest, 7) + 1) * (end - start)) / (letters * step))
  regular = regular.filter((tick) => Math.round(tick / step) % stride === 0)
}
const kept = []
for (const tick of named)
  if (start <= tick && tick <= end && kept.every((k) => Math.abs(k - tick) * room >= end - start))
    kept.push(tick)
const isClear = (t) => t >= first && kept.every((k) => 1.6 * (t - k) * room >= end - start)
return [...kept, ...regular.filter((tick) => !named.length || isClear(tick))]
"""
_LABELS = f"""
const [rule, , named, labels] = axis.tags
if (named.includes(tick)) return labels[named.indexOf(tick)]
if (rule !== "date") {{ {NUMBER_IN_JS} }}
const dates = [tick, ...ticks.filter((t) => !named.includes(t))].map((t) => new Date(t).toJSON())
const isRound = (n) => dates.every((date) => "-01-01T00:00:00.000Z".endsWith(date.slice(n)))
const length = [4, 7, 10].find(isRound)
return length ? dates[0].slice(0, length) : dates[0].slice(5, 19).replace("T", " ")
"""


class Axis(NamedTuple):
    """`rule` makes the regular ticks, from `first` on. `named` are others, from place to label."""

    name: str
    span: tuple[float, float]
    rule: str = "number"  # or "date", or none
    named: Mapping[float, str] = MappingProxyType({})
    first: float = 0
    is_category: bool = False

    @classmethod
    def around(cls, name: str, *positions: Any) -> "Axis":
        known = np.concatenate([np.ravel(some) for some in positions])
        known = known[np.isfinite(known)]
        low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
        margin = 0.03 * (high - low) or max(0.5, 1e-6 * abs(low))
        return cls(name, (low - margin, high + margin))

    @classmethod
    def of_categories(cls, name: str, labels: Any, order: Any = None, width: int = 0) -> "Axis":
        """Ticks are kept in this `order`. Their labels may take nearly half of a `width`."""
        most = max(MAX_TICK_LENGTH, int(0.45 * width / LETTER_PIXELS))
        codes = range(len(labels)) if order is None else order
        named = {float(code): _shorten(labels[code], most) for code in codes}
        return cls(name, (-0.5, len(labels) - 0.5), "", named, is_category=True)


def _shorten(name: str, most: int) -> str:
    """Long names often share their start, or their end, so both are kept."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


class Frame:
    """An empty figure, until `axes` says what lies along it."""

    def __init__(self, *, title: str, width: int, height: int) -> None:
        ranges: dict[str, Any] = {"x_range": (0, 1), "y_range": (0, 1)}  # Not Bokeh's own choice.
        self.figure = style.blank(title=title, width=width, height=height, **ranges)
        self._title = title
        self._width, self._height = width - 120, 0.7 * height - 30  # about what the axes leave
        regular = {
            "number": models.BasicTicker(desired_num_ticks=7),
            "date": models.DatetimeTicker(desired_num_ticks=4),
        }
        for axis, letters in zip(self.figure.axis, (self._width / LETTER_PIXELS, 0), strict=True):
            axis.tags = ["number", 0, [], [], 1]
            args = {"axis": axis, "letters": letters, **regular}
            axis.ticker = models.CustomJSTicker(args=args, major_code=_TICKS)
            # A formatter's text is never typeset.
            axis.formatter = models.CustomJSTickFormatter(args={"axis": axis}, code=_LABELS)

    def axes(self, across: Axis, up: Axis) -> Changes:
        plot, width, height = self.figure, self._width, self._height
        is_slanted = across.is_category and _widest_tick(across) * len(across.named) > width
        n_across = width / (1.4 * LINE_PIXELS if is_slanted else _widest_tick(across))
        inner_width = plot.width - max(style.AXIS_PIXELS, _widest_tick(up))
        return (
            _axis(plot.below[0], plot.x_range, across, inner_width - 20, n_across)
            | _axis(plot.left[0], plot.y_range, up, height + 30, height / LINE_PIXELS)
            | change(plot.below[0], major_label_orientation=0.7 * is_slanted)
            | (self.title(self._title, inner_width) if self._title else {})
        )

    def title(self, text: str, pixels: float) -> Changes:
        return change(self.figure.title, text=style.wrapped_title(text, pixels))


def _widest_tick(axis: Axis) -> int:
    return LETTER_PIXELS * (max(map(len, axis.named.values()), default=0) + 2)


def _axis(drawn: Any, extent: Any, axis: Axis, label_pixels: float, n_ticks: float) -> Changes:
    tags = [axis.rule, axis.first, list(axis.named), list(axis.named.values()), n_ticks]
    label = wrapped(axis.name, label_pixels)
    return change(drawn, axis_label=label, tags=tags) | span(extent, *axis.span)


def figure_over(across: Axis, up: Axis, **size: Any) -> figure:
    frame = Frame(**size)
    apply(frame.axes(across, up))
    return frame.figure


def estimates_plot(
    along: Axis,
    label: str,
    series: Mapping[str, dict[str, Any]],
    ideal: tuple[str, float],
    tooltips: Sequence[tuple[str, str]] = (),
    **size: Any,
) -> figure:
    """Estimates with their intervals, beside a dashed line at the `ideal`'s value.

    Each series has the columns "place", "estimate", "lower" and "upper". Categories go up the side,
    where there is room for their names. Along numbers, a faint line joins the places in "joined".
    """
    (name, neutral), sideways = ideal, along.is_category
    ends = (points[end] for points in series.values() for end in ("estimate", "lower", "upper"))
    values = Axis.around(label, neutral, *ends)
    plot = figure_over(*((values, along) if sideways else (along, values)), **size)
    line = (plot.vspan if sideways else plot.hspan)([neutral], **marks.DASHED)
    entries = {}
    for (key, points), color in zip(series.items(), cycle(style.COLORS)):
        source = models.ColumnDataSource(points)
        if not sideways:
            plot.line("joined", "estimate", source=source, color=color, alpha=0.35)
        entries[key] = marks.error_bars(plot, source, "place", "estimate", sideways, color=color)
    marks.add_legend(plot, entries | {name: [line]})
    if tooltips:
        marks.add_tooltips(plot, [dots for _, dots in entries.values()], tooltips)
    return plot
