"""Voronoi cells on a figure, with the outlines of their regions."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource, LinearColorMapper
from bokeh.plotting import figure
from bokeh.transform import transform
from scipy.spatial import KDTree

from trustkit.plots.marks import Picture
from trustkit.plots.shading import DARKENED, LINE, Palette
from trustkit.plots.style import INK
from trustkit.regions.locating import nearest_cell
from trustkit.regions.polygons import cell_polygons

# Beyond these counts a browser paints pixels much faster than it paints shapes.
MAX_POLYGONS = 1000
MAX_WALLS = 4000
MAX_SITES = 8000  # In view. More would cover the colours.

HATCH_SPACING = 9  # Pixels.
VEIL_PIXELS = 640

HATCH: dict[str, Any] = {
    "hatch_pattern": "/",
    "hatch_color": INK,
    "hatch_scale": 18,
    "hatch_weight": 0.8,
}
OUTLINE: dict[str, Any] = {"line_color": INK, "line_width": 0.9}
SELECTED: dict[str, Any] = {"line_color": "#0033CC", "line_width": 2.5}
SITE = {"fill_color": "#00000066", "line_color": None}


class Cells:
    """`order` says which input lies along each axis, and `units` stretches it for Bokeh."""

    def __init__(
        self,
        plot: figure,
        palette: Palette,
        cells: xr.Dataset,
        order: Sequence[int],
        units: Sequence[int],
        *,
        sites: bool,
    ) -> None:
        self._cells, self._order, self._units = cells, list(order), np.array(units)
        self._sites = self._to_axes(cells["site"].values[: None if sites else 0])
        self._walls = self._to_axes(cells["edge_segment"].values)
        self._sides = np.ascontiguousarray(cells["edge_cells"].values.T)
        self._picture: Picture | None = None
        self._baked: list[tuple[np.ndarray, int]] = []  # Labels to outline in pixels, and widths.
        if cells.sizes["cell"] <= MAX_POLYGONS:
            self._add_polygons(plot, palette)
        else:
            self._add_picture(plot, palette)
        self._outline, self._selected = (
            plot.multi_line(source=_no_path(), **look).data_source for look in (OUTLINE, SELECTED)
        )

    def _to_axes(self, points: np.ndarray) -> np.ndarray:
        return points[..., self._order] * self._units

    def _locate(self, points: np.ndarray) -> np.ndarray:
        """The cell under each point of the figure."""
        return nearest_cell(self._cells, (points / self._units)[:, self._order])

    def veil(self, plot: figure, reach: float) -> None:
        """Paint white over all that is farther than `reach` from every site."""
        if not isinstance(reach, Real) or not reach > 0:
            raise ValueError(f"reach must be a positive distance or None, but is {reach!r}.")
        box = self._cells["bounds"].values[self._order]
        pixel = np.ptp(box, axis=1) / VEIL_PIXELS
        grid = np.meshgrid(*(box[:, :1] + np.outer(pixel, np.arange(VEIL_PIXELS) + 0.5)))
        sites = KDTree(self._cells["site"].values[:, self._order])
        distance, _ = sites.query(np.stack(grid, -1), distance_upper_bound=reach + pixel.max())
        opacity = np.clip((distance - reach) / pixel.max(), 0, 1)  # Soft by one pixel.
        whites = LinearColorMapper([f"#FFFFFF{17 * k:02X}" for k in range(16)], low=0, high=15)
        (left, right), (bottom, top) = box * self._units[:, None]
        image = (15 * opacity).astype(np.uint8)
        plot.image(
            [image], left, bottom, right - left, top - bottom, color_mapper=whites, level="glyph"
        )

    def unit_at(self, x: float, y: float) -> int | None:
        low, high = self._to_axes(self._cells["bounds"].values.T)
        point = np.array([[x, y]])
        return int(self._locate(point)[0]) if ((low <= point) & (point <= high)).all() else None

    def _add_polygons(self, plot: figure, palette: Palette) -> None:
        corners = [self._to_axes(polygon) for polygon in cell_polygons(self._cells)]
        data = {
            "xs": [polygon[:, 0] for polygon in corners],
            "ys": [polygon[:, 1] for polygon in corners],
            "unit": np.arange(len(corners), dtype=np.int32),
            "shade": np.zeros(len(corners), np.uint8),
            "hatch": np.zeros(len(corners), np.float32),
        }
        colour = transform("shade", palette.mapper)
        self.renderer = plot.patches(
            source=ColumnDataSource(data),
            fill_color=colour,
            line_color="white" if len(corners) <= 100 else colour,  # Else seams would show.
        )
        plot.patches(source=self.renderer.data_source, color=None, hatch_alpha="hatch", **HATCH)
        plot.scatter(*self._sites.T, size=6 if len(corners) <= 100 else 2.5, **SITE)

    def _add_picture(self, plot: figure, palette: Palette) -> None:
        self._picture = Picture(plot, palette, self._zoomed)
        self.renderer = self._picture.renderer
        self._hatching = plot.multi_line(
            source=_no_path(), color=INK, alpha=0.6, line_width=0.8
        ).data_source
        self._locate_pixels(self._picture)

    def _locate_pixels(self, picture: Picture) -> None:
        centres = picture.position(*np.indices(picture.shape) + 0.5).reshape(-1, 2)
        self._pixel_cell = self._locate(centres).reshape(picture.shape)
        self._diagonal_cell = _diagonals(self._pixel_cell)
        _, pixels = picture.pixels(self._sites)
        pixels = pixels[: None if len(pixels) <= MAX_SITES else 0]
        rows, columns = np.unravel_index(pixels, picture.shape)
        square = np.array([[0, 0, 1, 1], [0, 1, 0, 1]])[..., None]
        corners = (rows + square[0], columns + square[1])
        self._site_pixels = np.ravel_multi_index(corners, picture.shape, mode="clip").ravel()

    def _zoomed(self) -> None:
        assert self._picture is not None
        self._locate_pixels(self._picture)
        self._show_picture(self._picture)

    def paint(
        self,
        shades: np.ndarray,
        regions: np.ndarray | None = None,
        hatched: np.ndarray | None = None,
        selected: np.ndarray | None = None,
    ) -> None:
        """All arguments have one value per cell."""
        hatched = np.zeros(len(shades), bool) if hatched is None else hatched
        self._baked = []
        self._draw_walls(self._outline, regions, width=1)
        self._draw_walls(self._selected, selected, width=3)
        if self._picture is None:
            self.renderer.data_source.data.update(shade=shades, hatch=hatched * np.float32(0.6))
            return
        self._shades, self._hatched = shades, hatched
        self._show_picture(self._picture)

    def _draw_walls(self, source: ColumnDataSource, labels: np.ndarray | None, width: int) -> None:
        walls = np.empty(0, int)
        if labels is not None:
            walls = np.flatnonzero(labels[self._sides[0]] != labels[self._sides[1]])
            if len(walls) > MAX_WALLS:
                self._baked.append((labels, width))
                walls = walls[:0]
        _set_path(source, self._walls[walls])

    def _show_picture(self, picture: Picture) -> None:
        image = self._shades.take(self._pixel_cell)
        darkened = self._shades + DARKENED
        image.flat[self._site_pixels] = darkened[self._pixel_cell.flat[self._site_pixels]]
        for labels, width in self._baked:
            pixels = labels.take(self._pixel_cell)
            edge = np.zeros(image.shape, bool)
            edge[width:] = pixels[width:] != pixels[:-width]
            edge[:, width:] |= pixels[:, width:] != pixels[:, :-width]
            at = np.flatnonzero(edge)
            image.ravel()[at] = LINE if width > 1 else darkened[self._pixel_cell.take(at)]
        picture.show(image, self._pixel_cell)
        _set_path(self._hatching, self._hatch_lines(picture))

    def _hatch_lines(self, picture: Picture) -> np.ndarray:
        """The stretches of the image's diagonals that cross hatched cells, as (line, end, 2)."""
        crossed = np.append(self._hatched, False).take(self._diagonal_cell)
        diagonal, row = np.diff(crossed, prepend=False, append=False).nonzero()  # In, out, in, ...
        column = diagonal * HATCH_SPACING - picture.shape[0] + row
        return picture.position(row, column).reshape(-1, 2, 2)


def _diagonals(image: np.ndarray) -> np.ndarray:
    """The pixels under the lines of the hatching, as (line, row), and -1 beyond the image."""
    height, width = image.shape
    rows = np.arange(height)
    columns = np.arange(-height, width, HATCH_SPACING)[:, None] + rows
    is_inside = (columns >= 0) & (columns < width)
    return np.where(is_inside, image[rows, columns.clip(0, width - 1)], -1)


def _no_path() -> ColumnDataSource:
    return ColumnDataSource({"xs": [np.empty(0)], "ys": [np.empty(0)]})


def _set_path(source: ColumnDataSource, segments: np.ndarray) -> None:
    """Draw segments as one line that breaks after each, which is far quicker than one by one."""
    if len(segments) or len(source.data["xs"][0]):
        path = np.full((2, len(segments), 3), np.nan)
        path[:, :, :2] = segments.transpose(2, 0, 1)
        source.data.update(xs=[path[0].ravel()], ys=[path[1].ravel()])
