"""What an audit says besides its regions: the stake, the error along columns, and the repair."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from bokeh.plotting import figure

from trustkit.measures.profiles import patches, profile_at
from trustkit.plots.axes import Axis, estimates_plot
from trustkit.plots.calibration import MIN_JOINED
from trustkit.plots.canvas import Canvas
from trustkit.plots.changes import Changes, apply, change
from trustkit.plots.columns import ColumnAxis, Names
from trustkit.plots.marks import DASHED
from trustkit.plots.plane import Plane, shuffled
from trustkit.plots.shading import Scale
from trustkit.saved.contents import is_searched_partition
from trustkit.saved.opening import open_result
from trustkit.saved.stamps import kind_of
from trustkit.support.checks import require_count
from trustkit.support.text import number
from trustkit.wording.audits import LEAST_IMPORTANCE, column_sentence

HOW_TO_READ = {
    "stake": "A repair helps if its whole bar lies to the right of the dashed line.",
    "profiles": "Where a bar misses the dashed line, the model is off for those values. A "
    "positive gap means that more was observed than predicted.",
    "findings": "The map colours each row by its verdict. Tap a region, or choose a finding if "
    "there is one, to see its rows. In a calibration plot, a sound model's points lie on the "
    "diagonal.",
    "repair": "Each dot is a row, coloured by the mean error of those near it: red where more was "
    "observed than predicted, blue where less, and grey where chance could explain the gap.",
    "calibration": "A calibrated model's points lie on the diagonal, within their bars. Faults "
    "that cancel between groups of rows do not show here.",
    "null": "The bars show what a calibrated model would score by chance. A score far to their "
    "right is evidence of a fault.",
    "bias": "Colour is the mean error of nearby rows. It describes, and is no test: noise alone "
    "draws patterns too.",
}
PLAIN_SPREAD = (0.8, 1.25)  # A column along which the spread stays within these gets no plot of it.
FEW_CATEGORIES = 12  # As many as `patches` keeps apart.
_PATCH_LINES = ("mean", "± 2 s.e.", "rows")


def how_to_read(result: xr.Dataset) -> dict[str, str]:
    """The captions of figures, by topic. A comparison's figures have their own."""
    if "leader" not in result:
        return HOW_TO_READ
    leader, rival = result["leader"].item(), result["runner_up"].item()
    return {
        "stake": f"A model is worse than {leader} if its whole bar lies right of the dashed line.",
        "profiles": f"Where a bar lies wholly below zero, {leader} is better for those values. "
        f"Above zero, {rival} is.",
        "findings": "The map colours each row by the model that is shown to be better in its "
        "place. Tap a place, or choose a finding if there is one, to see the two models' "
        "calibration there.",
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
    result = open_result(result, "audit", "comparison")
    is_audit = kind_of(result) == "audit"
    if is_searched_partition(result):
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
    points = {"place": np.arange(len(names)), "estimate": gap, "lower": lower, "upper": upper}
    return estimates_plot(
        Axis.of_categories("", names, width=width),
        label,
        {f"{key[0]}, with its interval": points},
        (key[1], 0),
        title=heading if title is None else title,
        width=width,
        height=height or 130 + 30 * len(names),
    )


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
    is_audit = kind_of(result) == "audit"
    require_count(max_columns, "max_columns")
    if "importance" not in result or (is_audit and not column_sentence(result)):
        return []
    plane, importance, plots = Plane(result), result["importance"].values, []
    ranked = np.argsort(-importance, kind="stable")
    readable = [j for j in ranked if importance[j] >= LEAST_IMPORTANCE and plane.is_plain[j]]
    names = [result[f"profile_{side}"].attrs["long_name"] for side in ("predicted", "observed")]
    label = f"observed − {names[0]}" if is_audit else loss_gap_label(result)
    tooltips = [(names[0], "@predicted"), (names[1], "@observed"), ("rows", "@count{0,0}")]
    for rank, j in enumerate(readable[:max_columns], start=1):
        along, points = _profile(result, plane, j, sign=1 if is_audit else -1)
        title, needed = f"{rank}. {plane.features[j]}", 130 + 24 * len(along.named)
        tall = max(height, needed) if along.is_category else height
        draw = partial(estimates_plot, along, tooltips=tooltips, width=width, height=tall)
        plots.append(draw(label, {"mean ± 2 s.e.": points}, ("no gap", 0), title=title))
        # A bias alone makes errors large too, so the learned spread has to agree.
        if is_audit and _is_off(points["spread"]) and _is_off(result["sample_spread"].values):
            ratios = points | dict.fromkeys(["estimate", "lower", "upper"], points["spread"])
            ratio, title = "errors ÷ predicted spread", f"{title}: spread"
            plots.append(draw(ratio, {"ratio": ratios}, ("no gap", 1), title=title))
    return plots


def _is_off(spread: np.ndarray) -> bool:
    return bool(((spread < PLAIN_SPREAD[0]) | (spread > PLAIN_SPREAD[1])).any())


def _profile(result: xr.Dataset, plane: Plane, j: int, sign: int) -> tuple[Axis, dict[str, Any]]:
    """The axis, and the points that hold rows. Categories are sorted by their error."""
    axis, filled = plane.axis(plane.features[j]), result["profile_count"].values[j] > 0
    names = ("position", "predicted", "observed", "margin", "spread", "count")
    points = {name: result[f"profile_{name}"].values[j, filled] for name in names}
    error, margin = sign * (points["observed"] - points["predicted"]), points["margin"]
    along, place = axis.axis(), axis.place(points["position"])
    if axis.is_category:
        order = np.argsort(error)
        labels = [along.named[each] for each in place[order].tolist()]
        along = Axis.of_categories("", labels, np.argsort(-abs(error[order])))
        place = np.argsort(order)
    else:  # A few rows far out would leave the points in a heap.
        along = along._replace(span=Axis.around("", place).span)
    points |= {"place": place, "joined": np.where(np.isnan(points["position"]), np.nan, place)}
    return along, points | {"estimate": error, "lower": error - margin, "upper": error + margin}


def _patches(axes: list[ColumnAxis]) -> np.ndarray:
    """Each of many categories is a patch by itself, since its neighbours are not like it."""
    widest = max(axes, key=lambda axis: len(axis.categories))
    if len(widest.categories) <= FEW_CATEGORIES:
        return patches(axes[0].place(), axes[-1].place())
    _, category, sizes = np.unique(widest.place(), return_inverse=True, return_counts=True)
    return np.unique(np.where(sizes[category] < MIN_JOINED, -1, category), return_inverse=True)[1]


class RepairMaps:
    """Maps of means over patches, side by side in one colour scale."""

    def __init__(self, result: xr.Dataset, plane: Plane, **size: Any) -> None:
        assert plane.rows is not None
        self._plane, self._design = plane, plane.rows.design
        if "sample_difference" in result:
            self._label = loss_gap_label(result)
            self._values = {"The gap in loss": -result["sample_difference"].values}
        else:
            before, after = result["sample_residual_before"], result["sample_residual_after"]
            self._label = before.attrs["long_name"]
            self._values = {
                "Before: the model": before.values,
                "After: its local repair, on held-out rows": after.values,
            }
        self._canvases = [Canvas(_PATCH_LINES, title=title, **size) for title in self._values]
        self.figures = [canvas.figure for canvas in self._canvases]
        self._zeros = {plot: plot.hspan([], **DASHED) for plot in self.figures}

    def over(self, columns: Names, kept: np.ndarray) -> Changes:
        """Over a single column, each row stands at its patch's mean."""
        axes = [self._plane.axis(name) for name in columns]
        patch = _patches(axes)
        sizes = np.bincount(patch)
        profiles = [
            profile_at(patch, patch, np.zeros(len(patch)), values, self._design)
            for values in self._values.values()
        ]
        scale = Scale.fit(np.array([p.observed for p in profiles]), self._label, centre=0)
        is_map, changes = len(axes) == 2, Changes()
        up = axes[1].axis() if is_map else Axis.around(self._label, scale.low, scale.high)
        for canvas, (*_, mean, margin) in zip(self._canvases, profiles, strict=True):
            y = axes[1].scatter() if is_map else mean[patch]
            changes |= (
                canvas.axes(axes[0].axis(), up)
                | canvas.dots(axes[0].scatter()[kept], y[kept])
                | canvas.groups(patch[kept])
                | canvas.color_by(np.where(abs(mean) > margin, mean, 0), scale, is_by_group=True)
                | canvas.bar(scale if is_map else None)
                | canvas.tooltips(dict(zip(_PATCH_LINES, (mean, margin, sizes), strict=True)))
                | change(canvas.figure.ygrid[0], visible=not is_map)
                | change(self._zeros[canvas.figure], y=[] if is_map else [0])
            )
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

    Each row takes the mean error of its patch of the map, which holds about 150 rows or more. A
    patch is grey if that lies within two standard errors of zero.

    Parameters
    ----------
    result : xarray.Dataset
        From ``audit``. One from ``compare`` gets a single map, of the gap in loss.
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
    result = open_result(result, "audit", "comparison")
    if is_searched_partition(result):
        return []
    plane = Plane(result)
    maps = RepairMaps(result, plane, width=width, height=height)
    apply(maps.over(plane.chosen(columns), shuffled(result.sizes["sample"], max_rows)))
    return maps.figures
