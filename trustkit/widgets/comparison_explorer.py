"""The explorer of a comparison: an audit's, with two models where that has one."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import traitlets
import xarray as xr

from trustkit.measures.evidence import Evidence, gather_evidence
from trustkit.plots.audits import stake_plot
from trustkit.plots.calibration import Curves
from trustkit.plots.changes import PAGE, ByRegion, Changes, change
from trustkit.predictions import Probabilities
from trustkit.support.computing import stream
from trustkit.widgets import layout
from trustkit.widgets.audit_explorer import AuditExplorer
from trustkit.widgets.region_explorer import HINT
from trustkit.wording import comparisons


class ComparisonExplorer(AuditExplorer):
    """Which model is better and by how much; the columns; and the places where that differs."""

    color = traitlets.Unicode("sample_best")

    def _add_opening(self) -> None:
        result = self.result
        self._blocks.append(layout.text(comparisons.conclusion(result), tag="strong"))
        self._blocks += map(layout.text, comparisons.gap_sentences(result))
        self._blocks.append(layout.table(comparisons.table(result)))
        self._add_explained("stake", stake_plot(result))

    def _column_sentences(self) -> list[str]:
        return []

    def _last_heading(self) -> str:
        return "Where each model is ahead"

    def _add_findings(self) -> None:
        self._add_map("finding", "Next finding" if self._sentences else "")
        if not self._for_report:
            rest = comparisons.rest_sentences(self.result)
            self._blocks += [layout.text(line[0].upper() + line[1:]) for line in rest]

    @cached_property
    def _models(self) -> dict[str, Evidence]:
        """The leader and the runner-up. Of more than two classes, each one's likeliest counts."""
        rows, found = self._map.plane.rows, {}
        assert rows is not None and rows.reference is not None
        for role, prediction in (("leader", rows.prediction), ("runner_up", rows.reference)):
            name, y = self.result[role].item(), rows.y
            if isinstance(prediction, Probabilities) and len(prediction.classes) > 2:
                chances = prediction.expected()
                name, y = f"{name}: likeliest class", 1.0 * (y == chances.argmax(axis=1))
                prediction = Probabilities(chances.max(axis=1))
            draws = stream(int(self.result["seed"]))
            found[name] = gather_evidence(y, prediction, draws, weights=rows.weights)
        return found

    def _curves(self, measure: Callable[[Evidence], xr.Dataset], **merging: Any) -> Curves:
        """One curve for each model, so that a colour means a model."""
        curves = {}
        for name, evidence in self._models.items():
            every = measure(evidence)
            last = f": {every['curve'].values[-1]}" * (every.sizes["curve"] > 1)
            curves[name + last] = every.isel(curve=[-1])
        return curves

    def _sentence(self, result: xr.Dataset, region: int, verdict: str) -> str:
        is_told = result["n_samples"].values[region] >= self._min_rows
        return str(result["description" if is_told else "place"].values[region])

    def _words(self, verdict: str, **merging: Any) -> Changes:
        result, regions = self.result, np.arange(self.result.sizes["region"], dtype=np.int32)
        sentences = [f"Selected: {self._sentence(result, k, verdict)}" for k in regions.tolist()]
        words = change(PAGE, selected=ByRegion(HINT, sentences), ranking=regions)
        return words | self._map.tooltips(result, verdict)
