"""A recalibrator's estimates of bias, for rows and for groups."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource, HoverTool
from bokeh.plotting import figure

from trustkit.plots.axes import Axis, choose_columns, figure_over
from trustkit.plots.marks import MAX_DOTS, Dots
from trustkit.plots.shading import Palette, Scale
from trustkit.plots.style import COLORS, MUTED, add_legend
from trustkit.plots.tooltips import Tooltip
from trustkit.rows.features import as_features
from trustkit.support.checks import require_choice

_VARIABLES = {
    "bias": ("bias", "lower", "upper"),
    "spread": ("spread_ratio", "spread_lower", "spread_upper"),
}


def _estimates(bias: xr.Dataset, dim: str, aspect: Any) -> tuple[str, float, np.ndarray]:
    """The label, the value that means no fault, and rows of estimates, lower and upper bounds."""
    if not isinstance(bias, xr.Dataset) or "bias" not in bias or dim not in bias["bias"].dims:
        maker = "bias" if dim == "sample" else "group_bias"
        raise ValueError(f"Expected the Dataset that a recalibrator's {maker} returns. Pass that.")
    outputs = bias["output"].values.tolist() if "output" in bias.dims else []
    choices = [(output, kind) for kind in _VARIABLES for output in outputs or [None]]
    names = {
        kind if output is None else output if kind == "bias" else f"spread of {output}": (
            output,
            kind,
        )
        for output, kind in choices
        if _VARIABLES[kind][0] in bias
    }
    aspect = next(iter(names)) if aspect is None else aspect
    require_choice(aspect, "aspect", names)
    output, kind = names[aspect]
    chosen = bias if output is None else bias.sel(output=output)
    label = chosen[_VARIABLES[kind][0]].attrs.get("long_name", kind)
    values = np.array([chosen[name].values for name in _VARIABLES[kind]])
    return label if output is None else f"{output}: {label}", float(kind == "spread"), values


def bias_map(
    x: Any,
    bias: xr.Dataset,
    *,
    columns: str | Sequence[str] | None = None,
    aspect: Any = None,
    limits: tuple[float, float] | None = None,
    title: str = "Estimated bias",
    width: int = 520,
    height: int = 420,
) -> figure:
    """Draw ``recalibrator.bias(x, prediction)`` as a map over two columns, or a curve over one.

    `columns` defaults to the first two. `aspect` is "bias" or "spread", or the name of a class
    or output when there are several. `limits` fixes the range of the colours or of the curve.

    >>> band = {"bias": [0.1, 0.2], "lower": [0.0, 0.1], "upper": [0.2, 0.3]}
    >>> bias = xr.Dataset({name: ("sample", values) for name, values in band.items()})
    >>> bias_map([20, 60], bias).yaxis.axis_label
    'bias'
    """
    features = as_features(x, nan_policy="omit")
    label, neutral, estimates = _estimates(bias, "sample", aspect)
    if (
        len(features)
        == estimates.shape[1] + int(bias.coords.get("n_omitted", 0))
        > estimates.shape[1]
    ):
        features = features[bias["position"].values]
    if len(features) != estimates.shape[1]:
        raise ValueError(
            f"x must have the rows that bias was estimated for, but has {len(features)} "
            f"against {estimates.shape[1]}."
        )
    chosen = choose_columns(features, features.columns.names[:2] if columns is None else columns)
    axes = [Axis.of(features.columns, j) for j in chosen]
    points = np.column_stack(
        [
            axis.scatter(features.values[:, j], j, counts_too=len(axes) == 2)
            for axis, j in zip(axes, chosen, strict=True)
        ]
    )
    known = np.isfinite(points).all(axis=1) & np.isfinite(estimates[0])
    points, estimates = points[known], estimates[:, known]
    spans = [axis.span(positions) for axis, positions in zip(axes, points.T, strict=True)]
    size: dict[str, Any] = {"title": title, "width": width, "height": height}
    if len(axes) == 1:
        spans.append(limits or Axis(label).span(np.append(estimates, neutral)))
        plot = figure_over([axes[0], Axis(label)], spans, **size)
        _draw_curve(plot, points[:, 0], estimates, neutral)
        return plot
    plot = figure_over(axes, spans, **size)
    scale = Scale.fit(estimates[0], label, limits=limits, log=neutral == 1, centre=neutral)
    palette = Palette(plot)
    palette.use(scale)
    dots = Dots(plot, palette, points)
    dots.paint(scale.shades(estimates[0]))
    lines = [label, "lower bound", "upper bound"]
    Tooltip(plot, dots.renderer, lines).fill(dict(zip(lines, estimates, strict=True)))
    return plot


def _draw_curve(plot: figure, positions: np.ndarray, estimates: np.ndarray, neutral: float) -> None:
    """A line if the estimate follows from this column alone, and else a dot for each row."""
    order = np.argsort(positions)[:: -(-len(positions) // MAX_DOTS)]
    x, (estimate, lower, upper) = positions[order], estimates[:, order]
    if np.abs(np.diff(estimate)).sum() <= 20 * np.ptp(estimate) and len(x) > 50:
        band = plot.varea(x, lower, upper, color=COLORS[0], alpha=0.2)
        marks = plot.line(x, estimate, color=COLORS[0], line_width=2.5)
    else:
        band = plot.segment(x, lower, x, upper, color="#BBD9EC", line_width=2)
        marks = plot.scatter(x, estimate, color=COLORS[0], size=3)
    name = "estimate" if len(x) == len(positions) else f"estimate at {len(x):,} of the rows"
    none = plot.line([x[0], x[-1]], [neutral] * 2, color=MUTED, line_dash="dashed")
    add_legend(plot, {name: [marks], "uncertainty": [band], "calibrated": [none]})


def group_bias_plot(
    groups: xr.Dataset | dict[str, xr.Dataset],
    *,
    aspect: Any = None,
    title: str = "Bias by group",
    width: int = 520,
    height: int | None = None,
) -> figure:
    """Draw ``recalibrator.group_bias(...)`` with its intervals, or a dict that names several.

    >>> band = {"bias": [0.1, 0.2], "lower": [0.0, 0.1], "upper": [0.2, 0.3], "n_samples": [9, 40]}
    >>> groups = xr.Dataset({k: ("group", v) for k, v in band.items()}, {"group": ["a", "b"]})
    >>> group_bias_plot(groups).title.text
    'Bias by group'
    """
    series = groups if isinstance(groups, dict) else {"estimate": groups}
    estimates = {name: _estimates(bias, "group", aspect) for name, bias in series.items()}
    label, neutral, _ = next(iter(estimates.values()))
    names = list(dict.fromkeys(str(g) for bias in series.values() for g in bias["group"].values))
    place = {name: row for row, name in enumerate(reversed(names))}
    rows = Axis("", "category", tuple(place))
    reach = np.concatenate([[neutral], *(values.ravel() for *_, values in estimates.values())])
    plot = figure_over(
        [Axis(label), rows],
        [Axis(label).span(reach[np.isfinite(reach)]), (-0.5, len(names) - 0.5)],
        title=title,
        width=width,
        height=height or min(130 + len(names) * (16 + 12 * len(series)), 900),
    )
    none = plot.line([neutral] * 2, [-0.5, len(names) - 0.5], color=MUTED, line_dash="dashed")
    entries, dots = {}, []
    for number, (name, color) in enumerate(zip(series, cycle(COLORS), strict=False)):
        members = [str(group) for group in series[name]["group"].values]
        offset = 0.7 * (0.5 - (number + 0.5) / len(series))
        data = dict(zip(("estimate", "lower", "upper"), estimates[name][2], strict=True))
        data |= {"y": [place[member] + offset for member in members], "group": members}
        source = ColumnDataSource(data | {"rows": series[name]["n_samples"].values})
        bars = plot.segment("lower", "y", "upper", "y", source=source, color=color, line_width=2)
        dots.append(plot.scatter("estimate", "y", source=source, color=color, size=8))
        entries[f"{name}, with its interval"] = [bars, dots[-1]]
    add_legend(plot, entries | {"calibrated": [none]}, columns=3 if len(series) <= 2 else 2)
    tooltips = [("group", "@group"), ("rows", "@rows{0,0}"), ("estimate", "@estimate")]
    tooltips.append(("interval", "@lower to @upper"))
    plot.add_tools(HoverTool(renderers=dots, tooltips=tooltips, visible=False))
    return plot
