"""A recalibrator's estimates of bias, for rows and for groups."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource, HoverTool
from bokeh.plotting import figure

from trustkit.plots.axes import Axis, ColumnAxis, choose_columns, figure_over, frame_changes
from trustkit.plots.canvas import Canvas
from trustkit.plots.changes import apply
from trustkit.plots.shading import Scale
from trustkit.plots.style import COLORS, MUTED, add_legend
from trustkit.rows.features import with_embeddings
from trustkit.support.checks import require_choice

MAX_DOTS = 10_000  # Along a curve.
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
    by_rank: bool = True,
    title: str = "Estimated bias",
    width: int = 520,
    height: int = 420,
) -> figure:
    """Draw ``recalibrator.bias(x, prediction)`` as a map over two columns, or a curve over one.

    Parameters
    ----------
    x : table
    bias : xarray.Dataset
        Estimated for the rows of `x`.
    columns : str or sequence of str, optional
        By default the first two.
    aspect : str, optional
        "bias" or "spread", or the name of a class or output when there are several.
    limits : (float, float), optional
        The range of the colours or of the curve.
    by_rank : bool
        As in `region_map`.
    title : str
    width, height : int

    Returns
    -------
    bokeh.plotting.figure

    Examples
    --------
    >>> band = {"bias": [0.1, 0.2], "lower": [0.0, 0.1], "upper": [0.2, 0.3]}
    >>> bias = xr.Dataset({name: ("sample", values) for name, values in band.items()})
    >>> bias_map([20, 60], bias).yaxis.axis_label
    'bias'
    """
    features = with_embeddings(x, nan_policy="keep")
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
    known = np.isfinite(estimates[0])
    names, estimates = features.columns.names, estimates[:, known]
    across, *up = (
        ColumnAxis(features.columns, j, features.values[known, j], by_rank=by_rank)
        for j in choose_columns(features.columns, names[:2] if columns is None else columns)
    )
    size: dict[str, Any] = {"title": title, "width": width, "height": height}
    if not up:
        heights = (
            Axis(label, limits) if limits else Axis.around(label, np.append(estimates, neutral))
        )
        plot = figure_over(across.axis(), heights, **size)
        _draw_curve(plot, across.scatter(counts_too=False), estimates, neutral)
        return plot
    lines = [label, "lower bound", "upper bound"]
    canvas = Canvas(lines, **size)
    scale = Scale.fit(estimates[0], label, limits=limits, log=neutral == 1, centre=neutral)
    apply(
        frame_changes(canvas.figure, across.axis(), up[0].axis())
        | canvas.dots(across.scatter(), up[0].scatter())
        | canvas.colors(scale.shades(estimates[0]), scale)
        | canvas.tooltips(dict(zip(lines, estimates, strict=True)))
    )
    return canvas.figure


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
    """Draw ``recalibrator.group_bias(...)`` with its intervals.

    Parameters
    ----------
    groups : xarray.Dataset or dict
        One result, or several by name.
    aspect : str, optional
        As in `bias_map`.
    title : str
    width, height : int

    Returns
    -------
    bokeh.plotting.figure

    Examples
    --------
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
    reach = np.concatenate([[neutral], *(values.ravel() for *_, values in estimates.values())])
    plot = figure_over(
        Axis.around(label, reach),
        Axis.of_categories("", list(place)),
        title=title,
        width=width,
        height=height or min(160 + len(names) * (16 + 12 * len(series)), 900),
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
