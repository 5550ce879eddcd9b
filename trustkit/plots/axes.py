"""The user's columns along an axis, be they numbers, dates or categories."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from bokeh.models import CustomJSTickFormatter, FixedTicker, Range1d
from bokeh.plotting import figure

from trustkit.plots.style import blank
from trustkit.rows.features import Columns, Features
from trustkit.support.checks import require_choice

MILLISECONDS_PER_DAY = 86_400_000
MAX_TICKS = 40
MAX_TICK_LENGTH = 22


@dataclass(frozen=True)
class Axis:
    name: str
    kind: str = "number"
    categories: tuple[str, ...] = ()

    @classmethod
    def of(cls, columns: Columns, index: int) -> "Axis":
        return cls(columns.names[index], columns.kinds[index], columns.categories[index])

    @property
    def unit(self) -> int:
        """Bokeh's units per unit of the column: it counts time in milliseconds, we in days."""
        return MILLISECONDS_PER_DAY if self.kind == "date" else 1

    def scatter(self, values: np.ndarray, seed: int, *, counts_too: bool = True) -> np.ndarray:
        """Positions for rows. Categories, and small whole numbers, would pile up: spread them."""
        is_count = self.kind == "number" and not (values % 1).any() and np.ptp(values) <= 150
        if self.kind == "category" or (counts_too and is_count and len(values) > 150):
            return values + np.random.default_rng([seed, 1]).uniform(-0.4, 0.4, len(values))
        return values * self.unit

    def span(self, positions: np.ndarray) -> tuple[float, float]:
        if self.kind == "category":
            return -0.5, len(self.categories) - 0.5
        low, high = float(positions.min()), float(positions.max())
        margin = 0.03 * (high - low) or max(0.5 * self.unit, 1e-6 * abs(low))
        return low - margin, high + margin


def choose_columns(features: Features, columns: str | Sequence[str]) -> list[int]:
    """The positions of the one or two columns that a figure is to be drawn over."""
    names = [columns] if isinstance(columns, str) else [str(name) for name in columns]
    if len(names) not in (1, 2) or len(set(names)) < len(names):
        raise ValueError(f"columns must name one column or two different ones, but is {names}.")
    for name in names:
        require_choice(name, "Each of columns", features.columns.names)
    return [features.columns.names.index(name) for name in names]


def figure_over(
    axes: Sequence[Axis], spans: Sequence[Sequence[float]], *, title: str, width: int, height: int
) -> figure:
    """An empty figure with fixed ranges and with ticks that suit each column."""
    x_range, y_range = (Range1d(low, high, reset_start=low, reset_end=high) for low, high in spans)
    x_type, y_type = ("datetime" if axis.kind == "date" else "linear" for axis in axes)
    plot = blank(
        axes[0].name,
        axes[1].name,
        title=title,
        width=width,
        height=height,
        x_range=x_range,
        y_range=y_range,
        x_axis_type=x_type,
        y_axis_type=y_type,
    )
    for axis, drawn, grid in zip(axes, plot.axis, plot.grid, strict=True):
        if axis.kind == "category":
            names = [_shorten(name) for name in axis.categories]
            if len(names) <= MAX_TICKS:
                drawn.ticker = FixedTicker(ticks=list(range(len(names))))
            # A formatter's text is never typeset, and it names the ticks that a zoom reveals.
            drawn.formatter = CustomJSTickFormatter(
                args={"names": names}, code="return names[tick] ?? ''"
            )
            grid.visible = False
    if max(map(len, axes[0].categories), default=0) * len(axes[0].categories) > width / 9:
        plot.xaxis.major_label_orientation = 0.7
    return plot


def _shorten(name: str) -> str:
    return name if len(name) <= MAX_TICK_LENGTH else name[: MAX_TICK_LENGTH - 1] + "…"
