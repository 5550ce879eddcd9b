"""From a coarse candidate to the rule that outlines a fault best.

A rule's score is its strength less its cost. The costs are such that e^-cost, summed over every
rule that could be chosen, is at most 1. So by the union bound calibrated rows reach a score s with
chance at most e⁻ˢ, however hard the search tries; and a condition is added only if it earns its
cost, which keeps irrelevant columns out.
"""

from itertools import combinations
from math import factorial, log

import numpy as np

from trustkit.auditing.fitting import Fault, fit_column
from trustkit.auditing.planes import Plane
from trustkit.auditing.space import SearchSpace
from trustkit.regions.rules import Rule, columns_of

MOST_CONDITIONS = 3
_PROMISING_SCORE, _PROMISING_PVALUE = -2.0, 0.25  # with less, ovals and bands are not worth a try


def rule_cost(rule: Rule, n_aspects: int) -> float:
    """The choice of an aspect, a direction, a length (two rules may be joined) and conditions."""
    choices = 2 * n_aspects * (2 * MOST_CONDITIONS + 1)
    return log(choices / factorial(len(rule))) + sum(condition.cost for condition in rule)


class Outliner:
    """Searches `columns` in the rows of the mask `free`. `tallies` is (4, row), for all rows."""

    def __init__(
        self,
        space: SearchSpace,
        fault: Fault,
        free: np.ndarray,
        tallies: np.ndarray,
        n_aspects: int,
        columns: list[int],
    ) -> None:
        self._space, self._fault, self._free, self._columns = space, fault, free, columns
        self._tallies, self._n_aspects = np.ascontiguousarray(tallies), n_aspects
        self._extensions: dict[Rule, Rule] = {}

    def score(self, rule: Rule) -> float:
        tally = self._tallies @ (self._free & self._space.rows_of(rule))
        return float(self._fault.strength(tally)) - rule_cost(rule, self._n_aspects)

    def outline(self, seeds: list[Rule], seed_pvalue: float) -> Rule:
        boxes = [self._polish(start) for start in (seeds[0], ())]
        box = max(boxes, key=self.score)
        if self.score(box) < _PROMISING_SCORE and seed_pvalue > _PROMISING_PVALUE:
            return box
        pairs: dict[tuple[int, int], Rule] = {}
        for rule in (box, *seeds):
            numbers = [j for j in columns_of(rule) if self._can_span_plane(j)]
            for pair in combinations(numbers, 2) if len(numbers) <= MOST_CONDITIONS else []:
                pairs.setdefault(pair, rule)
        shapes = [shape for pair in list(pairs)[:2] for shape in self._shapes(pair, pairs[pair])]
        return max([box, *map(self._polish, shapes)], key=self.score)

    def _can_span_plane(self, j: int) -> bool:
        space = self._space
        return j in space.numbers and space.columns.kinds[j] == "number" and len(space.cuts[j]) > 8

    def _shapes(self, pair: tuple[int, int], rule: Rule) -> list[Rule]:
        """The rule with its conditions on two columns replaced by an oval, a band and a patch."""
        inside = self._free & self._space.rows_of(rule)
        if not inside.any():
            return []
        near = np.array([self._space.table[inside, j].mean() for j in pair])
        others = tuple(c for c in rule if not set(c.columns) & set(pair))[: MOST_CONDITIONS - 1]
        plane = Plane(self._space, pair, self._fault, *self._rows(others))
        patches = [(*others, patch) for patch in plane.best_patches(self._tallies @ inside)]
        smooth = [(*others, plane.best_oval(near)), (*others, plane.best_band())]
        return [*smooth, max(patches, key=self.score)]

    def _polish(self, rule: Rule) -> Rule:
        """Add, replace or drop one condition at a time, for as long as the score rises."""
        while True:
            shorter = [rule[:k] + rule[k + 1 :] for k in range(len(rule))]
            stems = shorter + [rule] * (len(rule) < MOST_CONDITIONS)
            best = max([*shorter, *map(self._extend, stems)], key=self.score)
            if not self.score(best) > self.score(rule) + 0.01:
                return rule
            rule = best

    def _extend(self, rule: Rule) -> Rule:
        if rule not in self._extensions:
            rows, tallies = self._rows(rule)
            taken = [c.columns for c in rule]
            columns = [j for j in self._columns if (j,) not in taken and len(rows)]
            fits = [fit_column(self._space, j, self._fault, rows, tallies) for j in columns]
            self._extensions[rule] = (*rule, max(fits, key=lambda fit: fit[0])[1]) if fits else rule
        return self._extensions[rule]

    def _rows(self, rule: Rule) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(self._free & self._space.rows_of(rule))
        return rows, self._tallies.take(rows, axis=1)
