"""Maps of regions and of cells."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import GlyphRenderer
from bokeh.plotting import figure

from trustkit.inputs.arrays import as_column
from trustkit.plots.axes import Axis, choose_columns, figure_over
from trustkit.plots.cells import HATCH, MAX_SITES, OUTLINE, SELECTED, Cells
from trustkit.plots.colorings import WORDS, colorings, tooltip_table
from trustkit.plots.rows import RowPlot
from trustkit.plots.shading import (
    FADED,
    MISCALIBRATED,
    MISSING_COLOR,
    Palette,
    Scale,
    verdict_shades,
)
from trustkit.plots.style import INK, VERDICT_COLORS, add_legend, dot_key
from trustkit.plots.tooltips import Tooltip
from trustkit.rows.checked import Labels
from trustkit.rows.features import Features
from trustkit.support.checks import require_choice
from trustkit.support.results import check_result
from trustkit.support.sums import sum_by

Limits = tuple[float, float] | None


def default_columns(result: xr.Dataset, region: int | None = None) -> tuple[str, ...]:
    """Two columns: by preference those of `region`, and then those of the leading findings."""
    names = result["feature"].values
    if "uses_feature" in result:
        leading = [
            *([] if region is None else [region]),
            *np.flatnonzero(result["is_finding"].values),
        ]
        used = np.vstack([result["uses_feature"].values[leading], np.ones(len(names), bool)])
        names = names[np.sort(np.argsort(used.argmax(axis=0), kind="stable")[:2])]
    return tuple(names[:2].tolist())


def _cell_figure(
    cells: xr.Dataset, order: list[int], *, sites: bool, reach: float | None, **size: Any
) -> tuple[figure, Palette, Cells]:
    columns = Features.from_dataset(cells).columns
    axes = [Axis.of(columns, j) for j in order]
    units = [axis.unit for axis in axes]
    plot = figure_over(axes, (cells["bounds"].values[order].T * units).T.tolist(), **size)
    plot.grid.visible = False
    palette = Palette(plot)
    marks = Cells(plot, palette, cells, order, units, sites=sites)
    if reach is not None:
        marks.veil(plot, reach)
    return plot, palette, marks


class RegionMap:
    """A map that can be painted again, for other regions of the same rows or another colouring."""

    def __init__(
        self,
        result: xr.Dataset,
        columns: str | Sequence[str] | None = None,
        *,
        tooltips: bool = True,
        reach: float | None = None,
        **size: Any,
    ) -> None:
        features = Features.from_dataset(result)
        order = choose_columns(features, default_columns(result) if columns is None else columns)
        self._marks: Cells | RowPlot
        if "cell_region" in result and len(order) == len(features.columns.names) == 2:
            self.figure, self._palette, self._marks = _cell_figure(
                result, order, sites=True, reach=reach, **size
            )
            self._per, keys = "cell", self._cell_keys(result.sizes["cell"])
            if reach is not None:
                keys["no row near"] = self._swatch(fill_color="white", line_color=MISSING_COLOR)
        else:
            self._marks = RowPlot(result, features, order, **size)
            self.figure, self._palette = self._marks.figure, self._marks.palette
            self._per, keys = "sample", self._marks.keys
            keys["pale: not selected"] = self._swatch("circle", color="#F6DFCC")
        swatches = {**VERDICT_COLORS, "no value": MISSING_COLOR}
        keys = {name: self._swatch(color=color) for name, color in swatches.items()} | keys
        legend = add_legend(self.figure, keys, columns=3)  # More are cut off on a narrow page.
        self._legend = dict(zip(keys, legend.items, strict=True))
        self.renderer = self._marks.renderer
        labels = list(tooltip_table(result))
        words = {label: WORDS[label] for label in labels if label in WORDS}
        self._tooltip = Tooltip(self.figure, self.renderer, labels, words) if tooltips else None
        self._result: xr.Dataset | None = None

    def _swatch(self, marker: str = "square", size: float = 14, **look: Any) -> list[GlyphRenderer]:
        return [dot_key(self.figure, marker=marker, size=size, **look)]

    def _cell_keys(self, n_cells: int) -> dict[str, list[GlyphRenderer]]:
        hatched: dict[str, Any] = {**OUTLINE, **HATCH, "hatch_scale": 9, "fill_color": None}
        rows = "rows" if n_cells <= MAX_SITES else "rows, on zooming"
        return {
            "outliers": self._swatch(**hatched),
            "region border": self._swatch("dash", **OUTLINE),
            rows: self._swatch("dot", line_color=INK),
            "selected": self._swatch(fill_color=None, **SELECTED),
        }

    def unit_at(self, x: float, y: float) -> int | None:
        """The cell, or the row near enough, at a point of the figure."""
        return self._marks.unit_at(x, y)

    def region_of(self, result: xr.Dataset) -> np.ndarray:
        """The region of each cell or row."""
        return result.variables[f"{self._per}_region"].values

    def paint(
        self,
        result: xr.Dataset,
        color: str,
        *,
        selected: int | None = None,
        limits: Limits = None,
        log: bool | None = None,
    ) -> None:
        choices = colorings(result)
        require_choice(color, "color", choices)
        label, values, per, centre = choices[color]
        scale = None
        if label not in WORDS:
            earlier = self._palette.scale
            if earlier is not None and earlier.label == label:
                log = earlier.log
            scale = Scale.fit(values, label, limits=limits, log=log, centre=centre)
            scale = earlier.widened(scale) if earlier else scale
        self._palette.use(scale)
        shades = scale.shades(values) if scale else verdict_shades(values)
        region = self.region_of(result)
        if per != self._per:
            shades = shades[result.variables[f"{self._per}_{per}"].values]
        is_selected = None if selected is None else region == selected
        if isinstance(self._marks, Cells):
            hatched = result.variables["is_outlier"].values.astype(bool)[region]
            self._marks.paint(shades, region, hatched, is_selected)
        elif is_selected is None:
            # A few faulty rows must not get lost, but many on top would look like all.
            is_faulty = (shades == MISCALIBRATED) & (scale is None)
            self._marks.paint(shades, is_faulty & (is_faulty.mean() < 0.1))
        else:
            self._marks.paint(shades + ~is_selected * FADED, is_selected)

        shown = dict.fromkeys(VERDICT_COLORS, scale is None)
        shown["no value"] = scale is not None and bool(np.isnan(values).any())
        shown["selected"] = shown["pale: not selected"] = selected is not None
        for name, item in self._legend.items():
            item.visible = shown.get(name, True)
        if self._tooltip and result is not self._result:
            self._tooltip.fill(tooltip_table(result), region)
        self._result = result


def region_map(
    result: xr.Dataset,
    *,
    color: str | None = None,
    columns: str | Sequence[str] | None = None,
    limits: Limits = None,
    log: bool | None = None,
    reach: float | None = None,
    title: str = "Regions",
    width: int = 560,
    height: int = 520,
) -> figure:
    """Draw any partition or audit. Hovering gives a region's numbers.

    Voronoi regions of two inputs are drawn as cells, with outliers hatched. Otherwise each row is
    a dot over two `columns`, or over one column and the outcome, with curves of the mean
    prediction and outcome. `color` is "verdict" (the default once scored), "distance", or any
    number that the regions have, such as "uce". `limits` and `log` set the colour scale. Cells are
    left white where they are farther than `reach`, in the columns' units, from every row.

    >>> import trustkit as tk
    >>> cells = tk.tessellate({"east": [0, 1, 2], "north": [0, 2, 1]})
    >>> region_map(tk.merge_regions(cells, [1, 2, 9], min_cells=1)).xaxis.axis_label
    'east'
    """
    check_result(result, "regions", "scored", "audit")
    if color is None:
        color = next(c for c in ("verdict", "distance", "n_samples") if c in result)
    drawing = RegionMap(result, columns, reach=reach, title=title, width=width, height=height)
    drawing.paint(result, color, limits=limits, log=log)
    return drawing.figure


def cell_map(
    cells: xr.Dataset,
    values: Any,
    *,
    label: str = "",
    limits: Limits = None,
    log: bool | None = None,
    reach: float | None = None,
    title: str = "",
    width: int = 420,
    height: int = 360,
) -> figure:
    """Colour the Voronoi cells of two inputs by one number per row.

    Rows that share a cell are averaged. `cells` comes from ``tessellate`` or any later step.
    `limits`, `log` and `reach` are as in `region_map`.

    >>> import trustkit as tk
    >>> cells = tk.tessellate([[0, 0], [1, 2], [2, 1]])
    >>> cell_map(cells, [3, 5, 4], label="height").right[0].title
    'height'
    """
    check_result(cells, "tessellation", "regions", "scored")
    if "site" not in cells or cells.sizes["feature"] != 2:
        raise ValueError("cell_map needs the Voronoi cells of two columns. Use tk.tessellate.")
    values = as_column(values, "values")
    kept = Labels.from_dataset(cells)
    if len(values) != cells.sizes["sample"]:
        values = values[kept.positions_among(len(values), "values")]
    cell, n_cells = cells["sample_cell"].values, cells.sizes["cell"]
    with np.errstate(invalid="ignore"):  # A cell whose rows were all omitted has no value.
        means = sum_by(cell, values, n_cells) / np.bincount(cell, minlength=n_cells)
    size: dict[str, Any] = {"title": title, "width": width, "height": height}
    plot, palette, marks = _cell_figure(cells, [0, 1], sites=n_cells <= 100, reach=reach, **size)
    scale = Scale.fit(means, label, limits=limits, log=log)
    palette.use(scale)
    marks.paint(scale.shades(means))
    Tooltip(plot, marks.renderer, [label or "value"]).fill({label or "value": means})
    return plot
