"""A finding in an embedding has no range to read, so its most typical rows stand for it."""

import numpy as np
from bokeh.plotting import figure

from trustkit.auditing.sentences import typical_rows
from trustkit.plots.changes import Changes, change, empty_source
from trustkit.plots.plane import Names, Plane
from trustkit.plots.style import COLORS, INK

MAX_LETTERS = 64  # As many as a map is wide.


class Examples:
    """Stars on the typical rows, and their labels in the corner that is far from them."""

    def __init__(self, plot: figure, plane: Plane) -> None:
        self._plane = plane
        self._stars, self._note = empty_source("x", "y"), empty_source("x", "y", "text", "side")
        plot.scatter(source=self._stars, marker="star", size=17, color=COLORS[6], line_color=INK)
        plot.text(
            source=self._note,
            text_baseline="side",
            text_color=INK,
            text_font_size="12px",
            background_fill_color="white",
            background_fill_alpha=0.85,
            padding=4,
        )

    def hide(self) -> Changes:
        return {(s, name): [] for s in (self._stars, self._note) for name in s.data}

    def show(self, columns: Names, inside: np.ndarray) -> Changes:
        rows, (across, up, x, y, _) = self._plane.rows, self._plane.layout(columns)
        assert rows is not None
        typical = typical_rows(rows.x, inside)
        labels = [" ".join(str(label).split()) for label in rows.labels.values[typical]]
        lines = [label[:MAX_LETTERS] + "…" * (len(label) > MAX_LETTERS) for label in labels]
        is_low = y[typical].mean() < np.mean(up.span)
        return change(self._stars, x=x[typical], y=y[typical]) | change(
            self._note,
            x=[across.span[0]],
            y=[up.span[int(is_low)]],
            side=["top" if is_low else "bottom"],
            text=["\n★ ".join(["Its most typical rows:", *lines])],
        )
