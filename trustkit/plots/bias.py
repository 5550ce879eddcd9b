"""Estimates of bias: a recalibrator's, for rows and groups, and those under a bandwidth slider."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource
from bokeh.plotting import figure
from scipy.ndimage import maximum_filter

from trustkit.plots.axes import Axis, estimates_plot, figure_over
from trustkit.plots.canvas import Canvas
from trustkit.plots.changes import Changes, apply, change, empty_source, span
from trustkit.plots.columns import ColumnAxis, checked_columns, column_axis
from trustkit.plots.marks import DASHED, add_legend, band, explain, swatch
from trustkit.plots.shading import EMPTY, MISSING_COLOR, Limits, Scale
from trustkit.plots.style import BLUE, RED, blank
from trustkit.rows.features import with_embeddings
from trustkit.support.checks import require_choice

MAX_DOTS = 10_000  # Along a curve. More would only cover each other.
MAX_SWINGS, MIN_CURVE_ROWS = 20, 50  # A curve swings less, and with fewer rows so might noise.
NEARBY = 7  # Cells of a grid, across, within which a row keeps the map from being white.
NEARBY_ROWS = 12  # Or as many as hold so many rows on average, so that chance leaves no specks.
_GRID_LINES = ("estimate", "95% margin")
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
    choices: dict[Any, tuple[Any, str]] = {}
    for kind in (kind for kind, names in _VARIABLES.items() if names[0] in bias):
        prefix = "spread of " if kind == "spread" else ""
        of_outputs = {
            f"{prefix}{output}" if prefix else output: (output, kind) for output in outputs
        }
        choices |= of_outputs or {kind: (None, kind)}
    aspect = next(iter(choices)) if aspect is None else aspect
    require_choice(aspect, "aspect", choices)
    output, kind = choices[aspect]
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
    limits: Limits = None,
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
    n_rows, n_omitted = estimates.shape[1], int(bias.coords.get("n_omitted", 0))
    if n_omitted and len(features) == n_rows + n_omitted:
        features = features[bias["position"].values]
    if len(features) != n_rows:
        raise ValueError(
            f"x must have the rows that bias was estimated for, but has {len(features)} "
            f"against {n_rows}."
        )
    is_known, names = np.isfinite(estimates[0]), features.columns.names
    across, *up = (
        column_axis(features.columns, name, features.values[is_known, names.index(name)], by_rank)
        for name in checked_columns(features.columns, names[:2] if columns is None else columns)
    )
    estimates = estimates[:, is_known]
    size: dict[str, Any] = {"title": title, "width": width, "height": height}
    if not up:
        heights = Axis(label, limits) if limits else Axis.around(label, estimates, neutral)
        plot = figure_over(across.axis(), heights, **size)
        _draw_curve(plot, across.scatter(counts_too=False), estimates, neutral)
        return plot
    lines = [label, "lower bound", "upper bound"]
    canvas = Canvas(lines, **size)
    scale = Scale.fit(estimates[0], label, limits=limits, log=neutral == 1, centre=neutral)
    apply(
        canvas.axes(across.axis(), up[0].axis())
        | canvas.dots(across.scatter(), up[0].scatter())
        | canvas.color_by(estimates[0], scale)
        | canvas.tooltips(dict(zip(lines, estimates, strict=True)))
    )
    return canvas.figure


def _draw_curve(plot: figure, positions: np.ndarray, estimates: np.ndarray, neutral: float) -> None:
    """A line if the estimate follows from this column alone, and else a dot for each row."""
    order = np.argsort(positions)[:: -(-len(positions) // MAX_DOTS)]
    x, (y, lower, upper) = positions[order], estimates[:, order]
    if np.abs(np.diff(y)).sum() <= MAX_SWINGS * np.ptp(y) and len(x) > MIN_CURVE_ROWS:
        source = ColumnDataSource({"x": x, "y": y, "lower": lower, "upper": upper})
        middle, around = band(plot, source)
    else:
        around = plot.segment(x, lower, x, upper, color="#BBD9EC", line_width=2)
        middle = plot.scatter(x, y, color=BLUE, size=3)
    name = "estimate" if len(x) == len(positions) else f"estimate at {len(x):,} of the rows"
    ideal = plot.hspan([neutral], **DASHED)
    add_legend(plot, {name: [middle], "uncertainty": [around], "calibrated": [ideal]})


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
    given = groups if isinstance(groups, dict) else {"estimate": groups}
    estimates = {name: _estimates(bias, "group", aspect) for name, bias in given.items()}
    label, neutral, _ = next(iter(estimates.values()))
    members = {name: list(map(str, bias["group"].values)) for name, bias in given.items()}
    names = list(dict.fromkeys(group for each in members.values() for group in each))[::-1]
    place, series = {group: row for row, group in enumerate(names)}, {}
    for number, (name, bias) in enumerate(given.items()):
        offset = 0.7 * (0.5 - (number + 0.5) / len(given))  # The series share each group's line.
        points = dict(zip(("estimate", "lower", "upper"), estimates[name][2], strict=True))
        points |= {"place": [place[group] + offset for group in members[name]]}
        points |= {"group": members[name], "rows": bias["n_samples"].values}
        series[f"{name}, with its interval"] = points
    tooltips = [("group", "@group"), ("rows", "@rows{0,0}"), ("estimate", "@estimate")]
    return estimates_plot(
        Axis.of_categories("", names, width=width),
        label,
        series,
        ("calibrated", neutral),
        [*tooltips, ("interval", "@lower to @upper")],
        title=title,
        width=width,
        height=height or min(160 + len(names) * (16 + 12 * len(given)), 900),
    )


class BiasGrid(Canvas):
    """Bias over two columns as a map, or over one as a curve with its band."""

    def __init__(self, **size: Any) -> None:
        super().__init__(_GRID_LINES, **size)
        self._curve = empty_source("x", "y", "lower", "upper")
        line, area = band(self.figure, self._curve)
        self._ideal = self.figure.hspan([], **DASHED)
        keys = {"estimate": [line], "95% band": [area], "calibrated": [self._ideal]}
        add_legend(self.figure, {"no rows nearby": [swatch(None, MISSING_COLOR)], **keys})

    def show_map(
        self, axes: Sequence[ColumnAxis], grid: Sequence[Any], counts: Any, fit: Any, scale: Scale
    ) -> Changes:
        """`fit` is the bias and its margin. The squares of a grid are drawn as Voronoi cells."""
        nearby = max(NEARBY, int(np.sqrt(NEARBY_ROWS / counts.mean())) | 1)
        reach = [1 if axis.is_category else nearby for axis in axes]
        inhabited = maximum_filter(counts > 0, size=reach).ravel()
        places = [axis.place(centres) for axis, centres in zip(axes, grid, strict=True)]
        across, up = map(_around_grid, axes, places)
        sites = np.stack(np.meshgrid(*places, indexing="ij"), axis=-1).reshape(-1, 2)
        box = np.array([across.span, up.span])
        table = np.where(inhabited, fit.reshape(2, -1), np.nan)
        shades = np.where(inhabited, scale.shades(table[0]), np.uint8(EMPTY))
        return (
            self.cells(sites, box, np.ptp(box, axis=1))
            | self.colors(shades, scale.colors)
            | self.tooltips(dict(zip(_GRID_LINES, table, strict=True)))
            | self.axes(across, up)
            | self.bar(scale)
            | self._draw(*np.empty((3, 0)), has_gaps=not inhabited.all())
        )

    def show_curve(self, axis: ColumnAxis, centres: np.ndarray, fit: Any, up: Axis) -> Changes:
        x = axis.place(centres)
        changes = self.dots() | self.bar(None) | self.axes(_around_grid(axis, x), up)
        if axis.is_category:  # A level stretch for each.
            x, fit = np.add.outer(x, [-0.5, 0.5]).ravel(), np.repeat(fit, 2, axis=1)
        return changes | self._draw(x, *fit)

    def _draw(self, x: Any, y: Any, margin: Any, *, has_gaps: bool = False) -> Changes:
        is_shown = dict.fromkeys(["estimate", "95% band", "calibrated"], len(x) > 0)
        return (
            change(self._curve, x=x, y=y, lower=y - margin, upper=y + margin)
            | change(self._ideal, y=[0] if len(x) else [])
            | explain(self.figure, is_shown | {"no rows nearby": has_gaps})
        )


def _around_grid(axis: ColumnAxis, places: np.ndarray) -> Axis:
    half = (places[1] - places[0]) / 2 if len(places) > 1 else 0.5
    return axis.axis()._replace(span=(float(places[0] - half), float(places[-1] + half)))


class HeldOutResiduals:
    """The mean residual of held-out rows, in groups ranked by their estimated bias."""

    def __init__(self, n_groups: int, **size: Any) -> None:
        labels = "tenths of the rows, by estimated bias", "mean residual"
        self.figure = plot = blank(*labels, x_range=(0.5, n_groups + 0.5), y_range=(-1, 1), **size)
        self._source = empty_source("x", "before", "after")
        ideal, keys = plot.hspan([0], **DASHED), {}
        for name, color, marker in ("before", BLUE, "circle"), ("after", RED, "square"):
            look = {"source": self._source, "color": color}
            plot.line("x", name, line_width=2, **look)
            keys[name] = [plot.scatter("x", name, marker=marker, size=7, **look)]
        add_legend(plot, keys | {"calibrated": [ideal]})

    def show(self, before: np.ndarray, after: np.ndarray, reach: float) -> Changes:
        points = change(self._source, x=np.arange(len(before)) + 1.0, before=before, after=after)
        return points | span(self.figure.y_range, -1.1 * reach, 1.1 * reach)
