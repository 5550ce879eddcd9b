"""The explorer of an ELCE test."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import traitlets
import xarray as xr

from trustkit.kernels.space import require_bandwidth
from trustkit.kernels.sweep import BandwidthSweep
from trustkit.measures.curves import curve_of
from trustkit.measures.evidence import gather_evidence
from trustkit.plots.axes import Axis
from trustkit.plots.bias import BiasGrid, HeldOutResiduals
from trustkit.plots.calibration import CalibrationPlot
from trustkit.plots.changes import PAGE, Changes, change
from trustkit.plots.columns import Names, checked_columns
from trustkit.plots.distributions import NullHistogram
from trustkit.plots.plane import Plane
from trustkit.plots.shading import Scale
from trustkit.predictions import Prediction
from trustkit.predictions.aspects import Family
from trustkit.recalibration.grid_ridge import GRID_CELLS, N_GROUPS, GridFit, GridRidge
from trustkit.rows.checked import Rows
from trustkit.rows.design import SamplingDesign
from trustkit.support.checks import require_choice
from trustkit.support.computing import stream
from trustkit.widgets import layout
from trustkit.widgets.explorer import Explorer
from trustkit.widgets.parcel import Part, State, varied
from trustkit.wording.checks import residual_name

STRENGTH_STOPS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0)  # Half decades about 10.


class ElceExplorer(Explorer):
    """One bandwidth steers both the test and a kernel ridge fit. All random draws are fixed."""

    bandwidth = traitlets.Any()
    strength = traitlets.Any(10.0, help="The ridge penalty.")
    aspect = traitlets.Unicode(help="Which of the prediction's residuals is drawn.")
    pvalue = traitlets.Float(read_only=True, help="At this bandwidth, if chosen before looking.")
    _settings = ("bandwidth", "strength", "columns", "aspect")

    def __init__(self, result: xr.Dataset, for_report: bool, **state: Any) -> None:
        super().__init__("ELCE test", for_report)
        self._sweep, self._rows = BandwidthSweep(result), Rows.from_dataset(result)
        self._plane, self._seed = Plane(result.drop_vars("y"), by_rank=False), int(result["seed"])
        self._aspects = {aspect.label: aspect for aspect in self._rows.prediction.aspects}
        self._steering = lru_cache(2)(self._steer)
        self._fit = lru_cache(4 * len(self._sweep.bandwidths))(self._fit_at)
        self.set_trait("result", result)
        self.bandwidth, self.columns = self._sweep.start, self._telling_columns()
        self._start_at(state)
        if not self.aspect:
            fit = self._fit(self.columns, self.bandwidth, self.strength)
            self.aspect = list(self._aspects)[np.argmax(fit.error_before - fit.error_after)]
        self._blocks = self._arrange()
        self._parts = [Part(self._tested, ("bandwidth",)), Part(self._fitted, self._settings)]
        self._launch()

    def _telling_columns(self) -> Names:
        """The two columns that scored highest alone, if the test tried that, or else the first."""
        columns = self._plane.columns
        kernels, scores = self.result["rung_kernel"].values, self.result["score"].values
        best = np.array([scores[kernels == f"column {n}"].max(initial=0) for n in columns.names])
        best[[len(categories) > GRID_CELLS[2] for categories in columns.categories]] = -1
        chosen = np.argsort(-best, kind="stable")[: max(1, min(2, (best >= 0).sum()))]
        return tuple(columns.names[j] for j in np.sort(chosen))

    def _arrange(self) -> list[layout.Block]:
        controls = layout.controls(
            layout.control("slider", "bandwidth", "Bandwidth", self._sweep.bandwidths),
            layout.control("slider", "strength", "Ridge strength", STRENGTH_STOPS),
            layout.control("axes", "columns", "", self._plane.offered),
            layout.control("menu", "aspect", "Residual", list(self._aspects)),
        )
        self._bias = BiasGrid(title="Estimated bias", width=520, height=380)
        label = "standardised ELCE²" if self.result.sizes["resample"] > 1 else "ELCE²"
        self._null = NullHistogram(label, title="The test at this bandwidth", width=420, height=380)
        title = "Held-out rows: local calibration"
        self._local = HeldOutResiduals(N_GROUPS, title=title, width=520, height=300)
        two = self._rows[:2]
        some = self._curve(two.prediction, two.y, self.aspect, SamplingDesign(len(two)))
        size = {"title": "Held-out rows: overall calibration", "width": 420, "height": 300}
        self._marginal = CalibrationPlot({"before": some, "after": some}, self._min_rows, **size)
        figures = (each.figure for each in (self._bias, self._null, self._local, self._marginal))
        return [controls, layout.figures(*figures), *(layout.text(slot=k) for k in ("test", "fit"))]

    @traitlets.validate("columns")
    def _check_columns(self, proposal: Any) -> Names:
        self._steering(columns := checked_columns(self._plane.columns, proposal["value"]))
        return columns

    @traitlets.validate("bandwidth", "strength")
    def _check_size(self, proposal: Any) -> float:
        require_bandwidth(proposal["value"], proposal["trait"].name)
        return float(proposal["value"])

    @traitlets.validate("aspect")
    def _check_aspect(self, proposal: Any) -> str:
        require_choice(proposal["value"], "aspect", self._aspects)
        return proposal["value"]

    def _update(self, name: str) -> None:
        self.set_trait("pvalue", self._sweep.at(self.bandwidth).pvalue)

    def _steer(self, columns: Names) -> GridRidge:
        values = self._rows.x.values[:, [self._plane.features.index(name) for name in columns]]
        return GridRidge(self._rows[~np.isnan(values).any(axis=1)], columns, self._seed)

    def _fit_at(self, columns: Names, bandwidth: float, strength: float) -> GridFit:
        return self._steering(columns).at(bandwidth, strength)

    def _curve(
        self, prediction: Prediction, y: np.ndarray, aspect: str, design: SamplingDesign
    ) -> xr.Dataset:
        """The one calibration curve that speaks of the aspect shown."""
        curves = curve_of(gather_evidence(y, prediction, design, stream(self._seed)))
        names = curves["curve"].values.tolist()
        is_location = self._aspects[aspect].family is Family.LOCATION
        return curves.isel(curve=[names.index(aspect) if aspect in names else -is_location])

    def _tested(self, bandwidth: float) -> Changes:
        test = self._sweep.at(bandwidth)
        words = (
            f"Overall p = {float(self.result['pvalue']):.3g}; at this bandwidth, "
            f"ELCE² = {test.statistic:.3g} and p = {test.pvalue:.3g}. Only the overall p-value "
            "survives dragging the slider: the other holds for a bandwidth chosen before looking."
        )
        others = (self._sweep.at(width).standardised() for width in self._sweep.bandwidths)
        return self._null.show(test.standardised(), *others) | change(PAGE, test=words)

    def _fitted(self, bandwidth: float, strength: float, columns: Names, aspect: str) -> Changes:
        """Scales hold the fits at all bandwidths, so that they stay put under its slider."""
        j = list(self._aspects).index(aspect)
        fits = [self._fit(columns, each, strength) for each in (bandwidth, *self._sweep.bandwidths)]
        fit, local = fits[0], [(f.local_before[j], f.local_after[j]) for f in fits]
        stages = {"before": fit.before, "after": fit.after}
        curves = {k: self._curve(each, fit.y, aspect, fit.design) for k, each in stages.items()}
        words = (
            "The test uses all rows and columns. The bias is fitted to half of the rows that have "
            "the columns shown. On the other half, the mean squared residual goes from "
            f"{fit.error_before[j]:.4g} to {fit.error_after[j]:.4g}."
        )
        return (
            self._bias_changes(columns, fits, j, residual_name(self._aspects[aspect]))
            | self._local.show(*local[0], Scale.fit(np.array(local), "", centre=0).high)
            | self._marginal.show(curves)
            | change(PAGE, fit=words)
        )

    def _bias_changes(self, columns: Names, fits: list[GridFit], j: int, label: str) -> Changes:
        steering, axes = self._steering(columns), [self._plane.axis(name) for name in columns]
        bands = np.array([(fit.bias[j], fit.margin[j]) for fit in fits])
        bias, margin = bands.swapaxes(0, 1)
        if len(columns) == 1:
            up = Axis.around(label, bias - margin, bias + margin, 0)
            return self._bias.show_curve(axes[0], steering.axes[0], bands[0], up)
        scale = Scale.fit(bias[:, steering.counts > 0], label, centre=0)
        return self._bias.show_map(axes, steering.axes, steering.counts, bands[0], scale)

    def _ahead(self, state: State) -> Iterator[list[State]]:
        bandwidths = [state["bandwidth"], *self._sweep.bandwidths]
        yield varied(state, bandwidth=bandwidths)
        aspects = dict.fromkeys([state["aspect"], *self._aspects])
        for line in varied(state, aspect=aspects, strength=[state["strength"], *STRENGTH_STOPS]):
            yield varied(line, bandwidth=bandwidths)
