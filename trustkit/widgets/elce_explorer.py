"""The explorer of an ELCE test."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import ipywidgets
import numpy as np
import traitlets
import xarray as xr

from trustkit.kernels.space import require_bandwidth
from trustkit.kernels.sweep import BandwidthSweep
from trustkit.measures.curves import curve_of
from trustkit.measures.evidence import gather_evidence
from trustkit.plots.calibration import CalibrationPlot
from trustkit.plots.distributions import NullHistogram
from trustkit.plots.elce_bias import STRENGTH, bias_figure, residual_label, telling_columns
from trustkit.plots.shading import Scale
from trustkit.plots.steered import HeldOutResiduals
from trustkit.predictions import Prediction
from trustkit.recalibration.steering import N_GROUPS, BiasSteering, SteeredBias
from trustkit.rows.checked import Rows
from trustkit.support.checks import require_choice
from trustkit.support.progress import progress
from trustkit.support.seeds import stream
from trustkit.widgets.frame import Explorer

STRENGTH_STOPS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0)


class ElceExplorer(Explorer):
    """One bandwidth steers both the test and a kernel ridge fit. All random draws are fixed."""

    bandwidth = traitlets.Any()
    strength = traitlets.Any(STRENGTH, help="The ridge penalty.")
    aspect = traitlets.Unicode(help="Which of the prediction's residuals is drawn.")
    pvalue = traitlets.Float(read_only=True, help="At this bandwidth, if chosen before looking.")

    def __init__(self, result: xr.Dataset, **state: Any) -> None:
        self._sweep, self._rows = BandwidthSweep(result), Rows.from_dataset(result)
        super().__init__("ELCE test", self._rows.x)
        self.set_trait("result", result)
        self._seed = int(result["seed"])
        self._aspects = {aspect.name: aspect for aspect in self._rows.prediction.aspects}
        self.bandwidth, self.columns = self._sweep.start, telling_columns(result)
        self._start_at(state, ["bandwidth", "strength", "columns", "aspect"])
        self._draw()
        aspects = ipywidgets.Dropdown(options=list(self._aspects), description="Residual")
        controls = [
            self._slider("bandwidth", "Bandwidth", self._sweep.bandwidths),
            self._slider("strength", "Ridge strength", STRENGTH_STOPS),
            *self._column_pickers(),
            *([self._mirror("aspect", aspects)] if len(self._aspects) > 1 else []),
        ]
        self._arrange(controls)
        self._on_change(["columns", "aspect"], self._draw)
        self._on_change(["bandwidth", "strength"], self._steer)

    @traitlets.validate("bandwidth", "strength")
    def _check_size(self, proposal: Any) -> float:
        require_bandwidth(proposal["value"], proposal["trait"].name)
        return float(proposal["value"])

    @traitlets.validate("aspect")
    def _check_aspect(self, proposal: Any) -> str:
        require_choice(proposal["value"], "aspect", self._aspects)
        return proposal["value"]

    def _draw(self) -> None:
        self._steering = BiasSteering(self._rows, self.columns, self._seed)
        self._fitted = lru_cache(4 * len(self._sweep.bandwidths))(self._fit)
        fit = self._steering.at(self.bandwidth, self.strength)
        if not self.aspect:
            self.aspect = self._steering.aspects[np.argmax(fit.error_before - fit.error_after)]
        self._scales: dict[str, Scale] = {}
        self._before = self._curve(fit.before, fit.y)
        wide, narrow = {"width": 520, "height": 380}, {"width": 420, "height": 380}
        low = {"height": 300}
        self._bias = bias_figure(self._steering, self._features.columns, self.columns, **wide)
        self._null = NullHistogram("ELCE²", title="The test at this bandwidth", **narrow)
        self._local = HeldOutResiduals(
            N_GROUPS, title="Held-out rows: local calibration", **wide | low
        )
        self._marginal = CalibrationPlot(
            {"before": self._before, "after": self._before},
            title="Held-out rows: overall calibration",
            **narrow | low,
        )
        for bandwidth in progress(self._sweep.bandwidths, "Fitting"):
            self._fitted(bandwidth, self.strength)
        self._steer()
        self._show([part.figure for part in (self._bias, self._null, self._local, self._marginal)])

    def _curve(self, prediction: Prediction, y: np.ndarray) -> xr.Dataset:
        """The one calibration curve that speaks of the aspect shown."""
        curves = curve_of(gather_evidence(y, prediction, stream(self._seed)))
        names = curves["curve"].values.tolist()
        is_location = self._aspects[self.aspect].family == "location"
        return curves.isel(
            curve=[names.index(self.aspect) if self.aspect in names else -is_location]
        )

    def _steady_scale(self, name: str, values: Sequence[np.ndarray]) -> Scale:
        label = residual_label(self._aspects[self.aspect])
        scale = Scale.fit(np.concatenate(values, axis=None), label, centre=0)
        self._scales[name] = self._scales.get(name, scale).widened(scale)
        return self._scales[name]

    def _fit(self, bandwidth: float, strength: float) -> tuple[SteeredBias, xr.Dataset]:
        fit = self._steering.at(bandwidth, strength)
        return fit, self._curve(fit.after, fit.y)

    def _steer(self) -> None:
        fit, curve = self._fitted(self.bandwidth, self.strength)
        test, j = self._sweep.at(self.bandwidth), self._steering.aspects.index(self.aspect)
        bias, before, after = fit.bias[j], fit.local_before[j], fit.local_after[j]
        self._bias.show(
            bias, fit.margin[j], self._steady_scale("bias", [bias[self._steering.counts > 0]])
        )
        self._local.show(before, after, self._steady_scale("local", [before, after]))
        self._marginal.show({"before": self._before, "after": curve})
        self._null.show(test.statistic, test.null)
        self.set_trait("pvalue", test.pvalue)
        self._summary.value = (
            f"<b>Overall p = {float(self.result['pvalue']):.3g}</b>; at this bandwidth, "
            f"ELCE² = {test.statistic:.3g} and p = {test.pvalue:.3g}. Only the overall p-value "
            "survives dragging the slider: the other holds for a bandwidth chosen before looking."
            "<br>The test uses all rows and columns. The bias is fitted to half of the rows, over "
            "the columns shown. On the other half, the mean squared residual goes from "
            f"{fit.error_before[j]:.4g} to {fit.error_after[j]:.4g}."
        )
