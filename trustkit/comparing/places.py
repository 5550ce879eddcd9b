"""Places where the gap between the leader and a rival is unlike the gap elsewhere."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from trustkit.auditing.boxes import LUCK, Box, BoxSearch, after_search
from trustkit.auditing.findings import MOST_OVERLAP, overlap
from trustkit.auditing.neighbourhoods import fitted_neighbourhood
from trustkit.auditing.outlines import complete_numbers, curved_shapes
from trustkit.auditing.residuals import Summands, log_likelihood_ratio
from trustkit.comparing.contest import Contest, Duel
from trustkit.regions.rules import Rule, columns_of, follows
from trustkit.rows.features import Features

_SPARE_ROUNDS = 4  # for places that prove not to matter
_FEWEST_VALUES = 200  # in a column; over months or grades, a curve says less than a range
_NOISY = 1.2  # times the noise of all rows; for less, a second search would change little
_NOTABLE_RATIO = 2  # a gap this many times wider, or narrower, than elsewhere is worth telling


class Place(NamedTuple):
    rule: Rule
    inside: np.ndarray
    duel: Duel
    cost: float  # of the search, for all pairs of models
    pvalue: float  # of its contrast with the other rows; pays for the search
    contrast: float  # beyond what earlier places explain

    @property
    def explained(self) -> float:
        """The sum of squares that it explains."""
        return self.contrast**2 * (self.duel.rows.design.weights @ self.inside)


def find_places(contest: Contest, most: int) -> list[Place]:
    """The places that matter to a choice: first where the leader is behind, then the clearest."""
    search, duels, alpha = BoxSearch(contest.rows.x), contest.duels, contest.part_alpha
    candidates = [
        place
        for duel in duels
        for place in islice(_contrasts(search, duel, contest.n_pairs, alpha), most + _SPARE_ROUNDS)
        if _matters(place, duels, alpha)
    ]
    places: list[Place] = []
    for place in sorted(candidates, key=lambda each: -each.explained):
        if all(overlap(place.inside, earlier.inside) <= MOST_OVERLAP for earlier in places):
            places.append(place)
    return sorted(places, key=lambda each: each.duel.gap(each.inside).value >= 0)


def _contrasts(search: BoxSearch, duel: Duel, n_pairs: int, alpha: float) -> Iterator[Place]:
    """Take the clearest shape, level it with the other rows, and look again."""
    left = duel.differences

    def tested(rule: Rule, cost: float) -> Place:
        inside, cost = _rows_in(rule, duel), cost + np.log(n_pairs)
        contrast = duel.contrast(inside, left)
        pvalue = after_search(max(contrast.pvalue, duel.contrast(inside).pvalue), cost)
        return Place(rule, inside, duel, cost, pvalue, contrast.value)

    while True:
        boxes = ((tested(b.rule, b.cost), b, s) for b, s in _clearest_boxes(search, duel, left))
        if (proved := next((each for each in boxes if each[0].pvalue <= alpha), None)) is None:
            return
        place, box, scores = proved
        # The box has proved the place, so a better outline of it pays only for its luck.
        for rule, cost in _rounded(box, scores, duel):
            if (outlined := tested(rule, max(box.cost, LUCK * cost))).pvalue <= alpha:
                place = outlined._replace(pvalue=max(place.pvalue, outlined.pvalue))
                break
        yield place
        left = left - place.contrast * place.inside


def _clearest_boxes(
    search: BoxSearch, duel: Duel, left: np.ndarray
) -> list[tuple[Box, np.ndarray]]:
    """For a gap above the mean, and for one below it: the best box of each length, best first.

    With each come the differences as scores, turned and scaled so that its rows lie above 0.
    """
    weights = duel.rows.design.weights
    centred = left - np.average(left, weights=weights)
    if not centred.any():
        return []
    sides = [sign * centred / np.sqrt(np.mean(centred**2)) for sign in (1, -1)]
    found = [
        (scores, boxes) for scores in sides if (boxes := _boxes_above(search, weights, scores))
    ]
    shapes = []
    for scores, boxes in sorted(found, key=lambda each: -each[1][0].score()):
        inside = _rows_in(boxes[0].rule, duel)
        error = duel.gap(inside, scores).standard_error
        noise = error * weights[inside].sum() / np.linalg.norm(weights[inside])
        if noise > _NOISY:  # so that no further condition is kept for trimming that noise
            scores = scores / noise
            boxes = _boxes_above(search, weights, scores)
        shapes += [(box, scores) for box in boxes]
    return shapes


def _boxes_above(search: BoxSearch, weights: np.ndarray, scores: np.ndarray) -> list[Box]:
    def log_ratio(sums: np.ndarray) -> np.ndarray:
        return log_likelihood_ratio("location", sums[0], sums[1].clip(0), sums[2])

    return search.best(_summands(weights, scores).table, log_ratio, lambda sums: sums[1] > 0)


def _summands(weights: np.ndarray, scores: np.ndarray) -> Summands:
    return Summands("location", np.column_stack([weights, weights * scores, weights**2]))


def _rounded(box: Box, scores: np.ndarray, duel: Duel) -> list[tuple[Rule, float]]:
    """The neighbourhood, or the ovals and bands, that fit better than a box. The best is first."""
    features, plane = duel.rows.x, columns_of(box.rule)
    summands = _summands(duel.rows.design.weights, scores)

    def merit(shape: tuple[Rule, float]) -> float:
        return summands.log_ratio(_rows_in(shape[0], duel)) - LUCK * shape[1]

    inside, curved = _rows_in(box.rule, duel), list[tuple[Rule, float]]()
    if fitted := fitted_neighbourhood(box, features, summands):
        curved.append((fitted.rule, fitted.cost))
    elif len(plane) == 2 and set(plane) <= _continuous(features):
        to_beat = summands.log_ratio(inside) * inside / inside.sum()
        curved += curved_shapes(features.values, plane, summands, 1.0 * inside, to_beat)
    better = [shape for shape in curved if merit(shape) > merit((box.rule, box.cost))]
    return sorted(better, key=merit, reverse=True)


def _continuous(features: Features) -> set[int]:
    numbers = complete_numbers(features)
    return {j for j in numbers if len(np.unique(features.values[:, j])) >= _FEWEST_VALUES}


def _rows_in(rule: Rule, duel: Duel) -> np.ndarray:
    return follows(rule, duel.rows.x.values)


def _matters(place: Place, duels: list[Duel], alpha: float) -> bool:
    """The rival is the strongest there, and the gap is reversed, lost, or much wider."""
    gap, elsewhere = place.duel.gap(place.inside), place.duel.gap(~place.inside).value
    if any(duel.gap(place.inside).value < gap.value for duel in duels):
        return False
    if after_search(gap.pvalue, place.cost) > alpha:
        return gap.value < elsewhere / _NOTABLE_RATIO
    return gap.value < 0 or gap.value > _NOTABLE_RATIO * elsewhere
