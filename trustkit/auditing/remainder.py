"""The rows outside all findings, divided into regions just large enough to earn trust."""

import numpy as np
from scipy import special

from trustkit.auditing.detection import Detector
from trustkit.auditing.strength import TOTAL, is_tolerable
from trustkit.measures.tolerance import Tolerance
from trustkit.regions.rules import Range, Rule
from trustkit.regions.trees import median_cut

_MOST_HALVINGS = 5
_ROOM_FOR_LUCK = 2.2  # standard errors: so that about 97 in 100 sound regions earn trust


def divide(
    detector: Detector, rows: np.ndarray, tolerance: Tolerance, first_columns: list[int]
) -> list[tuple[Rule, np.ndarray]]:
    """Rules and their rows. Only the rows' number and predictions decide, not their outcomes."""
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
