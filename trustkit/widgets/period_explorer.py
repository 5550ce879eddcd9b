"""The explorer of a monitor. A report uses it for the periods of an audit or a comparison too."""

from collections.abc import Iterator
from typing import Any

import traitlets

from trustkit.plots.columns import Names, checked_columns
from trustkit.plots.maps import require_index, selected_rows
from trustkit.plots.plane import Plane
from trustkit.plots.regions import Points
from trustkit.widgets.blocks import Block
from trustkit.widgets.controls import Choices, Control, Widget
from trustkit.widgets.explorer import Explorer, ReadOnlyData
from trustkit.widgets.map_explorer import finding_choices, over_other_columns
from trustkit.widgets.parcel import State
from trustkit.widgets.period_view import PeriodView, checked_period


class PeriodExplorer(Explorer):
    """A list of findings, and a map that steps through the periods."""

    period = traitlets.CInt(None, allow_none=True, help="The period on the map, or None for all.")
    finding = traitlets.CInt(None, allow_none=True, help="The selected finding, if any.")
    selection = ReadOnlyData(help="The labels of the selected finding's rows.")
    _name = "monitor"
    _settings = ("columns", "finding", "period")

    def _set_up(self, state: State) -> None:
        self._plane = Plane(self.result)
        self._periods = PeriodView(self.result, self._plane, self._min_rows)
        self._parts += self._periods.parts
        first_finding = 0 if self.result.sizes["finding"] else None
        self.columns = self._plane.default_columns(finding=first_finding)
        self._start_at(state)
        may_change_columns = not (self._for_report and "columns" in state)
        self._choices = finding_choices(
            self.result, self._plane if may_change_columns else None, in_short=self._for_report
        )

    def _period_view(self) -> list[Block]:
        return self._live_view()

    def _live_view(self) -> list[Block]:
        blocks: list[Block] = [Choices(self._choices)] if len(self._choices) > 1 else []
        axes = Control(Widget.AXES, "columns", values=self._plane.offered)
        return blocks + self._periods.blocks([axes])

    @traitlets.validate("columns")
    def _check_columns(self, proposal: Any) -> Names:
        return checked_columns(self._plane.columns, proposal["value"])

    @traitlets.validate("finding")
    def _check_finding(self, proposal: Any) -> int | None:
        require_index(proposal["value"], "finding", self.result)
        return proposal["value"]

    @traitlets.validate("period")
    def _check_period(self, proposal: Any) -> int | None:
        return checked_period(proposal["value"], self.result)

    def _state(self, max_rows: int | None = None) -> State:
        return super()._state() | {"points": Points(limit=max_rows)}

    def _update(self, changed: str) -> None:
        if changed in ("", "finding"):
            inside = selected_rows(self.result, finding=self.finding)
            labels = self.result.variables["sample"].values
            self.set_trait("selection", labels[:0] if inside is None else labels[inside])

    def _ahead(self, state: State) -> Iterator[list[State]]:
        chosen = [state | choice.settings for choice in self._choices]
        yield [*self._periods.in_every_period(state), *chosen]
        yield from over_other_columns(state | {"finding": None}, self._plane)
