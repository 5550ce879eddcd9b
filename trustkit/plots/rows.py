"""A partition's rows as dots, over two columns or over one column and the outcome."""

from typing import Any

import numpy as np
import xarray as xr
from bokeh.models import GlyphRenderer

from trustkit.measures.profiles import profile_along
from trustkit.plots.axes import Axis, figure_over
from trustkit.plots.cuts import tree_cuts
from trustkit.plots.marks import Dots
from trustkit.plots.shading import Palette
from trustkit.plots.style import INK, MUTED
from trustkit.rows.checked import Rows
from trustkit.rows.features import Features

MAX_LEAVES = 1100  # Beyond this, borders would hide the rows.
TAP_RADIUS = 15  # Pixels.


class RowPlot:
    """`keys` holds what the legend must explain besides the dots' colours."""

    def __init__(
        self, result: xr.Dataset, features: Features, order: list[int], **size: Any
    ) -> None:
        axes = [Axis.of(features.columns, j) for j in order]
        positions = [a.scatter(features.values[:, j], j) for a, j in zip(axes, order, strict=True)]
        rows = Rows.from_dataset(result) if "y" in result and len(order) == 1 else None
        if len(order) == 1:
            axis, heights = _heights(rows, len(features))
            axes, positions = [*axes, axis], [*positions, heights]
        spans = [axis.span(values) for axis, values in zip(axes, positions, strict=True)]
        if rows is not None:
            predicted, observed = rows.prediction.expected(), rows.prediction.observed(rows.y)
            is_category = axes[0].kind == "category"
            profile = profile_along(
                features.values[:, order[0]],
                predicted[:, 0],
                observed[:, 0],
                is_category=is_category,
            )
            spans[1] = axes[1].span(np.append(positions[1], profile.predicted))
        self.figure = figure_over(axes, spans, **size)
        self.palette = Palette(self.figure)
        self._points = np.column_stack(positions)
        self._dots = Dots(self.figure, self.palette, self._points)
        self.renderer, self.paint = self._dots.renderer, self._dots.paint
        self.keys: dict[str, list[GlyphRenderer]] = {}
        if len(order) == len(features.columns.names):
            self._draw_borders(result, order, np.array(spans), np.array([a.unit for a in axes]))
        if rows is not None:
            self._draw_profile(
                profile._replace(position=profile.position * axes[0].unit), is_category
            )

    def unit_at(self, x: float, y: float) -> int | None:
        across, up = self.figure.x_range, self.figure.y_range
        pixels = (
            self.figure.width / (across.end - across.start),
            self.figure.height / (up.end - up.start),
        )
        distances = np.hypot(*((self._points - (x, y)) * pixels).T)
        return int(distances.argmin()) if distances.min() <= TAP_RADIUS else None

    def _draw_borders(
        self, result: xr.Dataset, order: list[int], spans: np.ndarray, units: np.ndarray
    ) -> None:
        if result.sizes["region"] > MAX_LEAVES:
            return
        partition = result.attrs["trustkit_partition"]
        if partition == "intervals":
            cuts = result["region_high"].values[:-1] * units[0]
            ends = (cuts, np.full(len(cuts), spans[1, 0]), cuts, np.full(len(cuts), spans[1, 1]))
        elif partition in ("kdtree", "balltree") and len(order) == 2:
            segments = tree_cuts(result, (spans / units[:, None])[order])[..., order] * units
            ends = tuple(segments.reshape(-1, 4).T)
        else:
            return
        self.keys["region border"] = [self.figure.segment(*ends, color=MUTED)]

    def _draw_profile(self, profile: Any, is_category: bool) -> None:
        x, predicted, observed, margin = profile
        plot, green = self.figure, "#00694C"
        if is_category:
            mean = plot.segment(x - 0.4, predicted, x + 0.4, predicted, color=green, line_width=3)
        else:
            mean = plot.line(x, predicted, color=green, line_width=3)
        self.keys["mean prediction"] = [mean]
        self.keys["mean outcome ± 2 s.e."] = [
            plot.segment(x, observed - margin, x, observed + margin, color=INK, line_width=1.5),
            plot.scatter(x, observed, marker="diamond", size=10, color=INK, line_color="white"),
        ]


def _heights(rows: Rows | None, n_rows: int) -> tuple[Axis, np.ndarray]:
    """Where each row stands above a single column: at its outcome, or anywhere in a strip."""
    noise = np.random.default_rng(n_rows).uniform(-1, 1, n_rows)
    if rows is None:
        return Axis("", "category", ("rows",)), 0.4 * noise
    observed, aspect = rows.prediction.observed(rows.y), rows.prediction.aspects[0]
    if aspect.family in ("event", "coverage"):  # Outcomes of 0 and 1 would hide each other.
        return Axis(f"outcome: {aspect.name}"), observed[:, 0] + 0.06 * noise
    return Axis("outcome" if observed.shape[1] == 1 else "first outcome"), observed[:, 0]
