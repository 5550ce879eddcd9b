"""Sharp edges, which a learner blurs: a box, an oval, a band, or where a reference disagrees.

An outline becomes a region only if one fault inside it explains the outcomes better than the
learned error does, even after paying for the search. Real models seldom have one.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from trustkit.auditing.boxes import MIN_ROWS, Box
from trustkit.auditing.findings import after_search
from trustkit.auditing.residuals import (
    effects_in,
    learned_log_ratios,
    log_likelihood_ratio,
    summands,
)
from trustkit.measures.evidence import Evidence
from trustkit.measures.null import GUARD_LEVEL
from trustkit.predictions.distances import distance
from trustkit.regions.rules import Band, Condition, Near, Oval, Range, Rule, follows
from trustkit.rows.checked import Rows
from trustkit.support.checks import warn
from trustkit.support.scales import column_scales
from trustkit.support.seeds import spread_rows

_FITTED_ROWS = 20_000
_COST_PER_NUMBER = np.log(100)  # as for a range's end, which is one of 100 percentiles
_WORTH_REFINING = 0.6  # of the learner's log likelihood ratio, for a shape's first guess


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
        fault = _Fault(stated, j, free)
        shapes = [(box.rule, box.cost) for aspect, box in boxes if aspect == j]
        if len(plane) == 2 and importance[plane].all() and ratios[free, j].sum() > 0:
            shapes += _curves(values, plane, fault, errors[:, j], ratios[free, j].sum())
        if distances is not None:
            shapes.append(_where_reference_differs(values, numbers, distances, fault))
        reaches = (follows(rule, values, values) for rule, _ in shapes)
        rivals = [
            Outline(rule, reach & free, j, cost, bool((reach & ~free).any()))
            for (rule, cost), reach in zip(shapes, reaches, strict=True)
        ]
        best = max(rivals, key=fault.score, default=None)
        if best is None or fault.score(best) <= max(_blurred(ratios[:, j], best.inside, free), 0):
            continue
        if after_search(effects_in(stated, best.inside).pvalue[j], best.cost) <= GUARD_LEVEL:
            outlines.append(best)
            free = free & ~best.inside
    return outlines


def _blurred(ratios: np.ndarray, inside: np.ndarray, free: np.ndarray) -> float:
    """What the learner earns in an outline, less what it loses around it."""
    return ratios[inside].sum() + min(ratios[free & ~inside].sum(), 0)


class _Fault:
    """One aspect's evidence among the rows that are still free."""

    def __init__(self, stated: Evidence, j: int, free: np.ndarray) -> None:
        self.family, self.summands = stated.checks[j].family, summands(stated, j) * free[:, None]

    def score(self, outline: Outline) -> float:
        sums = outline.inside @ self.summands
        return float(log_likelihood_ratio(self.family, *sums)) - outline.cost

    def best_range(self, position: np.ndarray, rows: np.ndarray) -> tuple[float, float, float]:
        """The greatest log likelihood ratio of a range of `position`, and the range's ends."""
        order = np.argsort(position)
        ordered = np.r_[-np.inf, position[order], np.inf]
        cuts = np.flatnonzero(ordered[:-1] < ordered[1:])  # so that ties stay together
        running = np.vstack([np.zeros(3), self.summands[rows[order]].cumsum(axis=0)])[cuts].T

        def ratios_from(end: int) -> np.ndarray:
            sums = (running - running[:, [end]]) * np.sign(cuts - cuts[end])
            return np.where(sums[0] >= MIN_ROWS, log_likelihood_ratio(self.family, *sums), 0)

        ends = [int((ratios_from(0) + ratios_from(-1)).argmax())]
        for _ in range(2):  # move each end in turn
            ratios = ratios_from(ends[-1])
            ends.append(int(ratios.argmax()))
        low, high = sorted(ordered[cuts[end] : cuts[end] + 2].mean() for end in ends[-2:])
        return ratios.max(), low, high


def _curves(
    values: np.ndarray, plane: list[int], fault: _Fault, error: np.ndarray, to_beat: float
) -> Iterator[tuple[Rule, float]]:
    """An oval or ring, and a slanted band, each started from the rows with the largest error."""
    rows, (a, b) = spread_rows(len(values), _FITTED_ROWS), plane
    table, scale = values[rows], column_scales(values[:, plane])
    excess = (error[rows] - np.median(error)) ** 4 + 1e-300
    centre = np.average(table[:, plane], axis=0, weights=excess)
    scatter = np.cov((table[:, plane] / scale).T, aweights=excess, ddof=0)
    variances, axes = np.linalg.eigh(scatter + 1e-6 * np.eye(2))
    whiten = axes.T / np.sqrt(variances)[:, None] / scale

    def oval(pose: np.ndarray, low: float = 0, high: float = 0) -> Range:
        middle = centre + np.linalg.solve(whiten, pose[:2])
        stretch = np.array([[np.exp(pose[2]), pose[3]], [0, 1]]) @ whiten
        return Oval((a, b), low, high, tuple(middle), tuple(stretch.ravel()))

    def band(pose: np.ndarray, low: float = 0, high: float = 0) -> Range:
        return Band((a, b), low, high, tuple(whiten[0] + pose[0] * whiten[1]))

    for shape, n_numbers in ((oval, 4), (band, 1)):
        fitted = _refined(shape, n_numbers, table, rows, fault, to_beat * len(rows) / len(values))
        if fitted is not None:
            yield (fitted,), 2 * np.log(values.shape[1]) + (n_numbers + 2) * _COST_PER_NUMBER


def _refined(
    shape: Callable[..., Range],
    n_numbers: int,
    table: np.ndarray,
    rows: np.ndarray,
    fault: _Fault,
    to_beat: float,
) -> Condition | None:
    def fit(pose: np.ndarray) -> tuple[float, float, float]:
        return fault.best_range(shape(pose).position(table), rows)

    start = np.zeros(n_numbers)
    if fit(start)[0] < _WORTH_REFINING * to_beat:
        return None
    simplex = np.vstack([start, 0.2 * np.eye(n_numbers)])
    options = {"initial_simplex": simplex, "xatol": 0.01, "fatol": 1, "maxfev": 40 * n_numbers}
    pose = minimize(lambda pose: -fit(pose)[0], start, method="Nelder-Mead", options=options).x
    return shape(pose, *fit(pose)[1:])


def _reference_distances(rows: Rows, numbers: list[int]) -> np.ndarray | None:
    if rows.reference is None:
        return None
    distances = distance(rows.prediction, rows.reference).values
    if numbers:
        return distances
    warn("reference is not used: to place new rows by it, x needs a complete numeric column.")
    return None


def _where_reference_differs(
    values: np.ndarray, numbers: list[int], distances: np.ndarray, fault: _Fault
) -> tuple[Rule, float]:
    """The Voronoi cells of the rows in a range of the two models' distance."""
    _, low, high = fault.best_range(distances, np.arange(len(values)))
    chosen = np.flatnonzero((low < distances) & (distances <= high))
    scale = column_scales(values[:, numbers])
    return (Near(tuple(numbers), (), tuple(chosen.tolist()), tuple(scale)),), 2 * _COST_PER_NUMBER
