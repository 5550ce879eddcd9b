"""The user's columns along an axis, be they numbers, dates or categories, skewed or missing."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from bokeh.models import BasicTicker, CustomJSTicker, CustomJSTickFormatter, DatetimeTicker, Range1d
from bokeh.plotting import figure

from trustkit.plots.changes import Changes, apply, change
from trustkit.plots.style import (
    LETTER_PIXELS,
    LINE_PIXELS,
    NUMBER_IN_JS,
    blank,
    tick_label,
    wrapped,
)
from trustkit.rows.features import Columns
from trustkit.support.checks import require_choice

MILLISECONDS_PER_DAY = 86_400_000
MAX_TICK_LENGTH = 22
MAX_PILES = 150  # Whole numbers of a smaller range would hide each other.
MANY_CATEGORIES = 30  # Beyond this, an axis is read as a whole and not name by name.
MIN_BULK = 0.08  # The middle half of the rows gets at least this much of an evenly spaced axis.
N_PARTS = 20  # The length of an axis that is spaced by rank.
KNOTS_PER_PART = 10  # With fewer, the rows of the last part would still pile up.
MISSING_STRIP = 0.08  # Of the axis.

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
    def around(cls, name: str, positions: Any) -> "Axis":
        known = np.asarray(positions)[np.isfinite(positions)]
        low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
        margin = 0.03 * (high - low) or max(0.5, 1e-6 * abs(low))
        return cls(name, (low - margin, high + margin))

    @classmethod
    def of_categories(cls, name: str, labels: Sequence[str], order: Any = None) -> "Axis":
        codes = range(len(labels)) if order is None else order
        named = {float(code): _shorten(labels[code]) for code in codes}
        return cls(name, (-0.5, len(labels) - 0.5), "", named, is_category=True)


class ColumnAxis:
    """Where the values of one column lie on an axis. Missing ones get a strip of their own.

    Many categories are ordered by their mean of `errors`, which has a number for each row.
    """

    def __init__(
        self, columns: Columns, index: int, values: np.ndarray, *, by_rank: bool, errors: Any = None
    ) -> None:
        self._index, self._values = index, values
        self.name, self.kind = columns.names[index], columns.kinds[index]
        self._categories = columns.categories[index]
        self.unit = MILLISECONDS_PER_DAY if self.kind == "date" else 1
        known = values[~np.isnan(values)]
        self.n_categories, self._order = len(self._categories), None
        if by_rank and errors is not None and self.n_categories > MANY_CATEGORIES:
            codes, size = known.astype(int), self.n_categories
            sums = np.bincount(codes, errors[~np.isnan(values)], size)
            self._order = np.argsort(sums / np.bincount(codes, minlength=size).clip(1))
            self._categories = tuple(self._categories[code] for code in self._order)
        self._knots = _rank_knots(known) if by_rank and self.kind == "number" else None
        is_count = self.kind == "number" and len(known) > MAX_PILES and not (known % 1).any()
        self._is_count = is_count and np.ptp(known) <= MAX_PILES
        self._has_missing = len(known) < len(values)
        self._known = Axis.around(self.name, self._scatter_known(known)).span
        if self.kind == "category":
            self._known = (-0.5, len(self._categories) - 0.5)
        low, high = self._known
        self._strip = max(
            MISSING_STRIP * (high - low), 1 if self.kind == "category" else 1.3 * self._is_count
        )
        self._missing = low - self._strip / 2

    def axis(self, favoured: Any = slice(None)) -> Axis:
        """Where categories' labels would overprint, those of most `favoured` rows are kept."""
        name, rule = self.name, "date" if self.kind == "date" else "number"
        named: Mapping[float, str] = {}
        if self.kind == "category":
            codes = self._place_known(self._values[favoured])
            name += " (ordered by error)" * (self._order is not None)
            counts = np.bincount(codes[codes >= 0].astype(int), minlength=len(self._categories))
            order = np.argsort(-counts, kind="stable")
            rule, named = "", Axis.of_categories(name, self._categories, order).named
        elif self._knots is not None:
            some = self._knots[:: max(1, len(self._knots) // N_PARTS)]
            rounded = [float(f"{k:.1g}") for k in self._knots]
            rounded += [float(f"{k:.{digits}g}") for digits in (2, 3, 6) for k in some]
            ticks = [tick for tick in rounded if self._knots[0] <= tick <= self._knots[-1]]
            named = dict(
                zip(self.place(np.array(ticks)).tolist(), map(tick_label, ticks), strict=True)
            )
            name, rule = f"{name} (spaced by rank)", ""
        low, high = self._known
        if self._has_missing:
            named = {self._missing: "missing", **named}
        span = (low - self._strip * self._has_missing, high)
        return Axis(name, span, rule, named, low, self.kind == "category")

    def place(self, values: np.ndarray | None = None) -> np.ndarray:
        """Positions for some values, or for the rows' own."""
        values = self._values if values is None else values
        return np.where(np.isnan(values), self._missing, self._place_known(values))

    def scatter(self, *, counts_too: bool = True) -> np.ndarray:
        """Positions for the rows. Those that would pile up on one value are spread about it."""
        spread = self._missing + 0.6 * self._strip * self._noise(len(self._values))
        return np.where(
            np.isnan(self._values), spread, self._scatter_known(self._values, counts_too)
        )

    def _place_known(self, values: np.ndarray) -> np.ndarray:
        if self._order is not None:
            return np.interp(values, np.arange(self.n_categories), np.argsort(self._order))
        if self._knots is None:
            return values * self.unit
        return np.interp(values, self._knots, np.linspace(0, N_PARTS, len(self._knots)))

    def _scatter_known(self, values: np.ndarray, counts_too: bool = True) -> np.ndarray:
        positions, noise = self._place_known(values), self._noise(len(values))
        if self._knots is not None and (is_least := values == self._knots[0]).mean() > 1 / N_PARTS:
            return positions + is_least * 2 * (noise - 0.5)  # A mass at zero, as a rule.
        is_piled = self.kind == "category" or (
            counts_too and self._is_count and self._knots is None
        )
        return positions + 0.8 * noise * is_piled

    def _noise(self, size: int) -> np.ndarray:
        return np.random.default_rng([self._index, 1]).uniform(-0.5, 0.5, size)


def _rank_knots(values: np.ndarray) -> np.ndarray | None:
    """The values to space evenly, if a long tail would squeeze most rows into a line."""
    if len(distinct := np.unique(values)) <= N_PARTS:
        return None
    if np.ptp(np.quantile(values, [0.25, 0.75])) >= MIN_BULK * np.ptp(distinct):
        return None
    above = values[values > distinct[0]]
    shares = np.linspace(0, 1, N_PARTS * KNOTS_PER_PART + 1)[1:]
    return np.unique([distinct[0], *np.quantile(above, shares)])


def _shorten(name: str) -> str:
    """Long names often share their start, or their end, so both are kept."""
    half = MAX_TICK_LENGTH // 2
    return name if len(name) <= MAX_TICK_LENGTH else f"{name[:half]}…{name[1 - half :]}"


def choose_columns(columns: Columns, chosen: str | Sequence[str]) -> list[int]:
    """The positions of the one or two columns that a figure is to be drawn over."""
    names = [chosen] if isinstance(chosen, str) else [str(name) for name in chosen]
    if len(names) not in (1, 2) or len(set(names)) < len(names):
        raise ValueError(f"columns must name one column or two different ones, but is {names}.")
    for name in names:
        require_choice(name, "Each of columns", columns.names)
    return [columns.names.index(name) for name in names]


def empty_frame(**size: Any) -> figure:
    """A figure whose axes `frame_changes` sets."""
    plot = blank(x_range=Range1d(), y_range=Range1d(), **size)
    regular = {
        "number": BasicTicker(desired_num_ticks=7),
        "date": DatetimeTicker(desired_num_ticks=4),
    }
    for axis, letters in zip(plot.axis, (_frame(plot)[0] / LETTER_PIXELS, 0), strict=True):
        axis.tags = ["number", 0, [], [], 1]
        args = {"axis": axis, "letters": letters, **regular}
        axis.ticker = CustomJSTicker(args=args, major_code=_TICKS)
        # A formatter's text is never typeset.
        axis.formatter = CustomJSTickFormatter(args={"axis": axis}, code=_LABELS)
    return plot


def _frame(plot: figure) -> tuple[float, float]:
    """About the width and height that the axes leave."""
    return plot.width - 120, 0.7 * plot.height - 30


def frame_changes(plot: figure, across: Axis, up: Axis) -> Changes:
    width, height = _frame(plot)
    names = wrapped(across.name, width - 60 * up.is_category), wrapped(up.name, height + 30)
    label_width = LETTER_PIXELS * (max(map(len, across.named.values()), default=0) + 2)
    is_slanted = across.is_category and label_width * len(across.named) > width
    rooms = width / (1.4 * LINE_PIXELS if is_slanted else label_width), height / LINE_PIXELS
    changes = change(plot.below[0], major_label_orientation=0.7 * is_slanted)
    parts = names, (plot.below[0], plot.left[0]), (plot.x_range, plot.y_range)
    for axis, room, name, drawn, extent in zip((across, up), rooms, *parts, strict=True):
        tags = [axis.rule, axis.first, list(axis.named), list(axis.named.values()), room]
        low, high = axis.span
        changes |= change(drawn, axis_label=name, tags=tags)
        changes |= change(extent, start=low, end=high, reset_start=low, reset_end=high)
    return changes


def figure_over(across: Axis, up: Axis, **size: Any) -> figure:
    plot = empty_frame(**size)
    apply(frame_changes(plot, across, up))
    return plot
