"""The explorers of fixed regions: any scored partition, an audit, and a comparison."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import traitlets
import xarray as xr

from trustkit.measures.evidence import Evidence, gather_evidence
from trustkit.measures.verdicts import Settings
from trustkit.plots.audits import RepairMaps, how_to_read, profile_plots, stake_plot
from trustkit.plots.calibration import Curves
from trustkit.plots.changes import PAGE, ByRegion, Changes, change
from trustkit.plots.columns import Names
from trustkit.plots.maps import selected_rows
from trustkit.plots.regions import Units
from trustkit.predictions import Probabilities
from trustkit.regions.scoring import evidence_for
from trustkit.support.computing import stream
from trustkit.widgets import layout
from trustkit.widgets.layout import Block, paragraphs, text
from trustkit.widgets.map_explorer import HINT, MAX_PREPARED_ROWS, MapExplorer
from trustkit.widgets.parcel import Part, State
from trustkit.wording import comparisons
from trustkit.wording.audits import column_sentence, finding_sentences
from trustkit.wording.regions import ranked_regions, region_sentence
from trustkit.wording.summaries import headline, notes, opening

MAX_LISTED = 50  # Each one's sentence and curves are computed ahead.


class RegionExplorer(MapExplorer):
    """A ranked list of regions, linked to a map over two columns or a curve over one."""

    def __init__(self, result: xr.Dataset, for_report: bool, **state: Any) -> None:
        kind = result.attrs["trustkit_result"]
        super().__init__("scored regions" if kind == "scored" else kind, result, for_report)
        self._start_at(state)
        self._keeps_columns = for_report and "columns" in state
        self._listed = self._list()
        self._blocks = self._map_blocks() if for_report else self._around(self._map_blocks())
        self._launch()

    def _around(self, map_blocks: list[Block]) -> list[Block]:
        """The whole page. A report says all but the map's blocks itself."""
        return [text(headline(self.result), tag="strong"), *map_blocks]

    def _next_button(self) -> list[Block]:
        return [layout.control("next", "region", "Next worst region")]

    def _map_blocks(self) -> list[Block]:
        return [
            *([layout.choices(self._listed)] if self._listed[1:] else []),
            layout.controls(*self._map_controls(), *self._next_button()),
            layout.figures(self._map.figure, self._calibration.figure),
            text(slot="selected"),
        ]

    def _list(self) -> list[tuple[str, State]]:
        """The worst regions. Choosing one that the search found brings its columns into view."""
        result, ranked = self.result, ranked_regions(self.result)
        worst = f" (the worst {MAX_LISTED} of {len(ranked):,} regions follow)"
        listed = [(f"All rows{worst if len(ranked) > MAX_LISTED else ''}", State(region=None))]
        told = ranked[result["n_samples"].values[ranked] >= self._min_rows]
        for region in told[:MAX_LISTED].tolist():
            settings = State(region=region)
            if "is_finding" in result and result["is_finding"][region] and not self._keeps_columns:
                settings["columns"] = self._map.plane.telling(region=region)
            listed.append((region_sentence(result, region), settings))
        return listed

    @cached_property
    def _evidence(self) -> Evidence:
        assert self._map.plane.rows is not None
        return evidence_for(self.result, self._map.plane.rows, Settings.from_dataset(self.result))

    def _curves(self, measure: Callable[[Evidence], xr.Dataset], **merging: Any) -> Curves:
        return measure(self._evidence)

    def _ahead(self, state: State) -> Iterator[list[State]]:
        is_large = state["units"].limit is None and self.result.sizes["sample"] > MAX_PREPARED_ROWS
        listed = [state | settings for _, settings in self._listed]
        yield [] if is_large else [*self._in_every_color(state), *listed]
        yield from self._over_other_columns(state)


class AuditExplorer(RegionExplorer):
    """What to do and what is at stake; the columns; the findings on a map; and the repair."""

    def __init__(self, result: xr.Dataset, for_report: bool, **state: Any) -> None:
        self._sentences = finding_sentences(result)
        super().__init__(result, for_report, **state)
        self._parts.append(Part(self._found, ("finding", "units")))

    def _around(self, map_blocks: list[Block]) -> list[Block]:
        result, on_columns = self.result, column_sentence(self.result)
        advice, *reasons = (line for line in opening(result) if line != on_columns)
        has_repair = "sample_residual_after" in result and result["advice"] != "nothing"
        return [
            text(advice, tag="strong"),
            *paragraphs(reasons),
            *(self._explained("stake", stake_plot(result)) if result["gain"].any() else []),
            *self._columns_and_findings(on_columns, map_blocks),
            *(self._error_maps("Before and after") if has_repair else []),
        ]

    def _columns_and_findings(self, on_columns: str, findings: list[Block]) -> list[Block]:
        profiles = profile_plots(self.result)
        return [
            *paragraphs([on_columns], "Columns" if profiles or on_columns else ""),
            *self._explained("profiles", *profiles),
            *paragraphs([] if self._sentences else ["No place stands out."], "Findings"),
            *findings,
            *paragraphs(notes(self.result)),
        ]

    def _error_maps(self, heading: str) -> list[Block]:
        maps = RepairMaps(self.result, self._map.plane, width=480, height=400)

        def draw(columns: Names, units: Units) -> Changes:
            return maps.over(columns, self._map.kept(units))

        self._parts.append(Part(draw, ("columns", "units")))
        return [text(heading, tag="h4"), *self._explained("repair", *maps.figures)]

    def _explained(self, topic: str, *figures: Any) -> list[Block]:
        caption = text(how_to_read(self.result)[topic], tag="small")
        return [layout.figures(*figures), caption] if figures else []

    def _next_button(self) -> list[Block]:
        button = layout.control("next", "finding", "Next finding")
        return [button] if self._sentences else super()._next_button()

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


class ComparisonExplorer(AuditExplorer):
    """Which model is better and by how much; the columns; and the places where that differs."""

    color = traitlets.Unicode("sample_best")

    def _around(self, map_blocks: list[Block]) -> list[Block]:
        result = self.result
        rest = (line[0].upper() + line[1:] for line in comparisons.rest_sentences(result))
        return [
            text(comparisons.conclusion(result), tag="strong"),
            *paragraphs(comparisons.gap_sentences(result)),
            layout.table(comparisons.table(result)),
            *self._explained("stake", stake_plot(result)),
            *self._columns_and_findings("", [*map_blocks, *paragraphs(rest)]),
            *self._error_maps("Where each model is ahead"),
        ]

    def _next_button(self) -> list[Block]:
        return super()._next_button() if self._sentences else []

    @cached_property
    def _models(self) -> dict[str, Evidence]:
        """The leader and the runner-up, both on the classes as the leader lists them.

        Of two classes the leader's positive one counts, and of more each model's likeliest.
        """
        rows, found = self._map.plane.rows, {}
        assert rows is not None and rows.reference is not None
        leader = rows.prediction
        for role, prediction in (("leader", leader), ("runner_up", rows.reference)):
            name, y = self.result[role].item(), rows.y
            if leader.has_classes:
                chances = prediction.ordered_as(leader).expected()
                counted = np.arange(len(y)), chances.argmax(axis=1)
                if len(leader.classes) > 2:
                    name = f"{name}: likeliest class"
                prediction = Probabilities(chances[counted])
                y = leader.observed(y)[counted]
            draws = stream(int(self.result["seed"]))
            found[name] = gather_evidence(y, prediction, rows.design, draws)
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
