"""The distribution of the cells' distances, of a test's statistic, and of outcomes' ranks."""

import re
from typing import Any

import numpy as np
import xarray as xr
from bokeh.plotting import figure

from trustkit.plots.axes import Axis
from trustkit.plots.changes import Changes, apply, change, span
from trustkit.plots.marks import add_legend
from trustkit.plots.shading import Scale, is_skewed
from trustkit.plots.style import BLUE, INK, RED, SKY, blank
from trustkit.saved.opening import open_result

MAX_STEPS = 200  # As many as the eye can tell apart.
N_BARS = 30  # The root of the usual number of resamples.


class DistanceCdf:
    def __init__(self, regions: xr.Dataset, **size: Any) -> None:
        self._sorted = np.sort(regions["cell_distance"].values)
        n_cells, positive = len(self._sorted), self._sorted[self._sorted > 0]
        scale, ends = "linear", Axis.around("", self._sorted, 0).span
        if is_skewed(positive):  # Zeros, and the very smallest distances, lie off the left edge.
            scale, ends = "log", (np.quantile(positive, 0.005) / 1.5, positive[-1] * 1.5)
        metric = regions["metric"].item().replace("_", " ")
        metric = re.sub("wasserstein|hellinger|bures", lambda name: name[0].title(), metric)
        labels = "distance" if metric == "given" else f"distance ({metric})", "share of cells"
        self.figure = plot = blank(
            *labels, x_axis_type=scale, x_range=ends, y_range=(0, 1.03), **size
        )
        self._left, ranks = ends[0], np.unique(np.linspace(0, n_cells - 1, MAX_STEPS).astype(int))
        x = np.r_[self._left, self._sorted[ranks].clip(self._left)]
        cdf = plot.step(x, np.r_[0, ranks + 1] / n_cells, mode="after", color=BLUE, line_width=2)
        self._marker = plot.line([], [], color=RED, line_width=2, line_dash="dashed")
        add_legend(plot, {"at most this distance": [cdf], "threshold": [self._marker]})

    def show(self, threshold: float) -> Changes:
        share = np.searchsorted(self._sorted, threshold, side="right") / len(self._sorted)
        x = max(threshold, self._left)
        return change(self._marker, x=np.array([self._left, x, x]), y=np.array([share, share, 0]))


def distance_cdf(
    regions: xr.Dataset, *, title: str = "Distances", width: int = 420, height: int = 300
) -> figure:
    """The cumulative distribution of the cells' distances, with the merge threshold on it.

    Figure 7 of Walker, Bien and Hanebeck, "Voronoi Trust Regions for Local Calibration Testing in
    Supervised Machine Learning Models".

    Parameters
    ----------
    regions : xarray.Dataset
        From ``merge_regions`` or ``trust_regions``.
    title : str
    width, height : int

    Returns
    -------
    bokeh.plotting.figure

    Examples
    --------
    >>> import trustkit as tk
    >>> distance_cdf(tk.merge_regions(tk.tessellate([0, 1, 2]), [1, 2, 9])).yaxis.axis_label
    'share of cells'
    """
    regions = open_result(regions, "regions", "scored")
    if "cell_distance" not in regions:
        raise ValueError("distance_cdf needs Voronoi regions, from merge_regions or trust_regions.")
    cdf = DistanceCdf(regions, title=title, width=width, height=height)
    apply(cdf.show(float(regions["threshold"])))
    return cdf.figure


class NullHistogram:
    def __init__(self, label: str, **size: Any) -> None:
        self.figure = plot = blank(label, "resamples", x_range=(0, 1), y_range=(0, 1), **size)
        plot.xaxis.ticker.desired_num_ticks = 4
        self._bars = plot.quad(left=[], right=[], top=[], bottom=0, color=SKY)
        self._observed = plot.vspan([], color=RED, line_width=3)
        add_legend(plot, {"if calibrated": [self._bars], "observed": [self._observed]})

    def show(self, values: np.ndarray, *others: np.ndarray) -> Changes:
        """The statistic, followed by its null. The axes hold the other tests too, and stay put."""
        counts, edges = np.histogram(values[1:], N_BARS)
        highest = max(np.histogram(test[1:], N_BARS)[0].max() for test in (values, *others))
        return (
            change(self._bars, left=edges[:-1], right=edges[1:], top=counts.astype(np.int32))
            | change(self._observed, x=values[:1])
            | span(self.figure.x_range, *Axis.around("", values, *others).span)
            | span(self.figure.y_range, 0, 1.05 * Scale.fit(np.r_[0, highest], "", log=False).high)
        )


def null_histogram(
    test: xr.Dataset, *, title: str | None = None, width: int = 420, height: int = 300
) -> figure:
    """An ELCE test's statistic beside its values for a calibrated model.

    Parameters
    ----------
    test : xarray.Dataset
        From ``elce_test``.
    title : str
    width, height : int

    Returns
    -------
    bokeh.plotting.figure

    Examples
    --------
    >>> import trustkit as tk
    >>> x = np.linspace(-1, 1, 50)
    >>> test = tk.elce_test(x, x > 0, tk.Probabilities(np.full(50, 0.5)), bandwidth=1, rng=0)
    >>> null_histogram(test).title.text
    'ELCE test: p = 0.001'
    """
    test = open_result(test, "elce_test")
    if test.sizes["resample"] == 0:
        raise ValueError('A test with null="bound" has no null distribution. Use null="simulate".')
    label = "largest standardised ELCE²" if test["method"].item() == "ladder" else "ELCE²"
    title = f"ELCE test: p = {float(test['pvalue']):.3g}" if title is None else title
    histogram = NullHistogram(label, title=title, width=width, height=height)
    apply(histogram.show(np.append(test["statistic"], test["null_distribution"])))
    return histogram.figure


def histogram_plot(
    histogram: xr.Dataset, *, title: str | None = None, width: int = 420, height: int = 300
) -> figure:
    """Draw a rank or PIT histogram, with the band that a calibrated model's stays within.

    A slope shows a bias, a U shows too little spread, and a dome too much.

    Parameters
    ----------
    histogram : xarray.Dataset
        From ``rank_histogram`` or ``pit_histogram``.
    title : str, optional
    width, height : int

    Returns
    -------
    bokeh.plotting.figure

    Examples
    --------
    >>> import trustkit as tk
    >>> histogram_plot(tk.rank_histogram([0, 2, 2], tk.Ensemble([[1, 3]] * 3))).title.text
    'Rank histogram'
    """
    if not isinstance(histogram, xr.Dataset) or not {"expected", "left"} <= {*histogram.variables}:
        raise ValueError("histogram_plot draws tk.rank_histogram or tk.pit_histogram. Pass that.")
    left, right, expected = (histogram[name].values for name in ("left", "right", "expected"))
    top, lower, upper = (histogram[k].values / expected for k in ("observed", "lower", "upper"))
    statistic = histogram["statistic"].item()
    plot = blank(
        "share of the forecast below the outcome",
        "observed ÷ expected",
        title=f"{statistic[0].upper()}{statistic[1:]} histogram" if title is None else title,
        width=width,
        height=height,
        x_range=(0, 1),
        y_range=(0, 1.05 * max(top.max(), upper.max())),
    )
    bars = plot.quad(left, right, top, 0, color=SKY, line_color="white")
    band = plot.quad(left, right, upper, lower, color=INK, alpha=0.15, line_color=None)
    ideal = plot.line([0, 1], [1, 1], color=INK, line_dash="dashed")
    add_legend(plot, {"outcomes": [bars], "calibrated": [ideal], "its 95% band": [band]})
    return plot
