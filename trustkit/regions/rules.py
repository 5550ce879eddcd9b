"""Regions defined by conditions on columns, as the audit makes them.

A rule is a tuple of conditions that must all hold. Conditions see a table with the audit
features first and the prediction's coordinates after them.
"""

import json
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import xarray as xr

from trustkit.predictions import Prediction
from trustkit.regions.nearness import nearest_site


@dataclass(frozen=True)
class Condition:
    columns: tuple[int, ...]
    cost: float = field(default=0, kw_only=True)  # in nats: what a search pays for choosing it

    def holds(self, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
        raise NotImplementedError


Rule = tuple[Condition, ...]


@dataclass(frozen=True)
class OneOf(Condition):
    codes: tuple[int, ...]

    def holds(self, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
        return np.isin(table[:, self.columns[0]], self.codes)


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
    """A range of a weighted sum of two columns."""

    weights: tuple[float, float]

    def position(self, table: np.ndarray) -> np.ndarray:
        (a, b), (first, second) = self.weights, self.columns
        return a * table[:, first] + b * table[:, second]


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
class Patch(Condition):
    """Some squares of an n x n grid over two columns. The outer squares have no far edge."""

    centre: tuple[float, float]
    sides: tuple[float, float]
    n: int
    chosen: tuple[int, ...]

    def holds(self, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
        points = (table[:, self.columns] - self.centre) / self.sides
        return np.isin(grid_square(points.T, self.n), self.chosen)


def grid_square(points: np.ndarray, n: int) -> np.ndarray:
    """For `points` (2, point), their square of the grid from -0.5 to 0.5."""
    across, up = ((points + 0.5) * n).clip(0, n - 1).astype(np.intp)
    return across * n + up


@dataclass(frozen=True)
class Near(Condition):
    """The rows whose nearest anchor is a chosen one. Anchors are audited rows; none means all."""

    anchors: tuple[int, ...]
    chosen: tuple[int, ...]
    scale: tuple[float, ...]

    def nearest(self, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
        sites = (audited[list(self.anchors)] if self.anchors else audited)[:, self.columns]
        return nearest_site(sites, table[:, self.columns], np.array(self.scale))[0]

    def holds(self, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
        return np.isin(self.nearest(table, audited), self.chosen)


@dataclass(frozen=True)
class Without(Condition):
    """A hole: the rows for which another rule fails."""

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


_CONDITIONS = {k.__name__: k for k in (OneOf, Range, Band, Oval, Patch, Near, Without, Beside)}


def follows(rule: Rule, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
    mask = np.ones(len(table), dtype=bool)
    for condition in rule:
        mask &= condition.holds(table, audited)
    return mask


def is_box(rule: Rule) -> bool:
    return all(type(condition) in (Range, OneOf) for condition in rule)


def columns_of(rule: Rule) -> list[int]:
    return sorted({column for condition in rule for column in condition.columns})


def rule_table(values: np.ndarray, prediction: Prediction) -> tuple[np.ndarray, list[str]]:
    """The table that conditions see, and the names of the columns that the prediction adds."""
    coordinates = prediction.split()[0].coordinates()
    return np.asfortranarray(np.column_stack([values, *coordinates.values()])), list(coordinates)


def rule_variables(steps: list[tuple[Rule, int]], added: list[str]) -> dict[str, Any]:
    """A row belongs to the region of the first rule that it follows."""
    texts = [json.dumps(rule, default=_as_json) for rule, _ in steps]
    return {
        "rule": ("step", np.array(texts, dtype=object)),
        "rule_region": ("step", np.array([region for _, region in steps])),
        "step": ("step", np.arange(len(steps))),
        "predicted_columns": ((), json.dumps(added)),
    }


def apply_rules(
    result: xr.Dataset, values: np.ndarray, prediction: Prediction | None
) -> np.ndarray:
    rules = [json.loads(text, object_hook=_from_json) for text in result["rule"].values]
    table = values
    if any(column >= values.shape[1] for rule in rules for column in columns_of(rule)):
        table = _with_prediction(values, prediction, json.loads(result["predicted_columns"].item()))
    region, audited = np.full(len(values), -1), result["x"].values
    for rule, number in zip(rules, result["rule_region"].values, strict=True):
        region[(region < 0) & follows(rule, table, audited)] = number
    return region


def _with_prediction(values: np.ndarray, prediction: Prediction | None, needed: list[str]) -> Any:
    if prediction is None:
        raise ValueError(
            "Some regions of this audit are defined by the prediction itself. "
            "Pass the new rows' prediction: tk.locate(result, new_x, prediction=...)."
        )
    table, added = rule_table(values, prediction)
    if sorted(added) != sorted(needed):
        raise ValueError(
            f"prediction must give {needed}, as the audited one did, but gives {added}."
        )
    width = values.shape[1]
    return table[:, [*range(width), *(width + added.index(name) for name in needed)]]


def _as_json(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    parts = {f.name: getattr(value, f.name) for f in fields(value) if f.name != "cost"}
    return {"condition": type(value).__name__, **parts}


def _from_json(parts: dict[str, Any]) -> Condition:
    return _CONDITIONS[parts.pop("condition")](**parts)
