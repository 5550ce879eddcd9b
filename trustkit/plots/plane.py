"""Where a result's rows lie: over two columns, or over one column and the outcome."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from trustkit.measures.profiles import Profile, profile_along
from trustkit.plots.axes import Axis, ColumnAxis, choose_columns
from trustkit.rows.checked import Rows
from trustkit.rows.features import Columns, Features

Names = tuple[str, ...]


class Layout(NamedTuple):
    across: Axis
    up: Axis
    x: np.ndarray
    y: np.ndarray
    profile: Profile | None = None


def shuffled(size: int, limit: int | None) -> np.ndarray:
    """An order to draw in, as a table may be sorted. A sample, for others' eyes, has no seed."""
    return np.random.default_rng(0 if limit is None else None).permutation(size)[:limit]


class Plane:
    """The columns that a result can be drawn over: its features, and then what was predicted."""

    def __init__(self, result: xr.Dataset, *, by_rank: bool = True) -> None:
        self._result, self._by_rank = result, by_rank
        self.rows = Rows.from_dataset(result) if "y" in result else None
        given = Features.from_dataset(result) if "x" in result else None
        self.features: Names = given.columns.names if given else ()
        coordinates = self.rows.prediction.coordinates() if self.rows else {}
        varying = {k: v for k, v in coordinates.items() if k not in self.features and np.ptp(v)}
        predicted = varying if varying or given else coordinates
        self._values = [*(given.values.T if given else ()), *predicted.values()]
        self.columns = Columns(
            (*self.features, *predicted),
            (*(given.columns.kinds if given else ()), *["number"] * len(predicted)),
            (*(given.columns.categories if given else ()), *[()] * len(predicted)),
        )
        self._stand_ins = {
            name: embedding.components[:2]
            for embedding in (given.columns.embeddings if given else ())
            for name in (*embedding.components, *embedding.cells)
        }
        self.is_plain = [name not in self._stand_ins for name in self.features]
        self.offered = self._readable(self.columns.names)
        self.axis = cache(self._axis)

    def _axis(self, name: str) -> ColumnAxis:
        index = self.columns.names.index(name)
        return ColumnAxis(self.columns, index, self._values[index], by_rank=self._by_rank)

    def _readable(self, names: Sequence[str]) -> list[str]:
        """Without repeats, and with an embedding's first two components for any of its columns."""
        return list(dict.fromkeys(k for name in names for k in self._stand_ins.get(name, [name])))

    def checked(self, columns: str | Sequence[str]) -> Names:
        return tuple(self.columns.names[j] for j in choose_columns(self.columns, columns))

    @cached_property
    def ranked(self) -> list[str]:
        """The columns, from those that the error depends on most."""
        result, names, leading = self._result, self.columns.names, []
        if "importance" in result:
            leading = [names[j] for j in np.argsort(-result["importance"].values, kind="stable")]
        elif "is_finding" in result:
            findings = np.flatnonzero(result["is_finding"].values)
            leading = [name for k in findings for name in self._used_by_region(k)]
        return self._readable([*leading, *names])

    def telling(self, *, region: int | None = None, finding: int | None = None) -> Names:
        """Two columns: those of a finding or a region, and then the features that matter most."""
        used = [] if region is None else self._used_by_region(region)
        if finding is not None:
            used = sorted(
                self._readable(self._used("finding_uses", finding)), key=self.ranked.index
            )
        n_useful = len(self.features) + len({*used} - {*self.features}) or 2
        chosen = self._readable([*used, *self.ranked])[: min(n_useful, 2)]
        return tuple(sorted(chosen, key=self.columns.names.index))

    def _used(self, variable: str, index: int) -> list[str]:
        if variable not in self._result or not self.features:
            return []
        return [self.features[j] for j in np.flatnonzero(self._result[variable].values[index])]

    def _used_by_region(self, region: int) -> list[str]:
        used, result = self._used("uses_feature", region), self._result
        if "uses_prediction" in result and result["uses_prediction"].values[region]:
            predicted = self.columns.names[len(self.features) :]
            used += [name for name in predicted if name in result["place"].values[region]]
        return used

    def axes(self, columns: Names, favoured: Any = slice(None)) -> tuple[Axis, Axis]:
        across, *up = (self.axis(name).axis(favoured) for name in columns)
        return across, up[0] if up else self._heights[0]

    def layout(self, columns: Names) -> Layout:
        x, *y = (self.axis(name).scatter() for name in columns)
        if y or self.rows is None:
            return Layout(*self.axes(columns), x, y[0] if y else self._heights[1])
        axis, prediction = self.axis(columns[0]), self.rows.prediction
        profile = profile_along(
            axis.place(),
            prediction.expected()[:, 0],
            prediction.observed(self.rows.y)[:, 0],
            is_category=axis.kind == "category",
        )
        return Layout(*self.axes(columns), x, self._heights[1], profile)

    @cached_property
    def _heights(self) -> tuple[Axis, np.ndarray]:
        """Where each row stands above a single column: at its outcome, or anywhere in a strip."""
        noise = np.random.default_rng(0).uniform(-1, 1, self._result.sizes["sample"])
        if self.rows is None:
            return Axis.of_categories("", ["rows"]), 0.4 * noise
        prediction = self.rows.prediction
        observed, aspect = prediction.observed(self.rows.y), prediction.aspects[0]
        name, heights = "outcome" if observed.shape[1] == 1 else "first outcome", observed[:, 0]
        if np.isin(heights, (0, 1)).all():  # They would hide each other.
            name, heights = f"outcome: {aspect.name}", heights + 0.06 * noise
        return Axis.around(name, np.append(heights, prediction.expected()[:, 0].mean())), heights
