"""Sharp edges, which a learner blurs: a box, an oval, a band, or where a reference disagrees.

An outline becomes a region only if one fault inside it explains the outcomes better than the
learned error does, even after paying for the search. Real models seldom have one.
"""

from typing import NamedTuple

import numpy as np

from trustkit.auditing.boxes import Box
from trustkit.auditing.findings import LUCK, after_search, pvalue_against_rest
from trustkit.auditing.residuals import learned_log_ratios, shared_log_ratio
from trustkit.auditing.shapes import COST_PER_NUMBER, Target, curved_shapes
from trustkit.measures.evidence import Evidence
from trustkit.measures.null import GUARD_LEVEL
from trustkit.predictions.distances import distance
from trustkit.regions.rules import Near, Rule, follows
from trustkit.rows.checked import Rows
from trustkit.rows.coding import column_scales
from trustkit.support.checks import warn

_MOST_OUTLINED = 0.75  # of the rows; a fault of more is the rule, and has no place


class Outline(NamedTuple):
    rule: Rule
    inside: np.ndarray
    aspect: int
    cost: float
    is_cut: bool  # whether an earlier outline took some of the rule's rows


def sharp_outlines(
    rows: Rows,
    stated: Evidence,
    errors: np.ndarray,
    importance: np.ndarray,
    boxes: list[tuple[int, Box]],
) -> list[Outline]:
    """At most one for each aspect, the clearest first. `boxes` are the best for each."""
    values, ratios = rows.x.values, learned_log_ratios(stated, errors)
    columns = rows.x.columns
    numbers = [j for j, kind in enumerate(columns.kinds) if kind == "number"]
    numbers = [j for j in numbers if not (columns.is_embedded[j] or np.isnan(values[:, j]).any())]
    plane = sorted(sorted(numbers, key=lambda j: -importance[j])[:2])
    distances = _reference_distances(rows, numbers)

    outlines: list[Outline] = []
    free = np.ones(len(rows), dtype=bool)
    for j in np.argsort(-ratios.sum(axis=0)).tolist():
        target = Target(stated, j, free)
        shapes = [(box.rule, box.cost) for aspect, box in boxes if aspect == j]
        if len(plane) == 2 and importance[plane].all() and ratios[free, j].sum() > 0:
            shapes += curved_shapes(values, plane, target, errors[:, j], ratios[free, j].sum())
        if distances is not None:
            shapes.append(_where_reference_differs(values, numbers, distances, target))
        reaches = (follows(rule, values, values) for rule, _ in shapes)
        rivals = [
            Outline(rule, reach & free, j, cost, bool((reach & ~free).any()))
            for (rule, cost), reach in zip(shapes, reaches, strict=True)
        ]
        scores = [target.log_ratio(rival.inside) - LUCK * rival.cost for rival in rivals]
        if not rivals:
            continue
        best = rivals[np.argmax(scores)]
        if best.inside.mean() > _MOST_OUTLINED or not _beats_learner(best, stated, ratios, free):
            continue
        if after_search(pvalue_against_rest(stated, best.inside, j), best.cost) <= GUARD_LEVEL:
            outlines.append(best)
            free = free & ~best.inside
    return outlines


def explain_all(outlines: list[Outline], stated: Evidence, errors: np.ndarray) -> bool:
    """Whether there are outlines, and outside them the learned error is no better than none."""
    outside = ~np.any([outline.inside for outline in outlines], axis=0)
    return bool(outlines) and learned_log_ratios(stated, errors)[outside].sum() <= 0


def _beats_learner(
    outline: Outline, stated: Evidence, ratios: np.ndarray, free: np.ndarray
) -> bool:
    """And one fault shared by all rows. All aspects count, or two biases pass for one spread."""
    inside = outline.inside
    sharp = shared_log_ratio(stated, inside) - LUCK * outline.cost
    lost_around = min(ratios[free & ~inside].sum(), 0)
    uniform = shared_log_ratio(stated, free) - shared_log_ratio(stated, free & ~inside)
    return bool(sharp > max(ratios[inside].sum() + lost_around, uniform, 0))


def _reference_distances(rows: Rows, numbers: list[int]) -> np.ndarray | None:
    if rows.reference is None:
        return None
    distances = distance(rows.prediction, rows.reference).values
    if numbers:
        return distances
    warn("reference is not used: to place new rows by it, x needs a complete numeric column.")
    return None


def _where_reference_differs(
    values: np.ndarray, numbers: list[int], distances: np.ndarray, target: Target
) -> tuple[Rule, float]:
    """The Voronoi cells of the rows in a range of the two models' distance."""
    _, low, high = target.best_range(distances, np.arange(len(values)))
    chosen = np.flatnonzero((low < distances) & (distances <= high))
    scale = column_scales(values[:, numbers])
    return (Near(tuple(numbers), (), tuple(chosen.tolist()), tuple(scale)),), 2 * COST_PER_NUMBER
