"""Regions defined by conditions on columns, as the audit makes them.

A rule is a tuple of conditions that must all hold. Conditions see a table with the audit
features first. In a searched partition (see `trustkit.saved.contents`) the prediction's
coordinates follow them, and only those hold a plain `Range`, `Oval`, `Patch` or `Beside`. The names
in `_STORED` and the conditions' fields are the file format: strict JSON, in the user's own names
and values.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from trustkit.predictions import Prediction
from trustkit.regions.nearness import nearest_site
from trustkit.rows.columns import Columns
from trustkit.saved.contents import predicted_columns, rule_columns

NEEDS_PREDICTION = (
    "Some regions of this audit are defined by the prediction itself. "
    "Pass the new rows' prediction: tk.locate(result, new_x, prediction=...)."
)


@dataclass(frozen=True)
class Condition:
    columns: tuple[int, ...]

    def holds(self, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
        raise NotImplementedError


Rule = tuple[Condition, ...]


@dataclass(frozen=True)
class OneOf(Condition):
    codes: tuple[int, ...]

    def holds(self, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
        return np.isin(table[:, self.columns[0]], self.codes)


@dataclass(frozen=True)
class Missing(Condition):
    def holds(self, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
        return np.isnan(table[:, self.columns[0]])


@dataclass(frozen=True)
class Between(Condition):
    """From `low` up to, but without, `high`: the way that people write a range."""

    low: float
    high: float

    def holds(self, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
        values = table[:, self.columns[0]]
        return (self.low <= values) & (values < self.high)


@dataclass(frozen=True)
class Range(Condition):
    low: float
    high: float

    def position(self, table: np.ndarray) -> np.ndarray:
        return table[:, self.columns[0]]

    def holds(self, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
        position = self.position(table)
        return (self.low < position) & (position <= self.high)


@dataclass(frozen=True)
class Band(Range):
    """A range of a weighted sum of columns."""

    weights: tuple[float, ...]

    def position(self, table: np.ndarray) -> np.ndarray:
        return (table[:, self.columns] * self.weights).sum(axis=1)


@dataclass(frozen=True)
class Ribbon(Range):
    """A range of the height above a curve, which gives the second column from the first."""

    span: tuple[float, float]  # of the first column, within which the curve is a Legendre series
    coefficients: tuple[float, ...]

    def position(self, table: np.ndarray) -> np.ndarray:
        along, across = (table[:, j] for j in self.columns)
        return across - np.polynomial.Legendre(self.coefficients, self.span)(along)


@dataclass(frozen=True)
class Oval(Range):
    """A range of the stretched distance from a centre: an oval, a ring, or all beyond one."""

    centre: tuple[float, float]
    stretch: tuple[float, float, float, float]  # a 2 x 2 matrix, row by row

    def position(self, table: np.ndarray) -> np.ndarray:
        dx, dy = (table[:, j] - middle for j, middle in zip(self.columns, self.centre, strict=True))
        a, b, c, d = self.stretch
        return np.hypot(a * dx + b * dy, c * dx + d * dy)


@dataclass(frozen=True)
class BentOval(Oval):
    """An oval whose long axis follows a circle, of curvature `bend` in the stretched plane."""

    slimness: float
    bend: float

    def position(self, table: np.ndarray) -> np.ndarray:
        along, across = np.reshape(self.stretch, (2, 2)) @ (table[:, self.columns] - self.centre).T
        if self.bend:  # polar coordinates about the circle's centre
            along, inward = along * self.bend, 1 - across * self.bend
            along, across = np.arctan2(along, inward), 1 - np.hypot(along, inward)
            along, across = along / self.bend, across / self.bend
        return np.hypot(along, across * self.slimness)


@dataclass(frozen=True)
class Patch(Condition):
    """Some squares of an n x n grid over two columns. The outer squares have no far edge."""

    centre: tuple[float, float]
    sides: tuple[float, float]
    n: int
    chosen: tuple[int, ...]

    def holds(self, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
        points = (table[:, self.columns] - self.centre) / self.sides
        across, up = np.floor((points.T + 0.5) * self.n).clip(0, self.n - 1)
        return np.isin(across * self.n + up, self.chosen)


@dataclass(frozen=True)
class Near(Condition):
    """The rows whose nearest anchor is a chosen one. Anchors are audited rows; none means all."""

    anchors: tuple[int, ...]
    chosen: tuple[int, ...]
    scale: tuple[float, ...]

    def holds(self, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
        sites = (audited[list(self.anchors)] if self.anchors else audited)[:, self.columns]
        points = table[:, self.columns]
        nearest = nearest_site(sites, np.nan_to_num(points), np.array(self.scale))[0]
        return np.isin(nearest, self.chosen) & ~np.isnan(points).any(axis=1)


@dataclass(frozen=True)
class Without(Condition):
    """The rows for which another rule fails."""

    rule: Rule

    def holds(self, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
        return ~follows(self.rule, table, audited)


@dataclass(frozen=True)
class Beside(Condition):
    """The rows that one step along one of the columns would bring inside any of some rules."""

    rules: tuple[Rule, ...]
    steps: tuple[float, ...]

    def holds(self, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
        mask, moved = np.zeros(len(table), dtype=bool), table.copy(order="F")
        for j, step in zip(self.columns, self.steps, strict=True):
            for shift in (-step, step, -step / 2, step / 2) if step else ():
                moved[:, j] = table[:, j] + shift
                mask |= np.any([follows(rule, moved, audited) for rule in self.rules], axis=0)
            moved[:, j] = table[:, j]
        return mask


_STORED: dict[str, type[Condition]] = {
    "OneOf": OneOf,
    "Missing": Missing,
    "Between": Between,
    "Range": Range,
    "Band": Band,
    "Ribbon": Ribbon,
    "Oval": Oval,
    "BentOval": BentOval,
    "Patch": Patch,
    "Near": Near,
    "Without": Without,
    "Beside": Beside,
}
_OPEN_ENDS = {"low": -np.inf, "high": np.inf}


def follows(rule: Rule, table: np.ndarray, audited: np.ndarray | None = None) -> np.ndarray:
    """The rows of `table` that follow the rule. `audited` are those it was made on, if others."""
    mask = np.ones(len(table), dtype=bool)
    for condition in rule:
        mask &= condition.holds(table, table if audited is None else audited)
    return mask


def columns_of(rule: Rule) -> list[int]:
    return sorted({column for condition in rule for column in condition.columns})


def columns_used(rules: list[Rule], n_columns: int) -> np.ndarray:
    """(rule, column)."""
    uses = [np.isin(np.arange(n_columns), columns_of(rule)) for rule in rules]
    return np.array(uses, dtype=bool).reshape(-1, n_columns)


def as_texts(rules: Iterable[Rule], columns: Columns) -> np.ndarray:
    as_json = partial(_as_json, columns=columns)
    return np.array([json.dumps(rule, default=as_json, allow_nan=False) for rule in rules], str)


def saved_rules(result: xr.Dataset, variable: str) -> list[Rule]:
    columns = Columns.from_dataset(result)
    from_json = partial(_from_json, columns=columns, known=rule_columns(result))
    return [json.loads(text, object_hook=from_json) for text in result[variable].values]


def rule_variables(rules: list[Rule], regions: np.ndarray, columns: Columns) -> dict[str, Any]:
    return {
        "rule": ("step", as_texts(rules, columns)),
        "rule_region": ("step", regions),
        "step": ("step", np.arange(len(rules))),
    }


def apply_rules(
    result: xr.Dataset, values: np.ndarray, prediction: Prediction | None
) -> np.ndarray:
    """For each row, the region of the first rule that it follows, or -1."""
    rules, table = saved_rules(result, "rule"), values
    if any(column >= values.shape[1] for rule in rules for column in columns_of(rule)):
        table = _with_prediction(values, prediction, predicted_columns(result))
    region = np.full(len(values), -1)
    for rule, number in zip(rules, result["rule_region"].values, strict=True):
        region[(region < 0) & follows(rule, table, result["x"].values)] = number
    return region


def _with_prediction(values: np.ndarray, prediction: Prediction | None, needed: list[str]) -> Any:
    if prediction is None:
        raise ValueError(NEEDS_PREDICTION)
    given = prediction.selection_coordinates()
    if sorted(given) != sorted(needed):
        raise ValueError(
            f"prediction must give {needed}, as the audited one did, but gives {list(given)}."
        )
    return np.column_stack([values, *(given[name] for name in needed)])


def _as_json(value: Any, columns: Columns) -> Any:
    """Columns go by name, categories by label, an open end as null, and a date as its text."""
    if isinstance(value, np.generic):
        return value.item()
    kind = next(name for name, condition in _STORED.items() if condition is type(value))
    parts = {field.name: getattr(value, field.name) for field in fields(value)}
    parts["columns"] = [columns.names[j] for j in value.columns]
    if isinstance(value, OneOf):
        parts["values"] = [columns.categories[value.columns[0]][k] for k in parts.pop("codes")]
    notation = columns.notations.get(parts["columns"][0]) if isinstance(value, Between) else None
    for end in _OPEN_ENDS.keys() & parts.keys():
        if np.isinf(parts[end]):
            parts[end] = None
        elif notation:
            text = notation.write(parts[end])
            parts[end] = int(text) if notation.kind == "integer" else text
    return {"condition": kind, **parts}


def _from_json(parts: dict[str, Any], columns: Columns, known: list[str]) -> Condition:
    """The inverse of `_as_json`. `known` names the columns of the table that rules see."""
    kind, names = _STORED[parts.pop("condition")], parts["columns"]
    parts["columns"] = tuple(map(known.index, names))
    if kind is OneOf:
        labels = columns.categories[parts["columns"][0]]
        parts["codes"] = tuple(map(labels.index, parts.pop("values")))
    notation = columns.notations.get(names[0]) if kind is Between else None
    for end in _OPEN_ENDS.keys() & parts.keys():
        if parts[end] is None:
            parts[end] = _OPEN_ENDS[end]
        elif notation:
            parts[end] = notation.read(str(parts[end]))
    return kind(**parts)
