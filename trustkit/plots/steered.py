"""The figures that follow the bandwidth slider: bias on a grid, and held-out residuals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource

from trustkit.plots.axes import Axis, figure_over
from trustkit.plots.shading import EMPTY, MISSING_COLOR, Palette, Scale
from trustkit.plots.style import COLORS, MUTED, add_legend, blank, dot_key, line_key, literal
from trustkit.plots.tooltips import Tooltip


def _grid_span(axis: Axis, centres: np.ndarray) -> tuple[float, float]:
    half = (centres[1] - centres[0]) / 2 if len(centres) > 1 else 0.5
    return float((centres[0] - half) * axis.unit), float((centres[-1] + half) * axis.unit)


class BiasField:
    """Bias over two columns. Cells of the grid that are not `inhabited` stay blank."""

    def __init__(
        self,
        axes: Sequence[Axis],
        centres: Sequence[np.ndarray],
        inhabited: np.ndarray,
        **size: Any,
    ) -> None:
        (left, right), (bottom, top) = spans = list(map(_grid_span, axes, centres))
        self.figure = plot = figure_over(axes, spans, **size)
        plot.grid.visible = False
        self._palette, self._inhabited = Palette(plot), inhabited
        units = np.where(inhabited, np.arange(inhabited.size).reshape(inhabited.shape), -1)
        self._source = ColumnDataSource(
            {"unit": [units.T.astype(np.int32)], "shade": [np.full(units.T.shape, EMPTY)]}
        )
        box = (left, bottom, right - left, top - bottom)
        image = plot.image("shade", *box, source=self._source, color_mapper=self._palette.mapper)
        self._tooltip = Tooltip(plot, image, ["estimate", "95% margin"])
        if not inhabited.all():
            key = dot_key(plot, marker="square", color=MISSING_COLOR, fill_alpha=0)
            add_legend(plot, {"no rows nearby": [key]})

    def show(self, bias: np.ndarray, margin: np.ndarray, scale: Scale) -> None:
        self._palette.use(scale)
        self._source.data.update(shade=[np.where(self._inhabited, scale.shades(bias), EMPTY).T])
        self._tooltip.fill({"estimate": bias.ravel(), "95% margin": margin.ravel()})


class BiasCurve:
    """Bias over one column, with its band."""

    def __init__(self, axis: Axis, centres: np.ndarray, **size: Any) -> None:
        span = _grid_span(axis, centres)
        self.figure = plot = figure_over([axis, Axis("")], [span, (-1, 1)], **size)
        zeros = np.zeros(len(centres))
        source = {"x": centres * axis.unit, "y": zeros, "lower": zeros, "upper": zeros}
        self._source = ColumnDataSource(source)
        look: dict[str, Any] = {"source": self._source, "color": COLORS[0]}
        if axis.kind == "category":
            plot.segment("x", "lower", "x", "upper", line_width=8, alpha=0.2, **look)
            plot.scatter(size=9, **look)
            estimate = dot_key(plot, color=COLORS[0])
        else:
            plot.varea("x", "lower", "upper", alpha=0.2, **look)
            plot.line(line_width=2.5, **look)
            estimate = line_key(plot, color=COLORS[0], line_width=2.5)
        band = line_key(plot, color=COLORS[0], line_width=8, alpha=0.2)
        none = plot.line(list(span), [0, 0], color=MUTED, line_dash="dashed")
        add_legend(plot, {"estimate": [estimate], "95% band": [band], "calibrated": [none]})

    def show(self, bias: np.ndarray, margin: np.ndarray, scale: Scale) -> None:
        self._source.data.update(y=bias, lower=bias - margin, upper=bias + margin)
        self.figure.y_range.update(start=1.2 * scale.low, end=1.2 * scale.high)
        self.figure.yaxis.axis_label = literal(scale.label)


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
        zeros = np.zeros(n_groups)
        self._source = ColumnDataSource(
            {"x": np.arange(1, n_groups + 1), "before": zeros, "after": zeros}
        )
        none = plot.line([0, n_groups + 1], [0, 0], color=MUTED, line_dash="dashed")
        entries = {}
        for name, color, marker in (
            ("before", COLORS[0], "circle"),
            ("after", COLORS[1], "square"),
        ):
            plot.line("x", name, source=self._source, color=color, line_width=2)
            plot.scatter("x", name, source=self._source, color=color, marker=marker, size=7)
            line = line_key(plot, color=color, line_width=2)
            entries[name] = [line, dot_key(plot, color=color, marker=marker)]
        add_legend(plot, entries | {"calibrated": [none]})

    def show(self, before: np.ndarray, after: np.ndarray, scale: Scale) -> None:
        self._source.data.update(before=before, after=after)
        self.figure.y_range.update(start=1.1 * scale.low, end=1.1 * scale.high)
