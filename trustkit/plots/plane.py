"""Which columns a result is drawn over, and where its rows then lie."""

import json
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import compress
from typing import Any

import numpy as np
import xarray as xr

from trustkit.plots.axes import Axis
from trustkit.plots.columns import ColumnAxis, Names, checked_columns, column_axis
from trustkit.predictions import Prediction
from trustkit.regions.rules import columns_of, saved_rules
from trustkit.rows.checked import Rows
from trustkit.rows.columns import Columns
from trustkit.rows.embeddings import Embedding
from trustkit.rows.series import Kind
from trustkit.support.computing import stream


def shuffled(size: int, limit: int | None) -> np.ndarray:
    """An order to draw in, as a table may be sorted. A sample, for others' eyes, has no seed."""
    return np.random.default_rng(0 if limit is None else None).permutation(size)[:limit]


def _coordinates(prediction: Prediction) -> dict[str, tuple[np.ndarray, Names]]:
    """The parts of a prediction that can go on an axis, each with its categories, if any."""
    found: dict[str, tuple[np.ndarray, Names]] = {}
    if len(prediction.classes) > 2:
        chances, classes = prediction.expected(), tuple(map(str, prediction.classes))
        found["confidence"] = chances.max(axis=1), ()
        found["likeliest class"] = chances.argmax(axis=1).astype(float), classes
    return found | {name: (values, ()) for name, values in prediction.coordinates().items()}


class Plane:
    """The columns that a result can be drawn over: its features, and then what was predicted."""

    def __init__(self, result: xr.Dataset, *, by_rank: bool = True) -> None:
        self._result, self._by_rank = result, by_rank
        self.rows = Rows.from_dataset(result) if "y" in result else None
        own = Columns.from_dataset(result) if "x" in result else Columns((), (), ())
        self.features = own.names
        self._values = {name: result["x"].values[:, j] for j, name in enumerate(own.names)}
        self._embedding_of = {
            name: each for each in own.embeddings for name in (*each.components, *each.cells)
        }
        coordinates = _coordinates(self.rows.prediction) if self.rows else {}
        varying = {k: v for k, v in coordinates.items() if k not in own.names and np.ptp(v[0])}
        predicted = varying if varying or own.names else coordinates
        self._values |= {name: values for name, (values, _) in predicted.items()}
        categories = tuple(names for _, names in predicted.values())
        kinds: list[Kind] = ["category" if names else "number" for names in categories]
        names = tuple(self._values)
        described = names, (*own.kinds, *kinds), own.categories + categories
        self.columns = Columns(*described, notations=own.notations)
        self.is_plain = ~own.is_embedded
        self.axis, self._components = cache(self._axis), cache(self._telling_components)

    def chosen(self, columns: str | Sequence[str] | None, **selection: int | None) -> Names:
        """The user's columns, checked; or else the `telling` ones."""
        if columns is None:
            return self.telling(**selection)
        return checked_columns(self.columns, columns)

    def telling(self, *, region: int | None = None, finding: int | None = None) -> Names:
        """Two columns: those of a finding or a region, and then the features that matter most."""
        used = [] if region is None else self._readable(self._used_by_region(region))
        if finding is not None:
            used = self._readable(self._used("finding_uses", finding), finding)
            used.sort(key=lambda k: -1 if k in self._embedding_of else self.ranked.index(k))
        n_useful = len({*self.features, *used}) or 2
        chosen = list(dict.fromkeys([*used, *self.ranked]))[: min(n_useful, 2)]
        return tuple(sorted(chosen, key=self.columns.names.index))

    @cached_property
    def ranked(self) -> list[str]:
        """The columns, from those that the error depends on most."""
        result, names, leading = self._result, self.columns.names, []
        if "importance" in result:
            leading = [names[j] for j in np.argsort(-result["importance"].values, kind="stable")]
        elif "is_finding" in result:
            findings = np.flatnonzero(result["is_finding"].values).tolist()
            leading = [name for k in findings for name in self._used_by_region(k)]
        return self._readable([*leading, *names])

    @cached_property
    def offered(self) -> list[str]:
        """The columns that a menu lists."""
        shown = {*self._readable(self.columns.names)}
        shown.update(*(self.telling(finding=finding) for finding in self._findings))
        return [name for name in self.columns.names if name in shown]

    def embeddings_of(self, finding: int) -> set[Embedding]:
        used = self._used("finding_uses", finding)
        return {self._embedding_of[name] for name in used if name in self._embedding_of}

    def _readable(self, names: Iterable[str], finding: int | None = None) -> list[str]:
        """Without repeats, and with two components of an embedding for any of its columns."""
        found: list[str] = []
        for name in names:
            embedding = self._embedding_of.get(name)
            found += self._components(embedding, finding) if embedding else [name]
        return list(dict.fromkeys(found))

    def _telling_components(self, embedding: Embedding, finding: int | None) -> Names:
        """The two that set a finding apart most. By default, the embedding's first finding."""
        if finding is None:
            own = (k for k in self._findings if embedding in self.embeddings_of(k))
            if (finding := next(own, None)) is None:
                return embedding.components[:2]
        inside = self._result["in_finding"].values[:, finding].astype(bool)
        table = np.nan_to_num([self._values[name] for name in embedding.components])
        gaps = abs(table[:, inside].mean(axis=1) - table.mean(axis=1))
        return tuple(embedding.components[j] for j in np.sort(np.argsort(-gaps)[:2]))

    @property
    def _findings(self) -> range:
        return range(self._result.sizes.get("finding", 0))

    def _used(self, variable: str, index: int) -> list[str]:
        if variable not in self._result or not self.features:
            return []
        return [self.features[j] for j in np.flatnonzero(self._result[variable].values[index])]

    def _used_by_region(self, region: int) -> list[str]:
        used, result = self._used("uses_feature", region), self._result
        if "predicted_columns" in result:  # In format 1, a rule may hold parts of the prediction.
            names = [*self.features, *json.loads(result["predicted_columns"].item())]
            rules = compress(saved_rules(result, "rule"), result["rule_region"].values == region)
            held = {names[j] for rule in rules for j in columns_of(rule)}
            used += [name for name in self.columns.names[len(self.features) :] if name in held]
        return used

    def _axis(self, name: str) -> ColumnAxis:
        errors = getattr(self._result.variables.get("sample_residual_before"), "values", None)
        return column_axis(self.columns, name, self._values[name], self._by_rank, errors)

    def axes(self, columns: Names, favoured: Any = slice(None)) -> tuple[Axis, Axis]:
        across, *up = (self.axis(name).axis(favoured) for name in columns)
        return across, up[0] if up else self._heights[0]

    def points(self, columns: Names) -> tuple[np.ndarray, np.ndarray]:
        x, *y = (self.axis(name).scatter() for name in columns)
        return x, y[0] if y else self._heights[1]

    @cached_property
    def _heights(self) -> tuple[Axis, np.ndarray]:
        """Where each row stands above a single column: at its outcome, or anywhere in a strip."""
        noise = stream(0).uniform(-1, 1, self._result.sizes["sample"])
        if self.rows is None:
            return Axis.of_categories("", ["rows"]), 0.4 * noise
        prediction = self.rows.prediction
        observed, aspect = prediction.observed(self.rows.y), prediction.aspects[0]
        name, heights = "outcome" if observed.shape[1] == 1 else "first outcome", observed[:, 0]
        if np.isin(heights, (0, 1)).all():  # They would hide each other.
            name, heights = f"outcome: {aspect.label}", heights + 0.06 * noise
        return Axis.around(name, heights, prediction.expected()[:, 0].mean()), heights
