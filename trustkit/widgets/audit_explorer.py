"""The explorer of an audit or a comparison."""

from typing import Any

import xarray as xr

from trustkit.plots.audits import HOW_TO_READ, RepairMaps, profile_plots, stake_plot
from trustkit.plots.changes import Changes
from trustkit.plots.maps import selected_rows
from trustkit.plots.plane import Names
from trustkit.plots.regions import Units
from trustkit.widgets import layout
from trustkit.widgets.parcel import Part, State
from trustkit.widgets.region_explorer import RegionExplorer
from trustkit.wording.audits import column_sentence, finding_sentences
from trustkit.wording.summaries import opening


class AuditExplorer(RegionExplorer):
    """What to do and what is at stake; the columns; the findings on a map; and the repair."""

    def __init__(self, result: xr.Dataset, for_report: bool = False, **state: Any) -> None:
        self._sentences = finding_sentences(result)
        first_color = {"color": "sample_best"} if "sample_best" in result else {}
        super().__init__(result, for_report, **first_color | state)
        self._parts.append(Part(self._found, ("finding", "units")))

    def _arrange(self) -> None:
        if self._for_report:
            self._add_findings()
            return
        result = self.result
        advice, *reasons = (line for line in opening(result) if line != column_sentence(result))
        self._blocks += [layout.text(advice, tag="strong"), *map(layout.text, reasons)]
        if result.attrs["trustkit_result"] == "audit":
            self._add_figures(stake_plot(result))
            self._blocks.append(layout.text(HOW_TO_READ["stake"], tag="small"))
        if sentence := column_sentence(result):
            self._add_section("Columns", sentence)
        if profiles := profile_plots(result):
            self._add_figures(*profiles)
            self._blocks.append(layout.text(HOW_TO_READ["profiles"], tag="small"))
        self._add_section("Findings", *[] if self._sentences else ["No place stands out."])
        self._add_findings()
        if "sample_residual_after" in result:
            self._repair = RepairMaps(result, self._map.plane, width=480, height=400)
            self._add_section("Before and after")
            self._add_figures(*self._repair.figures)
            self._blocks.append(layout.text(HOW_TO_READ["repair"], tag="small"))
            self._parts.append(Part(self._repaired, ("columns", "units")))

    def _add_findings(self) -> None:
        stepped = (
            ("finding", "Next finding") if self._sentences else ("region", "Next worst region")
        )
        self._add_map(*stepped)

    def _add_section(self, heading: str, *paragraphs: str) -> None:
        self._blocks += [layout.text(heading, tag="h4"), *map(layout.text, paragraphs)]

    def _list(self) -> list[tuple[str, State]]:
        """Choosing a finding brings its columns into view."""
        listed: list[tuple[str, State]] = [("All rows", {"finding": None, "region": None})]
        for finding, sentence in enumerate(self._sentences):
            settings: State = {"finding": finding, "region": None}
            if not self._keeps_columns:
                settings["columns"] = self._map.plane.telling(finding=finding)
            label = self.result["finding_place"].values[finding] if self._for_report else sentence
            listed.append((f"{finding + 1}. {label}", settings))
        return listed

    def _found(self, finding: int | None, units: Units) -> Changes:
        rows = selected_rows(self.result, None, finding)
        about = {} if finding is None else self._about(rows, "finding", self._sentences[finding])
        return self._map.highlight(rows, units) | about

    def _repaired(self, columns: Names, units: Units) -> Changes:
        return self._repair.over(columns, self._map.kept(units))
