"""Places where the gap between the leader and a rival is unlike the gap elsewhere."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from trustkit.auditing.boxes import Box, BoxSearch
from trustkit.auditing.findings import MOST_OVERLAP, after_search, overlap
from trustkit.auditing.residuals import log_likelihood_ratio
from trustkit.comparing.contest import Contest
from trustkit.comparing.gaps import Duel, tamed
from trustkit.regions.rules import Rule, follows

_SPARE_ROUNDS = 4  # for places that prove not to matter
_NOTABLE_RATIO = 2  # a gap this many times wider, or narrower, than elsewhere is worth telling


class Place(NamedTuple):
    rule: Rule
    inside: np.ndarray
    duel: Duel
    cost: float  # of the search, for all pairs of models
    pvalue: float  # of its contrast with the other rows; pays for the search
    strength: float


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
    for place in sorted(candidates, key=lambda each: -each.strength):
        if all(overlap(place.inside, earlier.inside) <= MOST_OVERLAP for earlier in places):
            places.append(place)
    return sorted(places, key=lambda each: each.duel.gap(each.inside).value >= 0)


def _contrasts(search: BoxSearch, duel: Duel, n_pairs: int, alpha: float) -> Iterator[Place]:
    """Take the clearest box, level it with the other rows, and look again."""
    table, left = search.features.values, duel.differences
    while True:
        for box in _clearest_boxes(search, duel, left):
            inside, cost = follows(box.rule, table, table), box.cost + np.log(n_pairs)
            contrast = duel.contrast(inside, left)
            pvalue = after_search(max(contrast.pvalue, duel.contrast(inside).pvalue), cost)
            if pvalue <= alpha:
                break
        else:
            return
        strength = abs(contrast.value) * (duel.rows.weights_or_ones @ inside) ** 0.5
        yield Place(box.rule, inside, duel, cost, pvalue, strength)
        left = left - contrast.value * inside


def _clearest_boxes(search: BoxSearch, duel: Duel, left: np.ndarray) -> list[Box]:
    """For a gap above the mean, and for one below it: the best box of each length, best first."""
    weights = duel.rows.weights_or_ones
    centred = tamed(left) - np.average(tamed(left), weights=weights)
    boxes = []
    for side in (centred, -centred):
        variance = np.mean(centred**2)
        found = _boxes_above(search, weights, side, variance)
        if found:  # where the rows are noisier than most, a further condition must gain more
            inside = follows(found[0].rule, search.features.values, search.features.values)
            own = (duel.gap(inside, side).standard_error * weights[inside].sum()) ** 2
            if (own := own / (weights[inside] @ weights[inside])) > _NOTABLE_RATIO * variance:
                scaled = _boxes_above(search, weights, side, own)
                found = [box._replace(log_ratio=box.log_ratio * own / variance) for box in scaled]
        boxes.append(found)
    boxes.sort(key=lambda found: -found[0].log_ratio if found else 0)
    return [box for found in boxes for box in found]


def _boxes_above(
    search: BoxSearch, weights: np.ndarray, values: np.ndarray, variance: float
) -> list[Box]:
    if not variance:
        return []

    def strength(sums: np.ndarray) -> np.ndarray:
        return log_likelihood_ratio("location", sums[0], sums[1].clip(0), sums[2])

    summands = np.column_stack([weights, weights * values / np.sqrt(variance), weights**2])
    return search.best(summands, strength, lambda sums: sums[1] > 0)


def _matters(place: Place, duels: list[Duel], alpha: float) -> bool:
    """The rival is the strongest there, and the gap is reversed, lost, or much wider."""
    gap, elsewhere = place.duel.gap(place.inside), place.duel.gap(~place.inside).value
    if any(duel.gap(place.inside).value < gap.value for duel in duels):
        return False
    if after_search(gap.pvalue, place.cost) > alpha:
        return gap.value < elsewhere / _NOTABLE_RATIO
    return gap.value < 0 or gap.value > _NOTABLE_RATIO * elsewhere
