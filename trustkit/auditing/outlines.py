"""Sharp edges, which a learner blurs: a box, an oval, a band, or where a reference disagrees.

An outline becomes a region only if one fault inside it explains the outcomes better than the
learned error does, even after paying for the search. Real models seldom have one.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trustkit.auditing.boxes import Box
from trustkit.auditing.findings import LUCK, after_search, pvalue_against_rest
from trustkit.auditing.residuals import learned_log_ratios, shared_log_ratio
from trustkit.auditing.shapes import COST_PER_NUMBER, Target, curved_shapes
from trustkit.measures.evidence import Evidence
from trustkit.measures.inference import GUARD_LEVEL
from trustkit.predictions.distances import distance
from trustkit.regions.rules import Near, Rule, columns_of, follows
from trustkit.rows.checked import Rows
from trustkit.rows.coding import column_scales
from trustkit.support.checks import warn

_MOST_OUTLINES = 5  # each costs a search
_PLANAR = 0.8  # of the importance; curves are tried only if two columns hold that much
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
    best_boxes: Callable[[int, np.ndarray], list[Box]],
) -> list[Outline]:
    """The clearest first. `best_boxes` searches an aspect among the rows that are still free."""
    values, ratios = rows.x.values, learned_log_ratios(stated, errors)
    columns = rows.x.columns
    numbers = [j for j, kind in enumerate(columns.kinds) if kind == "number"]
    numbers = [j for j in numbers if not (columns.is_embedded[j] or np.isnan(values[:, j]).any())]
    distances = _reference_distances(rows, numbers)

    def best_outline(j: int, free: np.ndarray) -> Outline | None:
        target, boxes = Target(stated, j, free), best_boxes(j, free)
        shapes = [(box.rule, box.cost) for box in boxes]
        if plane := _plane(numbers, importance, boxes):
            shapes += curved_shapes(values, plane, target, errors[:, j], ratios[:, j])
        if distances is not None:
            shapes.append(_where_reference_differs(values, numbers, distances, target))
        reaches = (follows(rule, values, values) for rule, _ in shapes)
        rivals = [
            Outline(rule, reach & free, j, cost, bool((reach & ~free).any()))
            for (rule, cost), reach in zip(shapes, reaches, strict=True)
        ]
        rivals.sort(key=lambda rival: LUCK * rival.cost - target.log_ratio(rival.inside))
        size = abs(errors[:, j] - (stated.checks[j].family == "spread"))
        return next((each for each in rivals if _stands(each, stated, ratios, size, free)), None)

    outlines: list[Outline] = []
    free = np.ones(len(rows), dtype=bool)
    for j in np.argsort(-ratios.sum(axis=0)).tolist():
        while len(outlines) < _MOST_OUTLINES and (best := best_outline(j, free)):
            outlines.append(best)
            free = free & ~best.inside
    return outlines


def _plane(numbers: list[int], importance: np.ndarray, boxes: list[Box]) -> list[int]:
    """The two numeric columns in which to try curves, or none.

    The learner may have used the prediction in place of one, which the boxes then name.
    """
    boxed = [j for box in boxes for j in columns_of(box.rule)]
    used = [j for j in numbers if importance[j] or j in boxed]
    plane = sorted(sorted(used, key=lambda j: (-importance[j], -boxed.count(j)))[:2])
    return plane if boxes and len(plane) == 2 and importance[plane].sum() > _PLANAR else []


def _stands(
    outline: Outline, stated: Evidence, ratios: np.ndarray, size: np.ndarray, free: np.ndarray
) -> bool:
    """Whether it is significant, and beats both the learner and one fault shared by all rows.

    All aspects count together, or opposite biases would pass for one wide spread.
    """
    inside, around = outline.inside, free & ~outline.inside
    sharp = shared_log_ratio(stated, inside) - LUCK * outline.cost
    if sharp <= 0 or inside.mean() > _MOST_OUTLINED:
        return False
    blur = around & (size < np.median(size[inside]) / 2)  # not another fault, by its learned `size`
    if sharp <= ratios[inside].sum() + min(ratios[blur].sum(), 0):
        return False
    uniform = shared_log_ratio(stated, free) - shared_log_ratio(stated, around)
    pvalue = after_search(pvalue_against_rest(stated, inside, outline.aspect), outline.cost)
    return sharp > uniform and pvalue <= GUARD_LEVEL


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
