"""What all explorers with a map of regions share."""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any

import numpy as np
import traitlets
import xarray as xr

from trustkit.measures.curves import curve_of, curves_by_group
from trustkit.measures.evidence import Evidence
from trustkit.plots.calibration import MIN_JOINED, CalibrationPlot, Curves
from trustkit.plots.changes import PAGE, ByRegion, Changes, change
from trustkit.plots.colorings import coloring, colorings, places, verdict_under
from trustkit.plots.columns import Names, checked_columns
from trustkit.plots.maps import require_index, selected_rows
from trustkit.plots.regions import RegionMap, Units, require_reach
from trustkit.support.checks import require_choice
from trustkit.support.text import counted
from trustkit.widgets import layout
from trustkit.widgets.explorer import Explorer, Outcome
from trustkit.widgets.parcel import Part, State, varied
from trustkit.wording.regions import ranked_regions, region_sentence

MAX_PREPARED_ROWS = 200_000  # Beyond this a notebook computes nothing ahead, as a stop is slow.
MAX_PREPARED_COLORS = 16  # Many classes have a colouring each.
MAX_PREPARED_COLUMNS = 12  # Their maps grow with the square of this.
N_TOLD = 4  # So many of the worst, and of the largest, regions have their whole sentence ahead.
SIDE_WIDTH = 400  # What the map leaves of a notebook's width.
HINT = "Hover for a region's numbers, and tap it for its calibration plot."


class MapExplorer(Explorer):
    """A map of regions, where a tap selects one and shows its calibration plot."""

    color = traitlets.Unicode("verdict")
    region = traitlets.CInt(None, allow_none=True, help="The selected region, if any.")
    finding = traitlets.CInt(None, allow_none=True, help="The selected finding, if any.")
    reach = traitlets.Any(help="How far from every row a Voronoi map is left white.")
    selection = Outcome(help="The labels of the selected rows.")
    _settings: tuple[str, ...] = ("columns", "color", "reach", "finding", "region")
    _merging: tuple[str, ...] = ()  # The settings that the regions themselves depend on.

    def __init__(
        self, name: str, result: xr.Dataset, for_report: bool, side_height: int = 440
    ) -> None:
        super().__init__(name, for_report)
        self.set_trait("result", result)
        self._map = RegionMap(result, min_rows=self._min_rows, title="", width=560, height=540)
        self.columns = self._map.plane.telling()
        size = {"title": "Calibration", "width": SIDE_WIDTH, "height": side_height}
        self._calibration = CalibrationPlot(self._curves(curve_of), self._min_rows, **size)
        self._parts = [
            Part(self._map.over, ("columns", "units", "reach")),
            Part(self._regions, ("units", *self._merging)),
            Part(self._colors, ("units", "color", *self._merging)),
            Part(self._selected, ("color", "region", *self._merging), is_optional=True),
            Part(self._labels, ("columns", "region", "finding", *self._merging), is_optional=True),
        ]

    @traitlets.validate("columns")
    def _check_columns(self, proposal: Any) -> Names:
        return checked_columns(self._map.plane.columns, proposal["value"])

    @traitlets.validate("color", "region", "finding", "reach")
    def _check_choice(self, proposal: Any) -> Any:
        name, value = proposal["trait"].name, proposal["value"]
        if name == "color":
            require_choice(value, name, self._color_menu().values())
        elif name == "reach":
            require_reach(value)
        else:
            require_index(value, name, self.result)
        return value

    def _state(self, max_rows: int | None = None) -> State:
        return super()._state() | {"units": self._map.units_over(self.columns, max_rows)}

    def _result_at(self, **merging: Any) -> xr.Dataset:
        return self.result

    def _curves(self, measure: Callable[[Evidence], xr.Dataset], **merging: Any) -> Curves:
        """The calibration curves that `measure` makes of the evidence on the model under test."""
        raise NotImplementedError

    def _sentence(self, result: xr.Dataset, region: int, verdict: str) -> str:
        return region_sentence(result, region, verdict)

    def _update(self, name: str) -> None:
        """A region or a finding is selected, never both."""
        if name in ("region", "finding") and getattr(self, name) is not None:
            setattr(self, "finding" if name == "region" else "region", None)
        rows = selected_rows(self.result, self.region, self.finding)
        labels = self.result.variables["sample"].values[slice(0) if rows is None else rows]
        if self.selection is None or not np.array_equal(labels, self.selection):
            self.set_trait("selection", labels)

    def _regions(self, units: Units, **merging: Any) -> Changes:
        """With the curve of each region that has enough rows for one."""
        result = self._result_at(**merging)
        is_large = result.variables["n_samples"].values >= MIN_JOINED
        numbers = np.where(is_large, is_large.cumsum() - 1, -1)
        group = numbers[result.variables["sample_region"].values]
        curves = self._curves(lambda e: curves_by_group(e, group, int(is_large.sum())), **merging)
        few = f"The selected region has under {MIN_JOINED} rows"
        titles = np.where(is_large, "Calibration of the selected region", few).tolist()
        return (
            self._map.regions(result, units)
            | self._map.selection_key(units)  # Always, or the map would shrink at a tap.
            | self._calibration.show_by_region(self._curves(curve_of, **merging), curves, is_large)
            | change(
                self._calibration.figure.title, text=ByRegion("Calibration of all rows", titles)
            )
        )

    def _colors(self, units: Units, color: str, **merging: Any) -> Changes:
        result = self._result_at(**merging)
        label, _, per, *_ = coloring(result, color)
        shapes = "Rows" if units.per != "cell" else "Regions" if per == "region" else "Cells"
        title = self._map.canvas.title(f"{shapes} by {label}", SIDE_WIDTH)
        words = self._words(verdict_under(color), **merging)
        return self._map.colors(result, color, units) | title | words

    def _words(self, verdict: str, **merging: Any) -> Changes:
        """A tooltip and a short sentence for each region, and their order from the worst."""
        result = self._result_at(**merging)
        names = places(result).tolist()
        sizes, verdicts = (result.variables[name].values for name in ("n_samples", verdict))
        sentences = [
            f"Selected: {name} ({counted(size, 'row')}): {word}"
            for name, size, word in zip(names, sizes.tolist(), verdicts.tolist(), strict=True)
        ]
        ranking = ranked_regions(result)
        if verdict != "verdict":
            shown = verdicts[ranking]
            ranking = ranking[np.lexsort((shown == "trusted", shown != "miscalibrated"))]
        for region in {*ranking[:N_TOLD], *np.argsort(-sizes)[:N_TOLD]}:
            if sizes[region] >= self._min_rows:
                sentences[region] = f"Selected: {region_sentence(result, region, verdict)}"
        words = change(PAGE, selected=ByRegion(HINT, sentences), ranking=ranking.astype(np.int32))
        return words | self._map.tooltips(result, verdict)

    def _selected(self, color: str, region: int | None, **merging: Any) -> Changes:
        """The whole sentence, which is too slow to write for every region at every stop."""
        if region is None:
            return {}
        result = self._result_at(**merging)
        sentence = self._sentence(result, region, verdict_under(color))
        return self._about(selected_rows(result, region, None), "region", sentence, **merging)

    def _about(self, rows: Any, what: str, sentence: str, **merging: Any) -> Changes:
        curves = self._curves(lambda evidence: curve_of(evidence, np.flatnonzero(rows)), **merging)
        return (
            self._calibration.show(curves)
            | change(self._calibration.figure.title, text=f"Calibration of the selected {what}")
            | change(PAGE, selected=f"Selected: {sentence}")
        )

    def _labels(
        self, columns: Names, region: int | None, finding: int | None, **merging: Any
    ) -> Changes:
        rows = selected_rows(self._result_at(**merging), region, finding)
        return self._map.labels(columns, rows, finding)

    def _in_every_color(self, state: State, **options: Any) -> list[State]:
        colors = [state["color"], *self._color_menu().values()][:MAX_PREPARED_COLORS]
        return varied(state | {"region": None}, **options, color=colors)

    def _over_other_columns(self, state: State) -> Iterator[list[State]]:
        """For one more column at a time, its curve and its maps against all before it."""
        names = list(dict.fromkeys([*state["columns"], *self._map.plane.ranked]))
        for count in range(1, min(len(names), MAX_PREPARED_COLUMNS) + 1):
            pairs = list(combinations(names[:count], 2))
            views = [*pairs, *(pair[::-1] for pair in pairs), *((name,) for name in names[:count])]
            yield varied(state | {"region": None, "finding": None}, columns=views)

    def _map_controls(self, *, has_axes: bool = True) -> list[layout.Block]:
        axes = layout.control("axes", "columns", "", self._map.plane.offered if has_axes else ())
        return [axes, layout.control("menu", "color", "Colour", self._color_menu())]

    def _color_menu(self) -> dict[str, str]:
        """By label. A region's number, as a colour, would give a report's small regions away."""
        usual = {name: each for name, each in colorings(self.result).items() if each.is_usual}
        return {c.label: name for name, c in usual.items() if c.words or not self._for_report}
