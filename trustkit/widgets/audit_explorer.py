"""The explorer of an audit."""

from typing import Any

import xarray as xr
from bokeh.plotting import figure

from trustkit.plots.audits import how_to_read, profile_plots, stake_plot
from trustkit.plots.changes import Changes
from trustkit.plots.maps import selected_rows
from trustkit.plots.plane import Names
from trustkit.plots.regions import Units
from trustkit.plots.repairs import RepairMaps
from trustkit.widgets import layout
from trustkit.widgets.parcel import Part, State
from trustkit.widgets.region_explorer import RegionExplorer
from trustkit.wording.audits import column_sentence, finding_sentences
from trustkit.wording.summaries import notes, opening


class AuditExplorer(RegionExplorer):
    """What to do and what is at stake; the columns; the findings on a map; and the repair."""

    def __init__(self, result: xr.Dataset, for_report: bool = False, **state: Any) -> None:
        self._sentences = finding_sentences(result)
        super().__init__(result, for_report, **state)
        self._parts.append(Part(self._found, ("finding", "units")))

    def _arrange(self) -> None:
        if self._for_report:
            self._add_findings()
            return
        result = self.result
        self._add_opening()
        profiles, sentences = profile_plots(result), self._column_sentences()
        if profiles or sentences:
            self._add_section("Columns", *sentences)
            self._add_explained("profiles", *profiles)
        self._add_section("Findings", *[] if self._sentences else ["No place stands out."])
        self._add_findings()
        self._blocks += map(layout.text, notes(result))
        if heading := self._last_heading():
            self._repair = RepairMaps(result, self._map.plane, width=480, height=400)
            self._add_section(heading)
            self._add_explained("repair", *self._repair.figures)
            self._parts.append(Part(self._repaired, ("columns", "units")))

    def _add_opening(self) -> None:
        later = self._column_sentences()
        advice, *reasons = (line for line in opening(self.result) if line not in later)
        self._blocks += [layout.text(advice, tag="strong"), *map(layout.text, reasons)]
        if self.result["gain"].any():
            self._add_explained("stake", stake_plot(self.result))

    def _column_sentences(self) -> list[str]:
        return list(filter(None, [column_sentence(self.result)]))

    def _last_heading(self) -> str:
        """Empty if there is no repair worth a map."""
        has_repair = "sample_residual_after" in self.result and self.result["advice"] != "nothing"
        return "Before and after" if has_repair else ""

    def _add_findings(self) -> None:
        if self._sentences:
            self._add_map("finding", "Next finding")
        else:
            self._add_map("region", "Next worst region")

    def _add_section(self, heading: str, *paragraphs: str) -> None:
        self._blocks += [layout.text(heading, tag="h4"), *map(layout.text, paragraphs)]

    def _add_explained(self, topic: str, *figures: figure) -> None:
        if figures:
            self._add_figures(*figures)
            self._blocks.append(layout.text(how_to_read(self.result)[topic], tag="small"))

    def _list(self) -> list[tuple[str, State]]:
        """Choosing a finding brings its columns into view."""
        listed: list[tuple[str, State]] = [("All rows", {"finding": None, "region": None})]
        for finding, sentence in enumerate(self._sentences):
            settings: State = {"finding": finding, "region": None}
            if not self._keeps_columns:
                settings["columns"] = self._map.plane.telling(finding=finding)
            label = self.result["finding_place"].values[finding] if self._for_report else sentence
            listed.append((f"Finding {finding + 1}: {label}", settings))
        return listed

    def _found(self, finding: int | None, units: Units) -> Changes:
        rows = selected_rows(self.result, None, finding)
        about = {} if finding is None else self._about(rows, "finding", self._sentences[finding])
        return self._map.highlight(rows, units) | about

    def _repaired(self, columns: Names, units: Units) -> Changes:
        return self._repair.over(columns, self._map.kept(units))
