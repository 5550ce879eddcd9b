"""What an audit says besides its regions: the stake, the error along columns, and the repair."""

from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import ColumnDataSource, HoverTool
from bokeh.plotting import figure

from trustkit.plots.axes import Axis, figure_over
from trustkit.plots.plane import Plane
from trustkit.plots.style import COLORS, MUTED, add_legend
from trustkit.rows.phrases import number
from trustkit.support.checks import require_count
from trustkit.support.results import check_result
from trustkit.wording.audits import LEAST_IMPORTANCE, column_sentence

HOW_TO_READ = {
    "stake": "A repair helps if its whole bar lies to the right of the dashed line.",
    "profiles": "Where a bar misses the dashed line, the model is off for those values. A "
    "positive gap means that more was observed than predicted.",
    "findings": "The map colours each row by its verdict. Choose a finding, or tap the map, to see "
    "its rows. In a calibration plot, a sound model's points lie on the diagonal.",
    "repair": "Each dot is a row, coloured by the mean error of those near it: red where more was "
    "observed than predicted, blue where less, and grey where chance could explain the gap.",
}
PLAIN_SPREAD = (0.8, 1.25)  # A column along which the spread stays within these gets no plot of it.


def how_to_read(result: xr.Dataset) -> dict[str, str]:
    """The captions of an audit's figures, or of those that a comparison has in their place."""
    if "leader" not in result:
        return HOW_TO_READ
    leader, rival = result["leader"].item(), result["runner_up"].item()
    return {
        "stake": f"A model is worse than {leader} if its whole bar lies right of the dashed line.",
        "profiles": f"Where a bar lies wholly below zero, {leader} is better for those values. "
        f"Above zero, {rival} is.",
        "findings": "The map colours each row by the model that is shown to be better in its "
        "place. Choose a finding, or tap the map, to see the two models' calibration there.",
        "repair": f"Each dot is a row, coloured by the mean gap of those near it: blue where "
        f"{leader} has the lower loss, red where {rival} has, and grey where chance could explain "
        "the gap. This describes; the findings test.",
    }


def loss_gap_label(result: xr.Dataset) -> str:
    loss, leader, rival = result["loss"].attrs["long_name"], result["leader"], result["runner_up"]
    return f"{loss}: {leader.item()} − {rival.item()}"


def stake_plot(
    result: xr.Dataset, *, title: str | None = None, width: int = 640, height: int | None = None
) -> figure:
    """Draw how much a global and then a local repair lower the loss, with intervals.

    Parameters
    ----------
    result : xarray.Dataset
        From ``audit``. For one from ``compare``, each model's loss above the lowest is drawn.
    title : str, optional
    width, height : int, optional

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
    is_audit = check_result(result, "audit", "comparison") == "audit"
    if "loss" not in result:
        raise ValueError("This audit was saved by an earlier release, with no stake. Run it again.")
    loss = result["loss"]
    if is_audit:
        variable, order, names = "gain", np.array([2, 1]), ["local repair on top", "global repair"]
        heading, key = "What a repair gains", ("gain on held-out rows", "no gain")
        label = f"fall in {loss.attrs['long_name']}, from {number(loss.values[0])}"
    else:
        variable, order = "difference", np.argsort(-loss.values)
        names, leader = result["model"].values[order].tolist(), result["leader"].item()
        heading, key = "How far each model is behind", ("gap", "no gap")
        label = f"{loss.attrs['long_name']} above the {number(loss.values.min())} of {leader}"
    gap, lower, upper = (result[variable + end].values[order] for end in ("", "_lower", "_upper"))
    rows, y = Axis.of_categories("", names), np.arange(len(names))
    plot = figure_over(
        Axis.around(label, np.r_[0, lower, upper]),
        rows,
        title=heading if title is None else title,
        width=width,
        height=height or 130 + 30 * len(names),
    )
    none = plot.line([0, 0], list(rows.span), color=MUTED, line_dash="dashed")
    bars = plot.segment(lower, y, upper, y, color=COLORS[0], line_width=3)
    dots = plot.scatter(gap, y, color=COLORS[0], size=10)
    add_legend(plot, {f"{key[0]}, with its interval": [bars, dots], key[1]: [none]})
    return plot


def profile_plots(
    result: xr.Dataset, *, max_columns: int = 6, width: int = 325, height: int = 300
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
    is_audit = check_result(result, "audit", "comparison") == "audit"
    require_count(max_columns, "max_columns")
    if "importance" not in result or (is_audit and not column_sentence(result)):
        return []
    plane, importance, plots = Plane(result), result["importance"].values, []
    ranked = np.argsort(-importance, kind="stable")
    readable = [j for j in ranked if importance[j] >= LEAST_IMPORTANCE and plane.is_plain[j]]
    names = [result[f"profile_{side}"].attrs["long_name"] for side in ("predicted", "observed")]
    label = f"observed − {names[0]}" if is_audit else loss_gap_label(result)
    for rank, j in enumerate(readable[:max_columns], start=1):
        title = f"{rank}. {plane.features[j]}"
        across, points = _profile(result, plane, j, sign=1 if is_audit else -1)
        needed = 130 + 24 * len(across.named) * across.is_category
        size = {"width": width, "height": max(height, needed)}
        plots.append(_along(across, label, points, 0, names, title=title, **size))
        spread = points["spread"]
        # A bias alone makes errors large too, so the learned spread has to agree.
        if is_audit and _is_off(spread) and _is_off(result["sample_spread"].values):
            points = points | {"y": spread, "lower": spread, "upper": spread}
            ratio, title = "errors ÷ predicted spread", f"{title}: spread"
            plots.append(_along(across, ratio, points, 1, names, title=title, **size))
    return plots


def _is_off(spread: np.ndarray) -> bool:
    return bool(((spread < PLAIN_SPREAD[0]) | (spread > PLAIN_SPREAD[1])).any())


def _profile(
    result: xr.Dataset, plane: Plane, j: int, sign: int
) -> tuple[Axis, dict[str, np.ndarray]]:
    """The axis, and the points that hold rows. Categories are sorted by their error."""
    filled = result["profile_count"].values[j] > 0
    position, predicted, observed, margin, spread, count = (
        result[f"profile_{name}"].values[j, filled]
        for name in ("position", "predicted", "observed", "margin", "spread", "count")
    )
    error, axis = sign * (observed - predicted), plane.axis(plane.features[j])
    across, x = axis.axis(), axis.place(position)
    if axis.kind == "category":
        order = np.argsort(error)
        names = [across.named[place] for place in x[order].tolist()]
        across = Axis.of_categories("", names, np.argsort(-abs(error[order])))
        x = np.argsort(order)
    line = np.where(np.isnan(position) | across.is_category, np.nan, x)
    points = {"x": x, "y": error, "lower": error - margin, "upper": error + margin, "rows": count}
    return across, points | {
        "predicted": predicted,
        "observed": observed,
        "spread": spread,
        "line": line,
    }


def _along(
    column: Axis, label: str, points: dict[str, Any], ideal: float, names: list[str], **size: Any
) -> figure:
    """Categories go up the side, where there is room for their names."""
    error = Axis.around(label, np.r_[ideal, points["y"], points["lower"], points["upper"]])
    turn = slice(None, None, -1 if column.is_category else 1)
    across, up = [column, error][turn]
    plot, source = figure_over(across, up, **size), ColumnDataSource(points)
    look = {"source": source, "color": COLORS[0]}
    none = plot.line(*(list(column.span), [ideal] * 2)[turn], color=MUTED, line_dash="dashed")
    plot.line(*("line", "y")[turn], alpha=0.35, **look)
    bars = plot.segment(*("x", "lower")[turn], *("x", "upper")[turn], **look)
    dots = plot.scatter(*("x", "y")[turn], size=6, **look)
    key = {"ratio": [dots]} if ideal else {"mean ± 2 s.e.": [bars, dots]}
    add_legend(plot, key | {"no gap": [none]})
    tooltips = [(names[0], "@predicted"), (names[1], "@observed"), ("rows", "@rows{0,0}")]
    plot.add_tools(HoverTool(renderers=[dots], tooltips=tooltips, visible=False))
    return plot
