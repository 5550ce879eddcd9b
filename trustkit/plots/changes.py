"""What a figure shows, as plain data.

A figure that follows a slider is built once, empty. Its methods return *changes*: the values that
its Bokeh models should take. Python can apply them, or work them out ahead for a page.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from bokeh.model import Model
from bokeh.models import ColumnDataSource, GlyphRenderer, Range1d

#: From a model and the name of one of its properties, or of a source's column, to the new value.
Changes = dict[tuple[Any, str], Any]
#: Takes the place of a model in changes to the text around the figures.
PAGE = "page"


@dataclass(frozen=True)
class ByRegion:
    """A value that the page picks by the selected region, so that a tap needs no kernel.

    `each` is a list over regions, an array that `offsets` cuts into regions, or one value for all.
    """

    unselected: Any
    each: Any
    offsets: np.ndarray | None = None

    def at(self, region: int | None) -> Any:
        if region is None:
            return self.unselected
        if self.offsets is not None:
            return self.each[self.offsets[region] : self.offsets[region + 1]]
        if isinstance(self.each, list):
            return self.each[region]
        return self.each


def change(model: Any, /, **values: Any) -> Changes:
    """New properties of a model, or new columns for a mark or a data source."""
    if isinstance(model, GlyphRenderer):
        model = model.data_source
    return {(model, name): value for name, value in values.items()}


def span(axis_range: Range1d, start: Any, end: Any) -> Changes:
    """New ends for an axis, to which the toolbar's reset goes back too."""
    return change(axis_range, start=start, end=end, reset_start=start, reset_end=end)


def apply(changes: Changes, region: int | None = None) -> None:
    """Give the Bokeh models their new values, as they are while `region` is selected."""
    by_model: dict[Model, dict[str, Any]] = defaultdict(dict)
    for (model, name), value in changes.items():
        if model is not PAGE:
            by_model[model][name] = value.at(region) if isinstance(value, ByRegion) else value
    for model, values in by_model.items():
        if isinstance(model, ColumnDataSource):
            model.data.update(**values)
        else:
            model.update(**values)


def empty_source(*columns: str) -> ColumnDataSource:
    return ColumnDataSource({name: [] for name in columns})
