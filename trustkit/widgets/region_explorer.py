"""The explorer of an audit, or of any other scored partition."""

from html import escape
from typing import Any

import ipywidgets
import numpy as np
import traitlets
import xarray as xr
from bokeh.events import Tap
from bokeh.models import LayoutDOM

from trustkit.measures.curves import curve_of
from trustkit.measures.evidence import Evidence
from trustkit.measures.settings import Settings
from trustkit.plots.calibration import CalibrationPlot
from trustkit.plots.colorings import color_menu, colorings
from trustkit.plots.maps import RegionMap, default_columns
from trustkit.plots.style import literal
from trustkit.regions.scoring import evidence_for
from trustkit.rows.checked import Rows
from trustkit.rows.features import Features
from trustkit.support.checks import require_choice
from trustkit.widgets.frame import Explorer, Outcome
from trustkit.wording.summaries import headline, ranked_regions, region_sentence

MAX_LISTED = 50
MAP_SIZE: dict[str, Any] = {"width": 560, "height": 540}
SIDE_WIDTH = 400


class MapExplorer(Explorer):
    """A map of regions, where a tap selects one and shows its calibration plot."""

    color = traitlets.Unicode("verdict")
    region = traitlets.CInt(None, allow_none=True, help="The selected region, if any.")
    reach = traitlets.Any(help="How far from every row a Voronoi map is left white.")
    selection = Outcome(help="The labels of the selected region's rows.")

    def __init__(self, name: str, result: xr.Dataset) -> None:
        super().__init__(name, Features.from_dataset(result))
        self.set_trait("result", result)
        self.columns = default_columns(result)
        self._tapped: int | None = None  # The cell or row by which the region was chosen.

    @traitlets.validate("color")
    def _check_color(self, proposal: Any) -> str:
        require_choice(proposal["value"], "color", color_menu(self.result).values())
        return proposal["value"]

    @traitlets.validate("region")
    def _check_region(self, proposal: Any) -> int | None:
        region, n_regions = proposal["value"], self.result.sizes["region"]
        if region is not None and not 0 <= region < n_regions:
            raise ValueError(f"region must be None or from 0 to {n_regions - 1}, but is {region}.")
        return region

    def _evidence(self) -> Evidence:
        raise NotImplementedError

    def _side_panel(self) -> LayoutDOM:
        raise NotImplementedError

    def _summarize(self) -> str:
        if self.region is None:
            return "Hover for a region's numbers, and tap it for its calibration plot."
        verdict = self.color if self.color == "verdict_any_threshold" else "verdict"
        return f"<b>Selected:</b> {escape(region_sentence(self.result, self.region, verdict))}"

    def _launch(self) -> None:
        self._draw()
        self._on_change(["columns", "reach"], self._draw)
        self._on_change(["color", "region"], self._paint)

    def _color_picker(self) -> ipywidgets.Widget:
        menu = list(color_menu(self.result).items())
        return self._mirror("color", ipywidgets.Dropdown(options=menu, description="Colour"))

    def _next_button(self) -> ipywidgets.Widget:
        """A tap by keyboard: it steps through the regions from the worst, and then to none."""

        def choose_next(_button: object) -> None:
            order = [*ranked_regions(self.result).tolist(), None]
            self._choose(order[(order.index(self.region) + 1) % len(order)])

        button = ipywidgets.Button(description="Next worst region")
        button.on_click(choose_next)
        return button

    def _choose(self, region: int | None) -> None:
        """Select a region and, if it is a finding, bring its columns into view."""
        self.region = region
        if region is not None and "is_finding" in self.result and self.result["is_finding"][region]:
            used = self.result["feature"].values[self.result["uses_feature"].values[region]]
            if len(set(used) & set(self.columns)) < min(len(used), 2):
                self.columns = default_columns(self.result, region)

    def _add_calibration(self, height: int) -> LayoutDOM:
        self._curves_of: tuple[Evidence, bytes] | None = None
        self._calibration = CalibrationPlot(
            curve_of(self._evidence()), title="Calibration", width=SIDE_WIDTH, height=height
        )
        return self._calibration.figure

    def _draw(self) -> None:
        self._map = RegionMap(self.result, self.columns, reach=self.reach, title="", **MAP_SIZE)
        self._map.figure.on_event(Tap, self._tap)
        side = self._side_panel()
        self._paint()
        self._show([self._map.figure, side])

    def _tap(self, event: Tap) -> None:
        with self._step():
            self._tapped = unit = self._map.unit_at(event.x, event.y)
            region = None if unit is None else self._map.region_of(self.result)[unit]
            self.region = None if region == self.region else region

    def _paint(self) -> None:
        self._map.paint(self.result, self.color, selected=self.region)
        self._map.figure.title.text = literal(
            f"Regions by {colorings(self.result)[self.color].label}"
        )
        rows = np.empty(0, int)
        if self.region is not None:
            rows = np.flatnonzero(self.result.variables["sample_region"].values == self.region)
        evidence, earlier = self._evidence(), self._curves_of
        if earlier is None or earlier[0] is not evidence or earlier[1] != rows.tobytes():
            self._curves_of = evidence, rows.tobytes()
            self._calibration.show(curve_of(evidence, rows if len(rows) else slice(None)))
            which = "the selected region" if len(rows) else "all rows"
            self._calibration.figure.title.text = f"Calibration of {which}"
            self.set_trait("selection", self.result.variables["sample"].values[rows])
        self._summary.value = self._summarize()


class FindingsExplorer(MapExplorer):
    """A ranked list of regions, linked to a map over two columns or a curve over one."""

    def __init__(self, result: xr.Dataset, **state: Any) -> None:
        is_audit = result.attrs["trustkit_result"] == "audit"
        super().__init__("audit" if is_audit else "scored regions", result)
        self._judged = evidence_for(
            result, Rows.from_dataset(result), Settings.from_dataset(result)
        )
        self._start_at(state, ["columns", "color", "region"])
        self._ranking = ipywidgets.RadioButtons().add_class("trustkit-ranking")
        self._listed = ranked_regions(result)[:MAX_LISTED].tolist()
        self._list_regions()
        self.observe(self._list_regions, "region")
        self._ranking.observe(self._picked, "value")
        heading = ipywidgets.HTML(f"<b>{escape(headline(result))}</b>")
        controls = [*self._column_pickers(), self._color_picker(), self._next_button()]
        self._arrange(controls, heading, self._ranking)
        self._launch()

    def _evidence(self) -> Evidence:
        return self._judged

    def _side_panel(self) -> LayoutDOM:
        return self._add_calibration(height=440)

    def _list_regions(self, _change: object = None) -> None:
        """The worst regions, and the selected one too if it is not among them."""
        regions = dict.fromkeys([*self._listed, *([] if self.region is None else [self.region])])
        options = [(region_sentence(self.result, region), region) for region in regions]
        n_regions = self.result.sizes["region"]
        worst = f" (the worst {MAX_LISTED} of {n_regions:,} regions follow)"
        everything = "All rows" + (worst if n_regions > MAX_LISTED else "")
        with self._mirroring():
            if self._ranking.options != ((everything, -1), *options):
                self._ranking.options = ((everything, -1), *options)
            self._ranking.value = -1 if self.region is None else self.region

    def _picked(self, change: dict[str, Any]) -> None:
        if not self._is_mirroring:
            self._choose(None if change["new"] < 0 else change["new"])
