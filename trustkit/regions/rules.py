"""Regions defined by conditions on columns, as the audit makes them.

A rule is a tuple of conditions that must all hold. Conditions see a table with the audit
features first. In a searched partition (see `trustkit.saved.contents`) the prediction's
coordinates follow them, and only such a partition holds a plain `Range`, `Oval`, `Patch` or
`Beside`. The conditions' fields are part of the file format; see `stored_rules`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from trustkit.regions.nearness import nearest_site


@dataclass(frozen=True)
class Condition(ABC):
    """A test of each row, on the table's columns at these positions."""

    columns: tuple[int, ...]

    @abstractmethod
    def holds(self, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
        """For each row of `table`, whether it passes. The rule was made on the `audited` rows."""


Rule = tuple[Condition, ...]


@dataclass(frozen=True)
class OneOf(Condition):
    """A column of categories has one of these codes."""

    codes: tuple[int, ...]

    def holds(self, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
        return np.isin(table[:, self.columns[0]], self.codes)


@dataclass(frozen=True)
class Missing(Condition):
    """A column has no value."""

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
    """low < position <= high. The position is one column, or what a subclass computes."""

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
        along, across = table[:, self.columns].T
        curve = np.polynomial.Legendre(self.coefficients, self.span)
        return across - curve(along)


@dataclass(frozen=True)
class Oval(Range):
    """A range of the stretched distance from a centre: an oval, a ring, or all beyond one."""

    centre: tuple[float, float]
    stretch: tuple[float, float, float, float]  # a 2 x 2 matrix, row by row

    def position(self, table: np.ndarray) -> np.ndarray:
        dx, dy = (table[:, self.columns] - self.centre).T
        a, b, c, d = self.stretch
        return np.hypot(a * dx + b * dy, c * dx + d * dy)


@dataclass(frozen=True)
class BentOval(Oval):
    """An oval whose long axis follows a circle, which makes a crescent."""

    slimness: float  # its length over its width, in the stretched plane
    bend: float  # the circle's signed curvature, 1 / radius; 0 for a straight axis

    def position(self, table: np.ndarray) -> np.ndarray:
        offsets = table[:, self.columns] - self.centre
        along, across = np.reshape(self.stretch, (2, 2)) @ offsets.T
        if self.bend:
            # Seen from the circle's centre, in radii. The angle then gives the length of the arc,
            # and the distance from the circle replaces that from the axis.
            sideways = along * self.bend
            outwards = 1 - across * self.bend
            along = np.arctan2(sideways, outwards) / self.bend
            across = (1 - np.hypot(sideways, outwards)) / self.bend
        return np.hypot(along, across * self.slimness)


@dataclass(frozen=True)
class Patch(Condition):
    """Some squares of an n x n grid over two columns. The outer squares have no far edge."""

    centre: tuple[float, float]
    sides: tuple[float, float]
    n: int
    chosen: tuple[int, ...]  # the squares, numbered up the second column first

    def holds(self, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
        points = (table[:, self.columns] - self.centre) / self.sides
        across, up = np.floor((points.T + 0.5) * self.n).clip(0, self.n - 1)
        square = across * self.n + up
        return np.isin(square, self.chosen)


@dataclass(frozen=True)
class Near(Condition):
    """The rows whose nearest anchor is a chosen one: a union of Voronoi cells."""

    anchors: tuple[int, ...]  # positions among the audited rows; if empty, all are anchors
    chosen: tuple[int, ...]  # positions among the anchors
    scale: tuple[float, ...]  # each column's unit of distance

    def holds(self, table: np.ndarray, audited: np.ndarray) -> np.ndarray:
        anchors = audited[list(self.anchors)] if self.anchors else audited
        sites = anchors[:, self.columns]
        points = table[:, self.columns]
        nearest, _ = nearest_site(sites, np.nan_to_num(points), np.array(self.scale))
        is_complete = ~np.isnan(points).any(axis=1)
        return np.isin(nearest, self.chosen) & is_complete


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
        is_beside = np.zeros(len(table), dtype=bool)
        moved = table.copy(order="F")
        for column, step in zip(self.columns, self.steps, strict=True):
            if step == 0:
                continue
            for shift in (-step, step, -step / 2, step / 2):  # half steps find narrow places
                moved[:, column] = table[:, column] + shift
                for rule in self.rules:
                    is_beside |= follows(rule, moved, audited)
            moved[:, column] = table[:, column]
        return is_beside


def follows(rule: Rule, table: np.ndarray, audited: np.ndarray | None = None) -> np.ndarray:
    """The rows of `table` that follow the rule. `audited` are those it was made on, if others."""
    if audited is None:
        audited = table
    mask = np.ones(len(table), dtype=bool)
    for condition in rule:
        mask &= condition.holds(table, audited)
    return mask


def columns_of(rule: Rule) -> list[int]:
    return sorted({column for condition in rule for column in condition.columns})


def columns_used(rules: list[Rule], n_columns: int) -> np.ndarray:
    """Shape (rule, column): whether the rule has a condition on the column."""
    uses = [np.isin(np.arange(n_columns), columns_of(rule)) for rule in rules]
    return np.array(uses, dtype=bool).reshape(-1, n_columns)
