"""The rows outside all findings, divided into regions just large enough to earn trust."""

import numpy as np
from scipy import special

from trustkit.auditing.detection import Detector
from trustkit.auditing.findings import Search
from trustkit.auditing.strength import TOTAL, is_tolerable
from trustkit.measures.tolerance import Tolerance
from trustkit.regions.rules import Beside, Range, Rule, is_box
from trustkit.regions.trees import median_cut

_EDGE = 0.04  # of a column's range
_MOST_HALVINGS = 5
_ROOM_FOR_LUCK = 2.2  # standard errors: so that about 97 in 100 sound regions earn trust


def divide(
    detector: Detector, search: Search, tolerance: Tolerance
) -> list[tuple[Rule, np.ndarray]]:
    """Rules and their rows: the edges of curved findings, which are unsure, then the rest."""
    space, rest, edges = detector.space, search.unclaimed.copy(), []
    for finding in search.findings:
        rules = tuple(piece.rule for piece in finding.pieces)
        if len(rules) == 1 and is_box(rules[0]):
            continue
        steps = [_EDGE * np.ptp(space.cuts[j]) * (j in space.numbers) for j in finding.columns]
        edge = (Beside(tuple(finding.columns), rules, tuple(steps)),)
        if len(rows := np.flatnonzero(rest & space.rows_of(edge))):
            edges.append((edge, rows))
            rest[rows] = False
    named = [j for finding in search.findings for j in finding.columns]
    return edges + _halves(detector, np.flatnonzero(rest), tolerance, named)


def _halves(
    detector: Detector, rows: np.ndarray, tolerance: Tolerance, first_columns: list[int]
) -> list[tuple[Rule, np.ndarray]]:
    """Only the rows' number and predictions decide, not their outcomes."""
    space = detector.space
    columns = [j for j in dict.fromkeys([*first_columns, *space.cuts]) if j < space.n_features]

    def could_earn_trust(rows: np.ndarray, n_regions: int) -> bool:
        reach = special.ndtri(1 - detector.alpha / n_regions) + _ROOM_FOR_LUCK
        tallies = detector.tallies[rows].sum(axis=0)
        tallies[:, TOTAL] = 0
        return all(
            is_tolerable(aspect.family, tally, tolerance, reach * np.sqrt(inflation))
            for aspect, tally, inflation in zip(
                detector.aspects, tallies, detector.inflation, strict=True
            )
        )

    def halve(rule: Rule, rows: np.ndarray) -> list[tuple[Rule, np.ndarray]]:
        uses = [condition.columns[0] for condition in rule]
        for j in sorted(columns, key=uses.count) if len(rule) < _MOST_HALVINGS else []:
            cut = median_cut(space.table[rows, j])
            if cut is None:
                continue
            is_low = space.table[rows, j] <= cut
            low, high = rows[is_low], rows[~is_low]
            if all(could_earn_trust(half, 2 ** (len(rule) + 1)) for half in (low, high)):
                below, above = Range((j,), -np.inf, cut), Range((j,), cut, np.inf)
                return halve((*rule, below), low) + halve((*rule, above), high)
        return [(rule, rows)]

    return halve((), rows) if len(rows) else []


def holds_a_fault(detector: Detector, rows: np.ndarray, tolerance: Tolerance) -> bool:
    """Whether some of `rows` form a significant candidate that is outside the tolerance."""

    def is_significant(score: float) -> bool:
        return bool(score > -np.inf and detector.scan_pvalue(score) <= detector.alpha)

    for scores, tallies in detector.scanner.scores(rows, detector.tallies[rows]):
        if not is_significant(scores.max()):
            continue
        for j, aspect in enumerate(detector.aspects):
            is_outside = ~is_tolerable(aspect.family, tallies[:, j], tolerance)
            if is_significant(scores[j].max(where=is_outside, initial=-np.inf)):
                return True
    return False
