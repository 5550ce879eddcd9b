"""What an audit says besides its regions: the stake, the error along columns, and the repair."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource, HoverTool
from bokeh.plotting import figure

from trustkit.measures.profiles import patch_means, patches
from trustkit.plots.axes import Axis, figure_over, frame_changes
from trustkit.plots.canvas import Canvas
from trustkit.plots.changes import Changes, apply
from trustkit.plots.plane import Names, Plane, shuffled
from trustkit.plots.shading import Scale
from trustkit.plots.style import COLORS, MUTED, add_legend
from trustkit.rows.phrases import number
from trustkit.support.checks import require_count
from trustkit.support.results import check_result
from trustkit.wording.audits import LEAST_IMPORTANCE, column_sentence

HOW_TO_READ = {
    "stake": "A repair helps if its whole bar lies to the right of the dashed line.",
    "profiles": "Where a bar misses the dashed line, the model is off for those values.",
    "repair": "Each dot is a row, coloured by the mean error of those near it. Grey is no error.",
}
PLAIN_SPREAD = (0.8, 1.25)  # A column along which the spread stays within these gets no plot of it.


def _require(result: xr.Dataset, variable: str) -> None:
    check_result(result, "audit", "comparison")
    if variable not in result:
        raise ValueError(f"This result has no {variable!r}: it was saved earlier. Run it again.")


def stake_plot(
    result: xr.Dataset, *, title: str = "What a repair gains", width: int = 640, height: int = 190
) -> figure:
    """Draw how much a global and then a local repair lower the loss, with intervals.

    Parameters
    ----------
    result : xarray.Dataset
        From ``audit``.
    title : str
    width, height : int

    Returns
    -------
    bokeh.plotting.figure

    Examples
    --------
    >>> import trustkit as tk
    >>> age = np.arange(600) / 6
    >>> result = tk.audit({"age": age}, age > 50, tk.Probabilities([0.5] * 600), rng=0)
    >>> stake_plot(result).title.text
    'What a repair gains'
    """
    _require(result, "gain")
    stages = result[["gain", "gain_lower", "gain_upper"]].isel(stage=slice(None, 0, -1))
    gain, lower, upper = (variable.values for variable in stages.data_vars.values())
    names = {"global": "global repair", "local": "local repair on top"}
    rows = Axis.of_categories("", [names.get(name, name) for name in stages["stage"].values])
    loss = result["loss"]
    label = f"fall in {loss.attrs.get('long_name', 'loss')}, from {number(loss.values[0])}"
    across = Axis.around(label, np.r_[0, lower, upper])
    plot = figure_over(across, rows, title=title, width=width, height=height)
    y = np.arange(len(gain))
    none = plot.line([0, 0], list(rows.span), color=MUTED, line_dash="dashed")
    bars = plot.segment(lower, y, upper, y, color=COLORS[0], line_width=3)
    dots = plot.scatter(gain, y, color=COLORS[0], size=10)
    add_legend(plot, {"gain on held-out rows, with its interval": [bars, dots], "no gain": [none]})
    return plot


def profile_plots(
    result: xr.Dataset, *, max_columns: int = 6, width: int = 325, height: int = 290
) -> list[figure]:
    """Draw the error along each column that it depends on, from the most important.

    Parameters
    ----------
    result : xarray.Dataset
        From ``audit`` or ``compare``.
    max_columns : int
    width, height : int

    Returns
    -------
    list of bokeh.plotting.figure
        One for each column, and a second if the spread is off along it. An embedding gets none.

    Examples
    --------
    >>> import trustkit as tk
    >>> age = np.arange(600) / 6
    >>> result = tk.audit({"age": age}, age > 50, tk.Probabilities([0.5] * 600), rng=0)
    >>> profile_plots(result)[0].title.text
    '1. age'
    """
    check_result(result, "audit", "comparison")
    require_count(max_columns, "max_columns")
    if not column_sentence(result):
        return []
    plane, importance, plots = Plane(result), result["importance"].values, []
    ranked = [
        j for j in np.argsort(-importance, kind="stable") if importance[j] >= LEAST_IMPORTANCE
    ]
    readable = [j for j in ranked if plane.is_plain[j]][:max_columns]
    for rank, j in enumerate(readable, start=1):
        name, size = plane.features[j], {"width": width, "height": height}
        across, points = _profile(result, plane, j)
        if across.is_category:
            size = {"width": width * 3 // 2, "height": max(height, 70 + 24 * len(across.named))}
        label = f"observed − {result['profile_predicted'].attrs['long_name']}"
        plots.append(_along(across, label, points, 0, title=f"{rank}. {name}", **size))
        spread = points["spread"]
        if ((spread < PLAIN_SPREAD[0]) | (spread > PLAIN_SPREAD[1])).any():
            points = points | {"y": spread, "lower": spread, "upper": spread}
            label, title = "observed ÷ predicted spread", f"{rank}. {name}: spread"
            plots.append(_along(across, label, points, 1, title=title, **size))
    return plots


def _profile(result: xr.Dataset, plane: Plane, j: int) -> tuple[Axis, dict[str, np.ndarray]]:
    """The axis, and the points that hold rows. Categories are sorted by their error."""
    filled = result["profile_count"].values[j] > 0
    position, predicted, observed, margin, spread, count = (
        result[f"profile_{name}"].values[j, filled]
        for name in ("position", "predicted", "observed", "margin", "spread", "count")
    )
    error, axis = observed - predicted, plane.axis(plane.features[j])
    across, x = axis.axis(), axis.place(position)
    if axis.kind == "category":
        order = np.argsort(error)
        names = [across.named[place] for place in x[order].tolist()]
        across = Axis.of_categories("", names, np.argsort(-abs(error[order])))
        x = np.argsort(order)
    points = {"x": x, "y": error, "lower": error - margin, "upper": error + margin, "rows": count}
    return across, points | {"predicted": predicted, "observed": observed, "spread": spread}


def _along(column: Axis, label: str, points: dict[str, Any], ideal: float, **size: Any) -> figure:
    """Categories go up the side, where there is room for their names."""
    error = Axis.around(label, np.r_[ideal, points["y"], points["lower"], points["upper"]])
    turn = slice(None, None, -1 if column.is_category else 1)
    plot, source = figure_over(*(column, error)[turn], **size), ColumnDataSource(points)
    none = plot.line(*(list(column.span), [ideal] * 2)[turn], color=MUTED, line_dash="dashed")
    bars = plot.segment(
        *("x", "lower")[turn], *("x", "upper")[turn], source=source, color=COLORS[0]
    )
    dots = plot.scatter(*("x", "y")[turn], source=source, color=COLORS[0], size=6)
    key = {"mean": [dots]} if ideal else {"mean, with its margin": [bars, dots]}
    add_legend(plot, key | {"no error": [none]})
    tooltips = [("predicted", "@predicted"), ("observed", "@observed"), ("rows", "@rows{0,0}")]
    plot.add_tools(HoverTool(renderers=[dots], tooltips=tooltips, visible=False))
    return plot


class RepairMaps:
    """The model's error and its repair's, side by side in one colour scale."""

    def __init__(self, result: xr.Dataset, plane: Plane, **size: Any) -> None:
        self._plane = plane
        self._residuals = [result[f"sample_residual_{when}"] for when in ("before", "after")]
        titles = ("Before: the model", "After: its local repair, on held-out rows")
        self._canvases = [Canvas(["mean error", "rows"], title=title, **size) for title in titles]
        self.figures = [canvas.figure for canvas in self._canvases]

    def over(self, columns: Names, kept: np.ndarray) -> Changes:
        assert self._plane.rows is not None
        across, up, x, y, _ = self._plane.layout(columns)
        # Patches that were cut by the outcome would show an error in any model.
        patch = patches(*(self._plane.axis(name).place() for name in (columns[0], columns[-1])))
        weights = self._plane.rows.weights_or_ones
        means = [patch_means(patch, residuals.values, weights) for residuals in self._residuals]
        label = self._residuals[0].attrs["long_name"]
        scale, changes = Scale.fit(np.concatenate(means), label, centre=0), Changes()
        for canvas, mean in zip(self._canvases, means, strict=True):
            changes |= frame_changes(canvas.figure, across, up) | canvas.dots(x[kept], y[kept])
            changes |= canvas.colors(scale.shades(mean), scale, is_by_group=True)
            changes |= canvas.tooltips({"mean error": mean, "rows": np.bincount(patch)})
            changes |= canvas.groups(patch[kept])
        return changes


def repair_maps(
    result: xr.Dataset,
    *,
    columns: str | Sequence[str] | None = None,
    max_rows: int | None = None,
    width: int = 480,
    height: int = 400,
) -> list[figure]:
    """Map an audited model's error before and after its local repair.

    Each row takes the mean error of its patch of the map, which holds about 150 rows or more.

    Parameters
    ----------
    result : xarray.Dataset
        From ``audit``.
    columns, max_rows
        As in `region_map`.
    width, height : int

    Returns
    -------
    list of bokeh.plotting.figure
        Before and after; or none, if the result holds no repair.

    Examples
    --------
    >>> import trustkit as tk
    >>> age = np.arange(600) / 6
    >>> result = tk.audit({"age": age}, age > 50, tk.Probabilities([0.5] * 600), rng=0)
    >>> repair_maps(result)[0].title.text
    'Before: the model'
    """
    check_result(result, "audit", "comparison")
    if "sample_residual_after" not in result:
        return []
    plane = Plane(result)
    maps = RepairMaps(result, plane, width=width, height=height)
    names = plane.telling() if columns is None else plane.checked(columns)
    apply(maps.over(names, shuffled(result.sizes["sample"], max_rows)))
    return maps.figures
