"""Cells and rows on a figure: as true shapes while they are few, else as an image.

The cells or rows are a figure's *units*. Every mark or pixel knows its unit, for the tooltip.
"""

from collections.abc import Callable

import numpy as np
from bokeh.events import RangesUpdate
from bokeh.models import ColumnDataSource
from bokeh.plotting import figure
from bokeh.transform import transform
from scipy.ndimage import maximum_filter

from trustkit.plots.shading import EMPTY, Palette

MAX_DOTS = 10_000
MARGIN = 60  # Pixels of a figure that the axes take, at the least.

Window = tuple[float, float, float, float]  # left, right, bottom, top


class Picture:
    """An image of units, which is drawn again for the part of the plane that is zoomed to."""

    def __init__(self, plot: figure, palette: Palette, redraw: Callable[[], None]) -> None:
        self.shape = (max(plot.height - MARGIN, MARGIN), max(plot.width - MARGIN, MARGIN))
        self._whole = (plot.x_range.start, plot.x_range.end, plot.y_range.start, plot.y_range.end)
        self.window: Window = self._whole
        self._redraw = redraw
        self._sent: np.ndarray | None = None
        names = ("shade", "unit", "x", "y", "dw", "dh")
        self.source = ColumnDataSource({name: [] for name in names})
        self.renderer = plot.image(
            "shade", source=self.source, color_mapper=palette.mapper, level="glyph"
        )
        plot.on_event(RangesUpdate, self._zoomed)

    def _zoomed(self, event: RangesUpdate) -> None:
        left, right, bottom, top = self._whole
        left, right = max(left, event.x0), min(right, event.x1)
        bottom, top = max(bottom, event.y0), min(top, event.y1)
        if left < right and bottom < top:
            self.window = (left, right, bottom, top)
            self._redraw()

    def position(self, row: np.ndarray, column: np.ndarray) -> np.ndarray:
        """The points, as (..., 2), that lie so many pixels from the bottom and from the left."""
        left, right, bottom, top = self.window
        x = left + column / self.shape[1] * (right - left)
        return np.stack([x, bottom + row / self.shape[0] * (top - bottom)], axis=-1)

    def pixels(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which points are in view, and the flat index of the pixel of each of those."""
        left, right, bottom, top = self.window
        column = (points[:, 0] - left) / (right - left) * self.shape[1]
        row = (points[:, 1] - bottom) / (top - bottom) * self.shape[0]
        inside = (column >= 0) & (column < self.shape[1]) & (row >= 0) & (row < self.shape[0])
        return inside.nonzero()[0], row[inside].astype(int) * self.shape[1] + column[inside].astype(
            int
        )

    def show(self, shades: np.ndarray, units: np.ndarray) -> None:
        """Send the shades, and the units too unless the page already has this very array."""
        changes: dict[str, list] = {"shade": [shades]}
        if units is not self._sent:
            left, right, bottom, top = self.window
            changes |= {"x": [left], "y": [bottom], "dw": [right - left], "dh": [top - bottom]}
            changes["unit"] = [units.astype(np.int32)]
            self._sent = units
        self.source.data.update(changes)


class Dots:
    """A dot for each row."""

    def __init__(self, plot: figure, palette: Palette, points: np.ndarray) -> None:
        self._points = points
        self._order = np.arange(len(points))
        self._shades = np.zeros(len(points), np.uint8)
        self._picture = Picture(plot, palette, self._place) if len(points) > MAX_DOTS else None
        if self._picture:
            self.renderer = self._picture.renderer
        else:
            self.renderer = plot.scatter(
                source=ColumnDataSource({"x": [], "y": [], "unit": [], "shade": []}),
                size=_diameter(len(points), plot.width * plot.height),
                fill_color=transform("shade", palette.mapper),
                line_color=None,
            )
        self._placed = False

    def paint(self, shades: np.ndarray, rank: np.ndarray | None = None) -> None:
        """Colour the rows. Where dots overlap, those of higher `rank` lie on top."""
        self._shades = shades
        if rank is not None:
            mixed = np.random.default_rng(0).permutation(len(rank))  # The table may be sorted.
            self._order = mixed[np.argsort(rank[mixed], kind="stable")]
        if rank is not None or not self._placed:
            self._place()
        else:
            self._colour()

    def _place(self) -> None:
        self._placed = True
        points = self._points[self._order]
        if self._picture is None:
            self.renderer.data_source.data = {
                "x": points[:, 0],
                "y": points[:, 1],
                "unit": self._order.astype(np.int32),
                "shade": self._shades[self._order],
            }
            return
        in_view, pixel = self._picture.pixels(points)
        topmost = np.full(self._picture.shape, -1, np.int32)
        np.maximum.at(topmost.ravel(), pixel, in_view.astype(np.int32))
        radius = _diameter(len(in_view), topmost.size) / 2
        offsets = np.arange(-int(radius), int(radius) + 1)
        disc = np.hypot(*np.meshgrid(offsets, offsets)) <= radius
        self._units = np.append(self._order, -1)[maximum_filter(topmost, footprint=disc)]
        self._colour()

    def _colour(self) -> None:
        if self._picture is None:
            self.renderer.data_source.data.update(shade=self._shades[self._order])
        else:
            self._picture.show(np.append(self._shades, EMPTY)[self._units], self._units)


def _diameter(n_dots: int, area: float) -> float:
    return float(np.clip(0.6 * np.sqrt(area / max(n_dots, 1)), 2.5, 9))
