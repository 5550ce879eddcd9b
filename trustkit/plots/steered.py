"""The figures that follow the bandwidth slider: bias on a grid, and held-out residuals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter

from trustkit.plots.axes import Axis, ColumnAxis, frame_changes
from trustkit.plots.canvas import Canvas
from trustkit.plots.changes import Changes, change, empty_source
from trustkit.plots.shading import EMPTY, MISSING_COLOR, Scale
from trustkit.plots.style import COLORS, MUTED, add_legend, blank, dot_key, line_key

NEARBY = 7  # Cells of the grid, across.
NEARBY_ROWS = (
    12  # "Nearby" holds so many rows on average, so that chance leaves no specks of white.
)
_TOOLTIP = ("estimate", "95% margin")


class BiasGrid:
    """Bias over two columns as a map, or over one as a curve with its band."""

    def __init__(self, **size: Any) -> None:
        self._canvas = Canvas(_TOOLTIP, **size)
        self.figure = plot = self._canvas.figure
        self._curve, self._none = empty_source("x", "y", "lower", "upper"), empty_source("x", "y")
        plot.varea("x", "lower", "upper", source=self._curve, color=COLORS[0], alpha=0.2)
        plot.line(source=self._curve, color=COLORS[0], line_width=2.5)
        keys = {
            "no rows nearby": [dot_key(plot, marker="square", color=MISSING_COLOR, fill_alpha=0)],
            "estimate": [line_key(plot, color=COLORS[0], line_width=2.5)],
            "95% band": [line_key(plot, color=COLORS[0], line_width=8, alpha=0.2)],
            "calibrated": [plot.line(source=self._none, color=MUTED, line_dash="dashed")],
        }
        self._items = add_legend(plot, keys).items

    def show_map(
        self,
        axes: Sequence[ColumnAxis],
        centres: Sequence[np.ndarray],
        counts: np.ndarray,
        bias: np.ndarray,
        margin: np.ndarray,
        scale: Scale,
    ) -> Changes:
        """The Voronoi cells of a grid's centres are its squares."""
        nearby = max(NEARBY, int(np.sqrt(NEARBY_ROWS / counts.mean())) | 1)
        reach = [1 if axis.kind == "category" else nearby for axis in axes]
        inhabited = maximum_filter(counts > 0, size=reach).ravel()
        places = [axis.place(values) for axis, values in zip(axes, centres, strict=True)]
        across, up = map(_around_grid, axes, places)
        sites = np.stack(np.meshgrid(*places, indexing="ij"), axis=-1).reshape(-1, 2)
        box, canvas = np.array([across.span, up.span]), self._canvas
        table = np.where(inhabited, [bias.ravel(), margin.ravel()], np.nan)
        return (
            canvas.cells(sites, box, np.ptp(box, axis=1))
            | canvas.colors(np.where(inhabited, scale.shades(table[0]), np.uint8(EMPTY)), scale)
            | canvas.tooltips(dict(zip(_TOOLTIP, table, strict=True)))
            | self._draw(across, up, np.empty((3, 0)), has_gaps=not inhabited.all())
        )

    def show_curve(
        self, axis: ColumnAxis, centres: np.ndarray, bias: np.ndarray, margin: np.ndarray, up: Axis
    ) -> Changes:
        x = axis.place(centres)
        across = _around_grid(axis, x)
        if axis.kind == "category":  # A level stretch for each.
            x, bias, margin = np.add.outer(x, [-0.5, 0.5]).ravel(), *np.repeat([bias, margin], 2, 1)
        blanked = self._canvas.dots() | self._canvas.no_bar()
        return blanked | self._draw(across, up, np.array([x, bias, margin]), has_gaps=False)

    def _draw(self, across: Axis, up: Axis, curve: np.ndarray, *, has_gaps: bool) -> Changes:
        x, y, margin = curve
        shown = [has_gaps, *[len(x) > 0] * 3]
        return (
            frame_changes(self.figure, across, up)
            | change(self._curve, x=x, y=y, lower=y - margin, upper=y + margin)
            | change(self._none, x=x, y=np.zeros(len(x)))
            | {
                (item, "visible"): is_shown
                for item, is_shown in zip(self._items, shown, strict=True)
            }
        )


def _around_grid(axis: ColumnAxis, places: np.ndarray) -> Axis:
    half = (places[1] - places[0]) / 2 if len(places) > 1 else 0.5
    return axis.axis()._replace(span=(float(places[0] - half), float(places[-1] + half)))


class HeldOutResiduals:
    """The mean residual of held-out rows, in groups ranked by their estimated bias."""

    def __init__(self, n_groups: int, **size: Any) -> None:
        self.figure = plot = blank(
            "tenths of the rows, by estimated bias",
            "mean residual",
            x_range=(0.5, n_groups + 0.5),
            y_range=(-1, 1),
            **size,
        )
        self._source = empty_source("x", "before", "after")
        none = plot.line([0, n_groups + 1], [0, 0], color=MUTED, line_dash="dashed")
        entries = {}
        for name, color, marker in (
            ("before", COLORS[0], "circle"),
            ("after", COLORS[1], "square"),
        ):
            plot.line("x", name, source=self._source, color=color, line_width=2)
            plot.scatter("x", name, source=self._source, color=color, marker=marker, size=7)
            entries[name] = [dot_key(plot, color=color, marker=marker)]
        add_legend(plot, entries | {"calibrated": [none]})

    def show(self, before: np.ndarray, after: np.ndarray, reach: float) -> Changes:
        points = change(self._source, x=np.arange(len(before)) + 1.0, before=before, after=after)
        return points | change(self.figure.y_range, start=-1.1 * reach, end=1.1 * reach)
