"""The explorer of Voronoi trust regions."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import traitlets
import xarray as xr

from trustkit.measures.evidence import Evidence
from trustkit.plots.calibration import Curves
from trustkit.plots.changes import PAGE, Changes, change
from trustkit.plots.distributions import DistanceCdf
from trustkit.regions.merging import THRESHOLD_STOPS
from trustkit.regions.rescoring import Rescorer
from trustkit.support.checks import require_count, require_fraction, warn
from trustkit.support.text import counted
from trustkit.widgets import layout
from trustkit.widgets.map_explorer import MAX_PREPARED_ROWS, SIDE_WIDTH, MapExplorer
from trustkit.widgets.parcel import State
from trustkit.wording.summaries import verdict_shares

MIN_CELLS_STOPS = (30, 3, 100, 5, 20, 50, 10, 7, 15, 200, 500, 2, 1)  # As a file takes them in.


class VoronoiExplorer(MapExplorer):
    """Merges and scores again as the sliders move. A selection follows the cell that was tapped."""

    quantile = traitlets.Any(help="None keeps the threshold that the result was made with.")
    min_cells = traitlets.Any()
    swapped = traitlets.Bool(False, help="Whether the reference is the model under test.")
    _merging = ("quantile", "min_cells", "swapped")
    _settings = (*_merging, *MapExplorer._settings)

    def __init__(self, result: xr.Dataset, for_report: bool, **state: Any) -> None:
        self._rescorer, self._given_threshold = Rescorer(result), float(result["threshold"])
        super().__init__("Voronoi trust regions", result, for_report, side_height=325)
        self._is_small = result.sizes["sample"] <= MAX_PREPARED_ROWS
        n_kept = 2 * len(THRESHOLD_STOPS) if self._is_small else 1
        self._scored_at = lru_cache(n_kept)(self._rescorer.at)
        self._words = lru_cache(2)(self._words)  # type: ignore[method-assign]
        quantile = float(result["threshold_quantile"])
        self.quantile = None if np.isnan(quantile) else quantile
        self._stops = (None, *THRESHOLD_STOPS) if self.quantile is None else THRESHOLD_STOPS
        self.min_cells, self.color = int(result["min_cells"]), "verdict_any_threshold"
        self._given = {(self.quantile, self.min_cells, False): result}
        region = state.pop("region", None)
        self._start_at(state)
        self.set_trait("result", self._result_at(self.quantile, self.min_cells, self.swapped))
        self.region = region
        self._cdf = DistanceCdf(result, title="Distances", width=SIDE_WIDTH, height=215)
        self._blocks = self._arrange()
        self._launch()

    def _arrange(self) -> list[layout.Block]:
        swap = layout.control("switch", "swapped", "Swap base and reference")
        controls = layout.controls(
            layout.control("slider", "quantile", "Threshold quantile", self._stops),
            layout.control("slider", "min_cells", "Outlier below (cells)", sorted(MIN_CELLS_STOPS)),
            *self._map_controls(has_axes=self.result.sizes["feature"] != 2),
            *([swap] if "reference" in self.result else []),
            layout.control("next", "region", "Next worst region"),
        )
        figures = layout.figures(self._map.figure, [self._cdf.figure, self._calibration.figure])
        return [controls, figures, *(layout.text(slot=k) for k in ("counts", "caveat", "selected"))]

    @traitlets.validate("quantile", "min_cells", "swapped")
    def _check_setting(self, proposal: Any) -> Any:
        name, value = proposal["trait"].name, proposal["value"]
        if name == "quantile" and value is not None:
            require_fraction(value, name, ends=True)
        elif name == "min_cells":
            require_count(value, name)
        elif name == "swapped" and value and "reference" not in self.result:
            raise ValueError("This result holds no reference to swap with. Use tk.trust_regions.")
        return value

    def _result_at(self, quantile: float | None, min_cells: int, swapped: bool) -> xr.Dataset:  # type: ignore[override]
        if (quantile, min_cells, swapped) in self._given:  # Scoring a million rows takes 500 MB.
            return self._given[quantile, min_cells, swapped]
        threshold = self._given_threshold if quantile is None else None
        return self._scored_at(
            quantile=quantile, threshold=threshold, min_cells=min_cells, swapped=swapped
        )

    def _curves(self, measure: Callable[[Evidence], xr.Dataset], **merging: Any) -> Curves:
        return measure(self._rescorer.rows_and_evidence(merging.get("swapped", False))[1])

    def _update(self, name: str) -> None:
        if name in self._merging:
            units = self._map.units_over(self.columns)
            before = self._map.region_of(self.result, units)
            self.set_trait("result", self._result_at(self.quantile, self.min_cells, self.swapped))
            if float(self.result["threshold"]) == 0:
                warn("The threshold is zero, so no cells merge. Raise the quantile.")
            if self.region is not None:
                if self._anchor is None or self.region not in before[self._anchor :][:1]:
                    self._anchor = int((before == self.region).argmax())
                self.region = self._map.region_of(self.result, units)[self._anchor]
        super()._update(name)

    def _words(self, verdict: str, **merging: Any) -> Changes:
        result = self._result_at(**merging)
        threshold = float(result["threshold"])
        regions = counted(result.sizes["region"], "region")
        outliers = counted(int(result.variables["is_outlier"].values.sum()), "outlier")
        model = "reference" if merging["swapped"] else "base"
        counts = (
            f"{regions} ({outliers}) at threshold {threshold:.3g}, testing the "
            f"{model} model. {verdict_shares(result, verdict)}"
        )
        if verdict == "verdict":
            caveat = "These verdicts hold for a threshold chosen before looking."
        elif merging["quantile"] in THRESHOLD_STOPS:
            caveat = (
                f"“Miscalibrated” holds over all {len(THRESHOLD_STOPS)} stops of the threshold "
                "slider at once, so drag it freely. That does not cover the other controls."
            )
        else:
            caveat = "This threshold is not one of the stops that “miscalibrated” holds over."
        words = change(PAGE, counts=counts, caveat=caveat)
        return super()._words(verdict, **merging) | words | self._cdf.show(threshold)

    def _ahead(self, state: State) -> Iterator[list[State]]:
        stops = list(dict.fromkeys([state["quantile"], *(self._stops if self._is_small else ())]))
        yield self._in_every_color(state, quantile=stops)
        if self.result.sizes["feature"] != 2:
            yield from self._over_other_columns(state)
        swaps = [state["swapped"], not state["swapped"]][: 1 + ("reference" in self.result)]
        yield self._in_every_color(state, swapped=swaps, quantile=stops)
        for min_cells in MIN_CELLS_STOPS:
            yield self._in_every_color(state | {"min_cells": min_cells}, quantile=stops)
