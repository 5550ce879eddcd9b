"""The error, or the gap in loss between two models, along single columns."""

from dataclasses import replace

import numpy as np
import xarray as xr
from bokeh.plotting import figure

from trustkit.auditing.audited_rows import LEAST_IMPORTANCE
from trustkit.plots.axes import Axis, span_around
from trustkit.plots.columns import ColumnAxis
from trustkit.plots.estimates import estimates_plot
from trustkit.plots.plane import Plane
from trustkit.saved.contents import has_features, is_searched_partition
from trustkit.saved.opening import open_result
from trustkit.saved.stamps import kind_of
from trustkit.support.checks import require_count
from trustkit.wording.audits import important_columns
from trustkit.wording.captions import loss_gap_label

PLAIN_SPREAD = (0.8, 1.25)  # A column along which the spread stays within these gets no plot of it.
_VARIABLES = ("position", "predicted", "observed", "margin", "spread", "count")

Table = dict[str, np.ndarray]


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
    result = open_result(result, "audit", "comparison")
    require_count(max_columns, "max_columns")
    is_audit = kind_of(result) == "audit"
    if is_searched_partition(result) or not has_features(result):
        return []
    if is_audit and not important_columns(result):
        return []
    plane = Plane(result)
    importance = result["importance"].values
    ranked = np.argsort(-importance, kind="stable")
    shown = [j for j in ranked if importance[j] >= LEAST_IMPORTANCE and plane.is_plain[j]]

    plots = []
    for rank, j in enumerate(shown[:max_columns], start=1):
        name = plane.features[j]
        plots += _plots_along(result, j, plane.axis(name), f"{rank}. {name}", width, height)
    return plots


def _plots_along(
    result: xr.Dataset, j: int, axis: ColumnAxis, title: str, width: int, height: int
) -> list[figure]:
    """The plot of the gap along feature `j`, and that of the spread if it is off."""
    is_audit = kind_of(result) == "audit"
    predicted = result["profile_predicted"].attrs["long_name"]
    observed = result["profile_observed"].attrs["long_name"]
    gaps = _gaps(result, j)
    along, places = _placed(gaps, axis)
    if along.is_category:
        height = max(height, 130 + 24 * len(along.named))

    def draw(entry: str, table: Table, label: str, ideal: float, title: str) -> figure:
        return estimates_plot(
            {entry: table | places},
            along=along,
            label=label,
            ideal=ideal,
            ideal_name="no gap",
            tooltips={predicted: "@predicted", observed: "@observed", "rows": "@count{0,0}"},
            title=title,
            width=width,
            height=height,
        )

    label = f"observed − {predicted}" if is_audit else loss_gap_label(result)
    plots = [draw("mean ± 2 s.e.", gaps, label, 0, title)]
    # A bias alone makes errors large too, so the learned spread has to agree.
    if is_audit and _is_off(gaps["spread"]) and _is_off(result["sample_spread"].values):
        ratios = gaps | dict.fromkeys(["estimate", "lower", "upper"], gaps["spread"])
        plots.append(draw("ratio", ratios, "errors ÷ predicted spread", 1, f"{title}: spread"))
    return plots


def _gaps(result: xr.Dataset, j: int) -> Table:
    """The points of feature `j` that hold rows, with their gap as the "estimate"."""
    has_rows = result["profile_count"].values[j] > 0
    table = {name: result[f"profile_{name}"].values[j, has_rows] for name in _VARIABLES}
    gap = table["observed"] - table["predicted"]
    if kind_of(result) == "comparison":  # It stores the leader's loss as "predicted".
        gap = -gap
    return table | {"estimate": gap, "lower": gap - table["margin"], "upper": gap + table["margin"]}


def _placed(gaps: Table, axis: ColumnAxis) -> tuple[Axis, Table]:
    """The axis for some points, and their places on it. Categories are sorted by their gap."""
    along, place = axis.axis(), axis.place(gaps["position"])
    if axis.is_category:
        order = np.argsort(gaps["estimate"])
        labels = [along.named[each] for each in place[order].tolist()]
        largest_first = np.argsort(-abs(gaps["estimate"][order]))
        along = Axis.of_categories("", labels, largest_first)
        place = np.argsort(order)
    else:  # The axis spans the points only, since a few rows far out would leave them in a heap.
        along = replace(along, span=span_around(place))
    is_missing = np.isnan(gaps["position"])
    return along, {"place": place, "joined": np.where(is_missing, np.nan, place)}


def _is_off(spread: np.ndarray) -> bool:
    low, high = PLAIN_SPREAD
    return bool(((spread < low) | (spread > high)).any())
