"""A map of regions that can follow other columns, colours and regions of the same rows."""

from functools import cache, partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from bokeh.models import Line, Scatter

from trustkit.auditing.examples import typical_rows
from trustkit.measures.profiles import profile_at, profile_points
from trustkit.plots.axes import Axis
from trustkit.plots.canvas import Canvas
from trustkit.plots.changes import Changes, apply, change, empty_source
from trustkit.plots.colorings import WORDS, coloring, colorings, tooltip_table
from trustkit.plots.columns import PILE_WIDTH, Names, drawn_as
from trustkit.plots.marks import add_legend, error_bars, explain, swatch
from trustkit.plots.plane import Plane, shuffled
from trustkit.plots.shading import MISSING_COLOR, Scale, word_shades
from trustkit.plots.style import INK, MUTED, SELECTED, SMALL_SIZE, YELLOW
from trustkit.rows.features import Columns

MAX_LEAVES = 1100  # Beyond this, borders would hide the rows.
FEW_FAULTY = 0.1  # So few must not get lost, but more on top of the others would look like all.
WILD_SHARE = 0.005  # Of the rows, at each end of a colour scale: they would turn all others grey.
MAX_LETTERS = 64  # Of a typical row's label: as many as a map is wide.
_MEANS, _OUTCOMES = "mean prediction", "mean outcome ± 2 s.e."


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
    """The Voronoi cells of two inputs, in either order."""
    require_reach(reach)
    described = Columns.from_dataset(cells)
    labels, factors, rules = zip(*(drawn_as(described, name) for name in columns), strict=True)
    cells, units = cells[["site", "bounds", "scale"]].sel(feature=list(columns)), np.array(factors)
    points, box = cells["site"].values[kept] * units, cells["bounds"].values * units[:, None]
    scales, look = cells["scale"].values * units, {"reach": float(reach or 0), "sites": sites}
    axes = map(Axis, labels, box.tolist(), rules)
    return canvas.cells(points, box, scales, units, **look) | canvas.axes(*axes)


class RegionMap:
    """Tooltips give no numbers for a region of fewer than `min_rows`."""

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

    def _add_marks(self) -> None:
        plot, every = self.figure, colorings(self._result).values()
        words = {word: color for each in every for word, color in (each.words or {}).items()}
        self._swatches = words | {"no value": MISSING_COLOR}
        keys = {word: [swatch(color)] for word, color in self._swatches.items()}
        self._borders = plot.segment([], [], [], [], color=MUTED)
        keys["region border"] = [Line(x=0, y=0) if self._has_cells else self._borders]
        if self._has_cells:
            keys["outliers"] = [swatch(None, INK, hatch_pattern="/", hatch_scale=9)]
            keys["rows"] = [Scatter(x=0, y=0, marker="dot")]
            keys["selected"] = [swatch(None, SELECTED, line_width=2.5)]
            keys["no row near"] = [swatch(None, MISSING_COLOR)]
        keys["rimmed: selected"] = [Scatter(x=0, y=0, fill_color=None, line_width=1.5)]
        self._means = plot.segment([], [], [], [], color="#00694C", line_width=3, line_cap="round")
        self._outcomes = empty_source("x", "y", "lower", "upper")
        diamonds: dict[str, Any] = {"marker": "diamond", "size": 10, "line_color": "white"}
        keys[_MEANS] = [self._means]
        keys[_OUTCOMES] = error_bars(plot, self._outcomes, color=INK, **diamonds)
        add_legend(plot, keys)
        apply(explain(plot, dict.fromkeys(keys, False)))
        self._typical = None if self.plane.is_plain.all() else TypicalRows(plot, self.plane)

    def units_over(self, columns: Names, limit: int | None = None) -> Units:
        is_cells = self._has_cells and set(columns) == set(self.plane.features)
        return Units("cell" if is_cells else "sample", limit)

    def region_of(self, result: xr.Dataset, units: Units) -> np.ndarray:
        return result.variables[f"{units.per}_region"].values[self.kept(units)]

    def over(self, columns: Names, units: Units, reach: float | None = None) -> Changes:
        """The axes, and where the units lie."""
        kept, is_cells = self.kept(units), units.per == "cell"
        if is_cells:
            changes = cell_changes(self.canvas, self._result, columns, kept, reach, sites=True)
        else:
            (x, y), axes = self.plane.points(columns), self.plane.axes(columns)
            changes = self.canvas.dots(x[kept], y[kept]) | self.canvas.axes(*axes)
        borders = self._cuts(columns)
        is_shown = {"outliers": is_cells, "rows": is_cells, "no row near": is_cells and bool(reach)}
        is_shown["region border"] = is_cells or len(borders) > 0
        changes |= _segments(self._borders, *borders.T) | explain(self.figure, is_shown)
        return changes | self._curves(columns) | (self._typical.hide() if self._typical else {})

    def _cuts(self, columns: Names) -> np.ndarray:
        """The straight borders of intervals or of a tree's leaves, each by its two ends."""
        is_intervals = len(columns) == 1 and "region_high" in self._result
        is_over_its_own = self._has_borders and set(columns) == set(self.plane.features)
        if not (is_over_its_own and (is_intervals or len(columns) == 2)):
            return np.empty((0, 4))
        units = np.array([self.plane.axis(name).unit for name in columns])
        box = np.array([axis.span for axis in self.plane.axes(columns)])
        if is_intervals:
            cuts = self._result["region_high"].values[:-1] * units[0]
            return np.column_stack(np.broadcast_arrays(cuts, box[1, 0], cuts, box[1, 1]))
        order = [self.plane.features.index(name) for name in columns]
        cuts = tree_cuts(self._result, (box / units[:, None])[order])
        return (cuts[..., order] * units).reshape(-1, 4)

    def _curves(self, columns: Names) -> Changes:
        """The mean prediction and outcome, along a single column."""
        rows, axis = self.plane.rows, self.plane.axis(columns[0])
        x, mean, y, margin = np.empty((4, 0))
        if len(columns) == 1 and rows is not None:
            means = rows.prediction.expected()[:, 0], rows.prediction.observed(rows.y)[:, 0]
            point = profile_points(axis.place(), is_category=axis.is_category)
            x, mean, y, margin = profile_at(point, axis.place(), *means, rows.design)
        if axis.is_category:  # A level stretch for each.
            line = _segments(self._means, x - PILE_WIDTH / 2, mean, x + PILE_WIDTH / 2, mean)
        else:
            line = _segments(self._means, x[:-1], mean[:-1], x[1:], mean[1:])
        outcomes = change(self._outcomes, x=x, y=y, lower=y - margin, upper=y + margin)
        return line | outcomes | explain(self.figure, {_MEANS: len(x) > 0, _OUTCOMES: len(x) > 0})

    def regions(self, result: xr.Dataset, units: Units) -> Changes:
        """Which units belong together. The page highlights the selected region by itself."""
        hatched = result.variables["is_outlier"].values if "is_outlier" in result else np.empty(0)
        changes = self.canvas.groups(self.region_of(result, units), hatched)
        return changes | self.canvas.follow_selection(result.sizes["region"])

    def selection_key(self, units: Units) -> Changes:
        is_cells = units.per == "cell"
        return explain(self.figure, {"selected": is_cells, "rimmed: selected": not is_cells})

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
        if rows is not None and any(self.plane.axis(name).is_category for name in columns):
            changes |= self.canvas.axes(*self.plane.axes(columns, rows))
        if self._typical and finding is not None and self.plane.embeddings_of(finding):
            changes |= self._typical.show(columns, rows)
        return changes

    def colors(self, result: xr.Dataset, color: str, units: Units, **options: Any) -> Changes:
        """A colour scale holds the first result's values too, so a slider seldom changes it."""
        _, values, per, _, words, _ = coloring(result, color)
        is_shown = {word: word in (words or ()) for word in self._swatches}
        if words:
            scale, shades, palette = None, word_shades(values, list(words)), tuple(words.values())
        else:
            first = self._first_scale(color, **options)
            scale = first.widened(_scale(result, color, **options | {"log": first.log}))
            shades, palette = scale.shades(values), scale.colors
            is_shown["no value"] = bool(np.isnan(values).any())
        if per not in ("region", units.per):
            shades = shades[result.variables[f"{units.per}_{per}"].values]
        if per != "region":
            shades = shades[self.kept(units)]
        look = {
            "is_by_group": per == "region",
            "on_top": _on_top(result, values, list(words or ())),
        }
        changes = self.canvas.colors(shades, palette, **look) | self.canvas.bar(scale)
        return changes | explain(self.figure, is_shown)

    def tooltips(self, result: xr.Dataset, color: str) -> Changes:
        return self.canvas.tooltips(tooltip_table(result, color, self._min_rows))


class TypicalRows:
    """A finding in an embedding has no range to read, so its most typical rows stand for it."""

    def __init__(self, plot: Any, plane: Plane) -> None:
        self._plane = plane
        self._stars, self._note = empty_source("x", "y"), empty_source("x", "y", "text", "side")
        plot.scatter(source=self._stars, marker="star", size=17, color=YELLOW, line_color=INK)
        plot.text(
            source=self._note,
            text_baseline="side",
            text_color=INK,
            text_font_size=SMALL_SIZE,
            background_fill_color="white",
            background_fill_alpha=0.85,
            padding=4,
        )

    def hide(self) -> Changes:
        return {(s, name): [] for s in (self._stars, self._note) for name in s.data}

    def show(self, columns: Names, inside: Any) -> Changes:
        """Stars on them, and their labels in the corner that is far from the stars."""
        rows, (across, up) = self._plane.rows, self._plane.axes(columns)
        assert rows is not None
        typical = typical_rows(rows.x, inside)
        x, y = (positions[typical] for positions in self._plane.points(columns))
        labels = [" ".join(str(label).split()) for label in rows.labels.values[typical]]
        lines = [label[:MAX_LETTERS] + "…" * (len(label) > MAX_LETTERS) for label in labels]
        is_low = y.mean() < np.mean(up.span)
        return change(self._stars, x=x, y=y) | change(
            self._note,
            x=[across.span[0]],
            y=[up.span[int(is_low)]],
            side=["top" if is_low else "bottom"],
            text=["\n★ ".join(["Its most typical rows:", *lines])],
        )


def _on_top(result: xr.Dataset, values: np.ndarray, words: list[str]) -> int:
    """The shade that is painted last, or -1: that of the faulty rows, while they are few."""
    if "miscalibrated" not in words:
        return -1
    sizes = result.variables["n_samples"].values
    is_rare = sizes[values == "miscalibrated"].sum() < FEW_FAULTY * sizes.sum()
    return words.index("miscalibrated") if is_rare else -1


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


def tree_cuts(tree: xr.Dataset, box: np.ndarray) -> np.ndarray:
    """Each cut of a tree over two columns, within `box` (feature, 2), as (cut, end, feature)."""
    centre, scale = tree["centre"].values, tree["scale"].values
    parent, direction, cut = (tree[f"node_{k}"].values for k in ("parent", "direction", "cut"))
    low, high = (box.T - centre) / scale
    # A node's territory is where normals @ point <= limits.
    territories = {-1: (np.vstack([np.eye(2), -np.eye(2)]), np.r_[high, -low])}
    segments = []
    for node in np.flatnonzero(~np.isnan(cut)).tolist():
        above = parent[node]
        normals, limits = territories[above]
        if above >= 0:
            side = 1 if node == above + 1 else -1  # The lower child follows its parent.
            normals = np.vstack([normals, side * direction[above]])
            limits = np.append(limits, side * cut[above])
        territories[node] = normals, limits
        normal = direction[node]
        foot, along = normal * cut[node] / (normal @ normal), np.array([-normal[1], normal[0]])
        slope, room = normals @ along, limits - normals @ foot
        ends = (
            (room[slope < 0] / slope[slope < 0]).max(),
            (room[slope > 0] / slope[slope > 0]).min(),
        )
        segments.append(foot + np.outer(ends, along))
    return np.reshape(segments, (-1, 2, 2)) * scale + centre
