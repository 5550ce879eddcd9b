"""Tooltips that look their text up in a table, so that the marks themselves stay light."""

from collections.abc import Mapping, Sequence

import numpy as np
from bokeh.models import ColumnDataSource, CustomJS, CustomJSHover, GlyphRenderer, HoverTool
from bokeh.plotting import figure

# Labels and looked-up values are inserted as text nodes; no user's text enters a template.
_LOOK_UP = """
const entry = table.data[format][units.data.entry[value] ?? value]
if (typeof entry === "string") return entry
if (format in words) return words[format][entry]
if (Number.isNaN(entry)) return "none"
if (Number.isInteger(entry)) return entry.toLocaleString("en")
return Math.abs(entry) < 1e-4 ? entry.toExponential(1) : `${+entry.toPrecision(3)}`
"""


class Tooltip:
    """One line for each label. A label in `words` has codes for values, which index its words."""

    def __init__(
        self,
        plot: figure,
        renderer: GlyphRenderer,
        labels: Sequence[str],
        words: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        self._fields = {label: f"line{number}" for number, label in enumerate(labels)}
        self._table = ColumnDataSource({field: [] for field in self._fields.values()})
        self._units = ColumnDataSource({"entry": []})
        coded = {self._fields[label]: list(names) for label, names in (words or {}).items()}
        look_up = CustomJSHover(
            args={"table": self._table, "units": self._units, "words": coded}, code=_LOOK_UP
        )
        plot.add_tools(
            HoverTool(
                renderers=[renderer],
                tooltips=[(label, f"@unit{{{field}}}") for label, field in self._fields.items()],
                formatters={"@unit": look_up},
                filters={"@unit": CustomJS(code="export default (_, __, {value}) => value >= 0")},
                limit=1,
                point_policy="follow_mouse",
                visible=False,
            )
        )

    def fill(self, table: Mapping[str, np.ndarray], unit_entry: np.ndarray | None = None) -> None:
        """Give each label's values, and each unit's place in them unless that is its own number."""
        self._table.data.update({self._fields[k]: _compact(v) for k, v in table.items()})
        if unit_entry is not None:
            self._units.data.update(entry=unit_entry.astype(np.int32))


def _compact(values: np.ndarray) -> np.ndarray | list[str]:
    if values.dtype.kind in "OUT":
        return values.tolist()
    return values.astype(np.float64 if values.dtype.kind == "f" else np.int32)
