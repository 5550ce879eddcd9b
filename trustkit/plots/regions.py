"""A map of regions that can follow other columns, colours and regions of the same rows."""

from functools import cache, partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from trustkit.measures.profiles import Profile
from trustkit.plots.axes import Axis, frame_changes
from trustkit.plots.canvas import Canvas
from trustkit.plots.changes import Changes, apply, change, empty_source
from trustkit.plots.colorings import WORDS, coloring, colorings, tooltip_table
from trustkit.plots.cuts import tree_cuts
from trustkit.plots.examples import Examples
from trustkit.plots.plane import Layout, Names, Plane, shuffled
from trustkit.plots.shading import MISSING_COLOR, Scale, word_shades
from trustkit.plots.style import INK, MUTED, SELECTED, add_legend, dot_key, line_key

MAX_LEAVES = 1100  # Beyond this, borders would hide the rows.
FEW_FAULTY = 0.1  # So few must not get lost, but more on top of the others would look like all.
WILD_SHARE = 0.005  # Of the rows, at each end of a colour scale.
_GREEN = "#00694C"
_CURVES = ("mean prediction", "mean outcome ± 2 s.e.")


class Units(NamedTuple):
    """What a map draws: each "cell" or "sample", or a random `limit` of them."""

    per: str = "sample"
    limit: int | None = None


def require_reach(reach: Any) -> None:
    if reach is not None and not (isinstance(reach, Real) and float(reach) > 0):
        raise ValueError(f"reach must be a positive distance or None, but is {reach!r}.")


def cell_changes(
    canvas: Canvas, cells: xr.Dataset, columns: Names, kept: Any, reach: float | None, sites: bool
) -> Changes:
    require_reach(reach)
    plane = Plane(cells.drop_vars("y", errors="ignore"), by_rank=False)
    order = [plane.features.index(name) for name in columns]
    units = np.array([plane.axis(name).unit for name in columns])
    box = cells["bounds"].values[order] * units[:, None]
    across, up = (
        Axis(name, (low, high), "number" if unit == 1 else "date")
        for name, (low, high), unit in zip(columns, box.tolist(), units, strict=True)
    )
    points, scales = cells["site"].values[kept][:, order] * units, cells["scale"].values[order]
    look = {"reach": float(reach or 0), "sites": sites}
    marks = canvas.cells(points, box, scales * units, units, **look)
    return marks | frame_changes(canvas.figure, across, up)


class RegionMap:
    def __init__(
        self,
        result: xr.Dataset,
        *,
        tooltips: bool = True,
        by_rank: bool = True,
        min_rows: int = 1,
        **size: Any,
    ) -> None:
        self._result, self._min_rows = result, min_rows
        self._has_borders = (
            result.attrs.get("trustkit_partition") in ("intervals", "kdtree", "balltree")
            and result.sizes["feature"] <= 2
            and result.sizes["region"] <= MAX_LEAVES
        )
        self._has_cells = "cell_region" in result and result.sizes["feature"] == 2
        self.plane = Plane(result, by_rank=by_rank and not self._has_borders)
        self.canvas = Canvas(list(tooltip_table(result)) if tooltips else (), WORDS, **size)
        self.figure = self.canvas.figure
        self.kept = cache(lambda units: shuffled(result.sizes[units.per], units.limit))
        self._first_scale = cache(partial(_scale, result))
        self._add_marks()
        self._examples = None if all(self.plane.is_plain) else Examples(self.figure, self.plane)

    def _add_marks(self) -> None:
        plot = self.figure
        self._borders, self._means = (empty_source("x0", "y0", "x1", "y1") for _ in range(2))
        self._outcomes = empty_source("x", "y", "lower", "upper")
        words = {k: v for c in colorings(self._result).values() for k, v in (c.words or {}).items()}
        self._swatches = words | {"no value": MISSING_COLOR}
        keys = {name: self._swatch(color=color) for name, color in self._swatches.items()}
        plot.segment(source=self._borders, color=MUTED)
        keys["region border"] = [line_key(plot, color=INK if self._has_cells else MUTED)]
        if self._has_cells:
            keys["outliers"] = self._swatch(fill_color=None, hatch_pattern="/", hatch_scale=9)
            keys["rows"] = self._swatch("dot")
            keys["selected"] = self._swatch(fill_color=None, line_color=SELECTED, line_width=2.5)
            keys["no row near"] = self._swatch(fill_color="white", line_color=MISSING_COLOR)
        keys["rimmed: selected"] = self._swatch("circle", 9, fill_color=None, line_width=1.5)
        diamond: dict[str, Any] = {
            "marker": "diamond",
            "size": 10,
            "color": INK,
            "line_color": "white",
        }
        plot.segment(source=self._means, color=_GREEN, line_width=3, line_cap="round")
        plot.segment("x", "lower", "x", "upper", source=self._outcomes, color=INK)
        plot.scatter(source=self._outcomes, **diamond)
        keys[_CURVES[0]] = [line_key(plot, color=_GREEN, line_width=3)]
        keys[_CURVES[1]] = [dot_key(plot, **diamond)]
        legend = add_legend(plot, keys, columns=3)  # More are cut off on a narrow page.
        self._items = dict(zip(keys, legend.items, strict=True))
        apply(self._explain(dict.fromkeys(keys, False)))

    def _swatch(self, marker: str = "square", size: float = 14, **look: Any) -> list[Any]:
        return [dot_key(self.figure, marker=marker, size=size, **look)]

    def _explain(self, shown: dict[str, Any]) -> Changes:
        return {(item, "visible"): shown[k] for k, item in self._items.items() if k in shown}

    def units_over(self, columns: Names, limit: int | None = None) -> Units:
        is_cells = self._has_cells and set(columns) == set(self.plane.features)
        return Units("cell" if is_cells else "sample", limit)

    def region_of(self, result: xr.Dataset, units: Units) -> np.ndarray:
        return result.variables[f"{units.per}_region"].values[self.kept(units)]

    def over(self, columns: Names, units: Units, reach: float | None = None) -> Changes:
        """The axes, and where the units lie."""
        kept, is_cells = self.kept(units), units.per == "cell"
        borders, profile = np.empty((0, 4)), None
        if is_cells:
            changes = cell_changes(self.canvas, self._result, columns, kept, reach, sites=True)
        else:
            layout = self.plane.layout(columns)
            changes = self.canvas.dots(layout.x[kept], layout.y[kept])
            changes |= frame_changes(self.figure, layout.across, layout.up)
            profile = layout.profile
            if self._has_borders and set(columns) == set(self.plane.features):
                borders = self._tree_borders(columns, layout)
        shown = {"outliers": is_cells, "rows": is_cells, "no row near": is_cells and bool(reach)}
        shown["region border"] = is_cells or len(borders) > 0
        shown |= dict.fromkeys(_CURVES, profile is not None)
        changes |= _segments(self._borders, *borders.T) | self._explain(shown)
        changes |= self._examples.hide() if self._examples else {}
        is_category = self.plane.axis(columns[0]).kind == "category"
        return changes | self._curves(profile or Profile(*np.empty((4, 0))), is_category)

    def _tree_borders(self, columns: Names, layout: Layout) -> np.ndarray:
        units = np.array([self.plane.axis(name).unit for name in columns])
        if "region_high" in self._result and len(columns) == 1:
            cuts = self._result["region_high"].values[:-1] * units[0]
            low, high = layout.up.span
            return np.column_stack(np.broadcast_arrays(cuts, low, cuts, high))
        if len(columns) == 1:
            return np.empty((0, 4))
        order = [self.plane.features.index(name) for name in columns]
        box = (np.array([layout.across.span, layout.up.span]) / units[:, None])[order]
        return (tree_cuts(self._result, box)[..., order] * units).reshape(-1, 4)

    def _curves(self, profile: Profile, is_category: bool) -> Changes:
        x, mean, y, margin = profile[:4]
        ends = (
            (x - 0.4, mean, x + 0.4, mean) if is_category else (x[:-1], mean[:-1], x[1:], mean[1:])
        )
        outcomes = change(self._outcomes, x=x, y=y, lower=y - margin, upper=y + margin)
        return _segments(self._means, *ends) | outcomes

    def regions(self, result: xr.Dataset, units: Units) -> Changes:
        """Which units belong together. The page highlights the selected region by itself."""
        hatched = result.variables["is_outlier"].values if "is_outlier" in result else np.empty(0)
        changes = self.canvas.groups(self.region_of(result, units), hatched)
        return changes | self.canvas.follow_selection(result.sizes["region"])

    def selection_key(self, units: Units) -> Changes:
        is_cells = units.per == "cell"
        return self._explain({"selected": is_cells, "rimmed: selected": not is_cells})

    def highlight(self, rows: np.ndarray | None, units: Units) -> Changes:
        """Mark the rows of a mask, which need be no region."""
        if rows is None:
            return self.canvas.choose()
        if units.per == "cell":
            rows = np.bincount(self._result["sample_cell"].values, rows) > 0
        return self.canvas.choose(rows[self.kept(units)]) | self.selection_key(units)

    def labels(self, columns: Names, rows: np.ndarray | None, finding: int | None) -> Changes:
        """Name the selected rows' categories, even if not all fit, or a finding's typical rows."""
        changes = Changes()
        if rows is None:
            return changes
        if any(self.plane.axis(name).kind == "category" for name in columns):
            changes |= frame_changes(self.figure, *self.plane.axes(columns, rows))
        if self._examples and finding is not None and self.plane.embeddings_of(finding):
            changes |= self._examples.show(columns, rows)
        return changes

    def colors(self, result: xr.Dataset, color: str, units: Units, **options: Any) -> Changes:
        """A colour scale holds the first result's values too, so a slider seldom changes it."""
        _, values, per, _, words, _ = coloring(result, color)
        scale: Any
        on_top = -1
        if words:
            shades, scale = word_shades(values, list(words)), list(words.values())
            if "miscalibrated" in words:
                sizes = result.variables["n_samples"].values
                is_rare = sizes[values == "miscalibrated"].sum() < FEW_FAULTY * sizes.sum()
                on_top = list(words).index("miscalibrated") if is_rare else -1
        else:
            first = self._first_scale(color, **options)
            options["log"] = first.log
            scale = first.widened(_scale(result, color, **options))
            shades = scale.shades(values)
        if per not in ("region", units.per):
            shades = shades[result.variables[f"{units.per}_{per}"].values]
        if per != "region":
            shades = shades[self.kept(units)]
        shown = {name: name in (words or ()) for name in self._swatches}
        shown["no value"] = not words and bool(np.isnan(values).any())
        changes = self.canvas.colors(shades, scale, is_by_group=per == "region", on_top=on_top)
        return changes | self._explain(shown)

    def tooltips(self, result: xr.Dataset, color: str) -> Changes:
        return self.canvas.tooltips(tooltip_table(result, color, self._min_rows))


def _scale(result: xr.Dataset, color: str, **options: Any) -> Scale:
    """A scale about a centre leaves out the most extreme rows, which would turn all others grey."""
    label, values, per, centre, *_ = coloring(result, color)
    if centre is not None:
        of_rows = values if per == "sample" else values[result.variables[f"sample_{per}"].values]
        if (known := of_rows[np.isfinite(of_rows)]).size:
            bulk = np.quantile(known, [WILD_SHARE, 1 - WILD_SHARE])
            values = values if (bulk == centre).all() else bulk
    return Scale.fit(values, label, centre=centre, **options)


def _segments(source: Any, *ends: np.ndarray) -> Changes:
    return change(source, **dict(zip(("x0", "y0", "x1", "y1"), ends, strict=True)))
