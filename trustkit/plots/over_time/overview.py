"""All the figures over time that a result has."""

from typing import Any

import xarray as xr
from bokeh.plotting import figure

from trustkit.plots.maps import require_index
from trustkit.plots.over_time.effects import effect_plot, moments_of
from trustkit.plots.over_time.evidence import evidence_plot
from trustkit.plots.over_time.records import RecordPlots
from trustkit.plots.over_time.time_axis import TimeAxis
from trustkit.recalibration.local import LocalRecalibrator
from trustkit.recalibration.recalibrator import Recalibrator
from trustkit.saved.contents import has_periods
from trustkit.saved.opening import open_result
from trustkit.saved.stamps import kind_of
from trustkit.wording.period_captions import NO_RECORD
from trustkit.wording.repairs import is_repair, loaded_repair

WIDTH, HEIGHT = 490, 290  # Two fit side by side in a notebook and in a report.


def period_plots(
    result: Any, *, finding: int | None = None, width: int = WIDTH, height: int = HEIGHT
) -> list[figure]:
    """Draw a result period by period, with time on the axis.

    Consecutive periods share a point if they are more than 400, or have under 10 rows.

    Parameters
    ----------
    result : xarray.Dataset or LocalRecalibrator
        A monitor; an audit or a comparison that was given ``time``; or a recalibrator that was
        fitted with ``time`` or updated.
    finding : int, optional
        Draw the error in this finding's rows, in place of that in all rows.
    width, height : int

    Returns
    -------
    list of bokeh.plotting.figure
        The error, and then: of an audit the gain and the coverage; of a comparison each model's
        loss and coverage; of a monitor the evidence and the share of unfamiliar rows. A
        recalibrator has the gain and the coverage of its backtest, and of its updates, with the
        shares of its stages. A figure of which nothing is known is left out.

    Examples
    --------
    >>> import numpy as np, trustkit as tk
    >>> week = np.arange(600) // 30
    >>> y = np.random.default_rng(0).normal(2 * (week >= 10))
    >>> watched = tk.monitor(None, y, tk.Normal(np.zeros(600), std=1), time={"week": week})
    >>> [plot.title.text for plot in period_plots(watched)][:2]
    ['Error by period, in all rows', 'Evidence of a fault']
    """
    size = {"width": width, "height": height}
    if is_repair(result):
        if finding is not None:
            raise ValueError(f"finding must be None, since a repair has none, but is {finding}.")
        fix = loaded_repair(result)
        plots = backtest_plots(fix, **size) + update_plots(fix, **size)
        if not plots:
            raise ValueError(NO_RECORD)
        return plots

    result = open_result(result, "audit", "comparison", "monitor")
    if not has_periods(result):
        raise ValueError("This result has no periods. Make it again with time=, a date per row.")
    require_index(finding, "finding", result)
    error = effect_plot(result, TimeAxis(result), finding, min_rows=1, **size)
    return [error, *summary_plots(result, min_rows=1, **size)]


def summary_plots(result: xr.Dataset, min_rows: int, **size: int) -> list[figure]:
    """All but the error by period. A point of the evidence stands for at least `min_rows`."""
    time = TimeAxis(result)
    plots = RecordPlots(result, time, **size)
    match kind_of(result):
        case "monitor":
            evidence = evidence_plot(result, TimeAxis(result, min_rows), **size)
            return [evidence, *plots.unfamiliar(moments_of(result, time))]
        case "comparison":
            return plots.losses() + plots.model_coverages()
    return _backtest_plots(plots, result["loss"].attrs["long_name"])


def backtest_plots(fix: Recalibrator, **size: int) -> list[figure]:
    if not isinstance(fix, LocalRecalibrator) or fix.backtest_ is None:
        return []
    plots = RecordPlots(fix.backtest_, TimeAxis(fix.backtest_), **size)
    return _backtest_plots(plots, fix.loss_name_)


def _backtest_plots(plots: RecordPlots, loss_name: str) -> list[figure]:
    gain = plots.gain("Backtest: what a repair gains", loss_name)
    return gain + plots.coverage("Backtest: coverage")


def update_plots(fix: Recalibrator, **size: int) -> list[figure]:
    if not isinstance(fix, LocalRecalibrator) or fix.history_ is None:
        return []
    plots = RecordPlots(fix.history_, TimeAxis(fix.history_), **size)
    return [
        *plots.gain("Updates: what the repair gained", fix.loss_name_),
        *plots.coverage("Updates: coverage"),
        *plots.shares("Updates: what the repair leaned on"),
    ]
