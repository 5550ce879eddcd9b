"""The app's two forms: how to read a file, and which part each column plays."""

from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import ipywidgets
import pandas as pd

from trustkit.app.job import CLASSES, ENSEMBLE, EVENT, INTERVAL, KINDS, NORMAL, Job
from trustkit.support.checks import plain

MAX_OUTCOMES = 20


def row(*children: ipywidgets.Widget) -> ipywidgets.Box:
    return ipywidgets.Box(children).add_class("trustkit-row")


def field(label: str, control: ipywidgets.Widget) -> ipywidgets.VBox:
    """A control under its label. A widget's own description would be typeset as mathematics."""
    control.layout.width = "230px"
    return ipywidgets.VBox([ipywidgets.HTML(escape(label)), control]).add_class("trustkit-field")


class ReadingForm(ipywidgets.Accordion):
    """The options of `read_table`, under the names that its messages use."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        separators = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|"}
        self.controls = {
            "separator": ipywidgets.Dropdown(options=[("automatic", None), *separators.items()]),
            "decimal": ipywidgets.Dropdown(
                options=[("automatic", None), ("point: 0.5", "."), ("comma: 0,5", ",")]
            ),
            "encoding": ipywidgets.Dropdown(options=[("utf-8", None), *_named("cp1252", "utf-16")]),
            "header_line": ipywidgets.Dropdown(
                options=[("automatic", None), *_named(*range(1, 51))]
            ),
            "date_format": ipywidgets.Text(placeholder="such as %d/%m/%Y", continuous_update=False),
            "sheet": ipywidgets.Text(placeholder="its name", continuous_update=False),
            "text_columns": ipywidgets.TagsInput(placeholder="a name, then Enter"),
        }
        for control in self.controls.values():
            control.observe(lambda _change: on_change(), "value")
        fields = row(*(field(name, control) for name, control in self.controls.items()))
        super().__init__([fields], titles=["Options for reading the file"])

    def reset(self) -> None:
        for control in self.controls.values():
            control.value = None if isinstance(control, ipywidgets.Dropdown) else control.value[:0]

    def options(self) -> dict[str, Any]:
        return {name: control.value for name, control in self.controls.items() if control.value}


class ColumnForm(ipywidgets.VBox):
    """The choices that make a `Job` of one table."""

    def __init__(self, table: pd.DataFrame, on_change: Callable[[], None]) -> None:
        self._table, self._on_change = table, on_change
        self.outcome = self._menu(table.columns)
        self.kind = self._watched(ipywidgets.Dropdown(options=KINDS))
        self.features = self._list()
        self.cluster = self._menu(table.columns, "(none: rows are independent)")
        self.level = self._watched(ipywidgets.FloatText(0.9, step=0.05))
        self._prediction_fields = row()
        self._ask_for_prediction()
        for control in (self.outcome, self.kind):
            control.observe(lambda _change: self._ask_for_prediction(), "value")
        super().__init__(
            [
                row(field("What happened", self.outcome), field("The model gave", self.kind)),
                self._prediction_fields,
                row(
                    field("Columns to search (Ctrl-click for several)", self.features),
                    field("Rows that belong together, such as one patient's", self.cluster),
                ),
            ]
        )

    def job(self) -> Job:
        if self.kind.value in (EVENT, CLASSES) and self.outcome.value and not self._outcomes():
            raise ValueError(
                f"Probabilities need an outcome with 1 to {MAX_OUTCOMES} distinct values, but "
                f"{self.outcome.value!r} has {self._table[self.outcome.value].nunique()}."
            )
        is_ensemble = self.kind.value == ENSEMBLE
        return Job(
            self._table,
            self.outcome.value,
            self.kind.value,
            predicted=self.members.value if is_ensemble else tuple(m.value for m in self.predicted),
            features=self.features.value,
            cluster=self.cluster.value,
            classes=(self.event.value,) if self.kind.value == EVENT else tuple(self._outcomes()),
            level=self.level.value,
        )

    def fill_in(self, job: Job) -> None:
        """Make an example's choices."""
        self.outcome.value, self.kind.value = job.outcome, job.kind
        self.features.value = job.features
        columns = job.predicted
        if job.kind == EVENT:
            self.event.value = job.classes[0]
        elif job.kind == CLASSES:
            columns = tuple(columns[job.classes.index(label)] for label in self._outcomes())
        for menu, column in zip(self.predicted, columns, strict=True):
            menu.value = column

    def _outcomes(self) -> list[Any]:
        """The outcome's distinct values, if they are few enough to be classes."""
        if self.outcome.value is None:
            return []
        labels = self._table[self.outcome.value].dropna().unique()
        return sorted(map(plain, labels), key=str) if len(labels) <= MAX_OUTCOMES else []

    def _ask_for_prediction(self) -> None:
        kind, outcomes = self.kind.value, self._outcomes()
        labels = {
            EVENT: ["Its probability"],
            CLASSES: [f"Probability of {label}" for label in outcomes],
            NORMAL: ["Mean", "Standard deviation"],
            INTERVAL: ["Lower end", "Upper end"],
            ENSEMBLE: [],
        }[kind]
        self.predicted = [self._menu(self._table.columns) for _ in labels]
        fields = [field(*pair) for pair in zip(labels, self.predicted, strict=True)]
        if kind == EVENT:
            self.event = self._watched(ipywidgets.Dropdown(options=_named(*outcomes[::-1])))
            fields.insert(0, field("The outcome that it predicts", self.event))
        elif kind == INTERVAL:
            fields.append(field("Level, such as 0.9", self.level))
        elif kind == ENSEMBLE:
            self.members = self._list()
            fields.append(field("Members (Shift-click for a range)", self.members))
        self._prediction_fields.children = fields

    def _menu(self, names: Sequence[str], none: str = "(choose a column)") -> ipywidgets.Dropdown:
        return self._watched(ipywidgets.Dropdown(options=[(none, None), *_named(*names)]))

    def _list(self) -> ipywidgets.SelectMultiple:
        names = list(self._table.columns)
        return self._watched(ipywidgets.SelectMultiple(options=names, rows=min(len(names), 8)))

    def _watched(self, control: ipywidgets.ValueWidget) -> ipywidgets.ValueWidget:
        control.observe(lambda _change: self._on_change(), "value")
        return control


def _named(*values: Any) -> list[tuple[str, Any]]:
    return [(str(value), value) for value in values]
