"""The explorer of Voronoi trust regions."""

from functools import lru_cache
from typing import Any

import ipywidgets
import numpy as np
import traitlets
import xarray as xr
from bokeh.models import Column, LayoutDOM

from trustkit.measures.evidence import Evidence
from trustkit.plots.distributions import DistanceCdf
from trustkit.regions.merging import THRESHOLD_STOPS
from trustkit.regions.rescoring import Rescorer
from trustkit.rows.phrases import counted
from trustkit.support.checks import require_count, require_fraction, warn
from trustkit.support.progress import progress
from trustkit.widgets.frame import GIVEN
from trustkit.widgets.region_explorer import SIDE_WIDTH, MapExplorer
from trustkit.wording.summaries import verdict_shares

MIN_CELLS_STOPS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 200, 500)
_MOST_PREPARED_ROWS = 200_000  # Up to here, all thresholds are scored before the explorer opens.


class VoronoiExplorer(MapExplorer):
    """Merges and scores again as the sliders move. A selection follows the cell that was tapped."""

    quantile = traitlets.Any(help="None keeps the threshold that the result was made with.")
    min_cells = traitlets.Any()
    swapped = traitlets.Bool(False, help="Whether the reference is the model under test.")

    def __init__(self, result: xr.Dataset, **state: Any) -> None:
        super().__init__("Voronoi trust regions", result)
        self._rescorer, self._given_threshold = Rescorer(result), float(result["threshold"])
        is_small = result.sizes["sample"] <= _MOST_PREPARED_ROWS
        self._scored_at = lru_cache(2 * len(THRESHOLD_STOPS) if is_small else 1)(self._rescorer.at)
        self._has_reference = "reference" in result
        quantile = float(result["threshold_quantile"])
        self.quantile = None if np.isnan(quantile) else quantile
        self.min_cells, self.color = int(result["min_cells"]), "verdict_any_threshold"
        stops = (GIVEN, *THRESHOLD_STOPS) if self.quantile is None else THRESHOLD_STOPS
        region = state.pop("region", None)
        self._start_at(
            state, ["quantile", "min_cells", "swapped", "color", "columns", "reach", "region"]
        )
        for stop in progress(THRESHOLD_STOPS if is_small else (), "Scoring thresholds"):
            self._rescore(stop)
        self.set_trait("result", self._rescore(self.quantile))
        self.region = region

        swap = ipywidgets.Checkbox(description="Swap base and reference", indent=False)
        swap.disabled = not self._has_reference
        controls = [
            self._slider("quantile", "Threshold quantile", stops),
            self._slider("min_cells", "Outlier below (cells)", MIN_CELLS_STOPS),
            self._color_picker(),
            *(self._column_pickers() if result.sizes["feature"] > 2 else []),
            self._mirror("swapped", swap),
            self._next_button(),
        ]
        self._arrange(controls)
        self._launch()
        self._on_change(["quantile", "min_cells", "swapped"], self._merge_again)

    @traitlets.validate("quantile", "min_cells", "swapped")
    def _check_setting(self, proposal: Any) -> Any:
        name, value = proposal["trait"].name, proposal["value"]
        if name == "quantile" and value is not None:
            require_fraction(value, name, ends=True)
        elif name == "min_cells":
            require_count(value, name)
        elif name == "swapped" and value and not self._has_reference:
            raise ValueError("This result holds no reference to swap with. Use tk.trust_regions.")
        return value

    def _rescore(self, quantile: float | None) -> xr.Dataset:
        return self._scored_at(
            quantile=quantile,
            threshold=self._given_threshold if quantile is None else None,
            min_cells=self.min_cells,
            swapped=self.swapped,
        )

    def _evidence(self) -> Evidence:
        return self._rescorer.judged(self.swapped)[1]

    def _side_panel(self) -> LayoutDOM:
        self._cdf = DistanceCdf(self.result, title="Distances", width=SIDE_WIDTH, height=215)
        figures = [self._cdf.figure, self._add_calibration(height=325)]
        return Column(children=figures, width=SIDE_WIDTH, sizing_mode="stretch_width")

    def _merge_again(self) -> None:
        if self.region is not None:
            members = self._map.region_of(self.result) == self.region
            if self._tapped is None or not members[self._tapped]:
                self._tapped = int(members.argmax())
        self.set_trait("result", self._rescore(self.quantile))
        threshold = self.result.variables["threshold"].item()
        self._cdf.show(threshold)
        if threshold == 0:
            warn("The threshold is zero, so no cells merge. Raise the quantile.")
        region = None if self.region is None else self._map.region_of(self.result)[self._tapped]
        if region == self.region:
            self._paint()
        else:
            self.region = region  # Which paints.

    def _summarize(self) -> str:
        result, variables = self.result, self.result.variables
        regions = counted(len(variables["region"]), "region")
        n_outliers = int(variables["is_outlier"].values.sum())
        if self.color != "verdict_any_threshold":
            name = "verdict"
            caveat = "These verdicts hold for a threshold chosen before looking."
        elif self.quantile in THRESHOLD_STOPS:
            name = "verdict_any_threshold"
            caveat = (
                f"“Miscalibrated” holds over all {len(THRESHOLD_STOPS)} stops of the threshold "
                "slider at once, so drag it freely. That does not cover the other controls."
            )
        else:
            name = "verdict_any_threshold"
            caveat = "This threshold is not one of the stops that “miscalibrated” holds over."
        return (
            f"<b>{regions}</b> ({counted(n_outliers, 'outlier')}) at threshold "
            f"{variables['threshold'].item():.3g}, testing the "
            f"{'reference' if self.swapped else 'base'} model. {verdict_shares(result, name)}"
            f"<br>{caveat}<br>{super()._summarize()}"
        )
