"""Findings: boxes that are outside the tolerance, and differ from the globally repaired rest."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from trustkit.auditing.boxes import Box, BoxSearch, score
from trustkit.auditing.neighbourhoods import fitted_neighbourhood
from trustkit.auditing.residuals import effects_in, log_likelihood_ratio, recentred, summands
from trustkit.auditing.shapes import Target
from trustkit.measures.evidence import Evidence
from trustkit.measures.inference import mean_in_sets
from trustkit.measures.verdicts import Settings, Tolerance
from trustkit.regions.rules import Rule, follows

MOST_OVERLAP = 0.5  # intersection over union; with more, a finding repeats an earlier one
_MOST_DROPPED = 4  # boxes that repeat or prove small, before the search gives up
LUCK = 0.5  # the share of a box's cost that luck adds to its log ratio; see docs/audit.md


class Finding(NamedTuple):
    rule: Rule
    inside: np.ndarray
    aspect: int
    pvalue: float  # pays for the search
    effect: tuple[float, ...]  # to expect on new rows, and its bounds


def find(
    search: BoxSearch, stated: Evidence, repaired: Evidence, settings: Settings
) -> Iterator[Finding]:
    """Take the clearest box, repair its rows, and look again, until none is significant.

    `stated` are the prediction's residuals, and `repaired` those of the null: a prediction that
    has no fault but local ones.
    """
    values, left = search.features.values, repaired
    found: list[np.ndarray] = []
    n_dropped = 0

    def pvalue_of(box: Box, j: int) -> float:
        inside = follows(box.rule, values, values)
        pvalue = max(pvalue_against_rest(null, inside, j) for null in (left, repaired))
        return after_search(pvalue, box.cost + np.log(stated.n_aspects))

    while n_dropped <= _MOST_DROPPED:
        boxes = boxes_outside_tolerance(search, stated, left, settings.tolerance)
        for j, box in sorted(boxes, key=lambda each: -score(each[1])):
            if (pvalue := pvalue_of(box, j)) <= settings.alpha:
                break
        else:
            return
        target = Target(left, j, np.ones(len(values), dtype=bool))
        fitted = fitted_neighbourhood(box, search.features, target)
        is_better = fitted and fair_log_ratio(fitted) > fair_log_ratio(box)
        if fitted and is_better and (own := pvalue_of(fitted, j)) <= settings.alpha:
            box, pvalue = fitted, max(pvalue, own)
        inside = follows(box.rule, values, values)
        left = recentred(left, inside)
        effects, family = effects_in(stated, inside, settings.alpha / 2), stated.checks[j].family
        effect = less_luck(
            box, [table[j] for table in effects[:3]], family == "spread", settings.alpha
        )
        low, high = settings.tolerance.limits(family, effects.chance[j])
        if low <= effect[0] <= high or any(overlap(inside, old) > MOST_OVERLAP for old in found):
            n_dropped += 1
        else:
            found.append(inside)
            yield Finding(box.rule, inside, j, pvalue, effect)


def by_weight(findings: list[Finding], stated: Evidence) -> list[Finding]:
    """Those first whose repair would save the most log loss."""

    def saved(finding: Finding) -> float:
        sums = finding.inside @ summands(stated, finding.aspect)
        return log_likelihood_ratio(stated.checks[finding.aspect].family, *sums)

    return sorted(findings, key=saved, reverse=True)


def boxes_outside_tolerance(
    search: BoxSearch, stated: Evidence, left: Evidence, tolerance: Tolerance
) -> list[tuple[int, Box]]:
    """For each aspect, the boxes where `left` errs most and `stated` errs too much the same way."""
    aspects = range(stated.n_aspects)
    return [(j, box) for j in aspects for box in best_boxes(search, stated, left, j, tolerance)]


def best_boxes(
    search: BoxSearch, stated: Evidence, left: Evidence, j: int, tolerance: Tolerance
) -> list[Box]:
    family = stated.checks[j].family
    chances = stated.weights_or_ones * stated.chances[:, j]

    def is_wanted(sums: np.ndarray) -> np.ndarray:
        weight, direction, _, total, variance, chance = sums
        # One standard error to spare, since a search overshoots.
        effect = (total - np.sign(direction) * np.sqrt(variance.clip(0))) / weight
        if family == "spread":
            effect = np.sqrt((1 + np.sqrt(2) * effect).clip(0))
        low, high = tolerance.limits(family, chance / weight)
        return np.where(direction > 0, effect > high, effect < low)

    table = np.column_stack([summands(left, j), summands(stated, j)[:, 1:], chances])
    boxes = search.best(table, lambda sums: log_likelihood_ratio(family, *sums[:3]), is_wanted)
    if stated.clusters is None:
        return boxes
    n_clusters = stated.clusters.max() + 1

    def students(sums: np.ndarray) -> np.ndarray:
        """Few clusters can prove only so much, and so pay only for a cheap box."""
        ratio = log_likelihood_ratio(family, *sums[:3])
        return n_clusters / 2 * np.log1p(2 * ratio / n_clusters)

    return boxes + search.best(table, students, is_wanted)


def overlap(first: np.ndarray, second: np.ndarray) -> float:
    return float((first & second).sum() / (first | second).sum())


def after_search(pvalue: float, cost: float) -> float:
    """The union bound, for a set of rows that had the share e^-cost of alpha."""
    return float(min(pvalue * np.exp(cost), 1))


def pvalue_against_rest(null: Evidence, inside: np.ndarray, j: int) -> float:
    """Student's test must agree where rows are clustered, or a wrong spread could pass for bias."""
    independent = null if null.clusters is None else replace(null, clusters=None)
    pvalue = effects_in(independent, inside).pvalue[j]
    if null.clusters is None and null.checks[j].family != "location":
        return pvalue
    design = null.weights, null.clusters
    gap = mean_in_sets(null.residuals[:, j], inside[:, None], *design, against_rest=True)
    return max(pvalue, gap.pvalue.item())


def fair_log_ratio(box: Box) -> float:
    return box.log_ratio - LUCK * box.cost


def less_luck(box: Box, plain: list[float], none: float, alpha: float) -> tuple[float, ...]:
    """The `plain` effect without the winner's curse, and bounds that hold with and without it."""
    effect, lower, upper = plain
    luck = np.sqrt(2 * box.log_ratio) - np.sqrt(2 * max(fair_log_ratio(box), 0))
    standard_error = ((lower if effect > none else upper) - effect) / -special.ndtri(alpha / 2)
    shift = luck * standard_error
    return effect + shift, min(lower, lower + shift), max(upper, upper + shift)
