"""The watch: bet until the evidence reaches 1 / alpha, say what rang, and go on without it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from trustkit.auditing.monitoring.betting import Bets, Leaders
from trustkit.auditing.monitoring.faults import Fault
from trustkit.auditing.monitoring.history import History
from trustkit.auditing.monitoring.locating import (
    faulty_batches,
    faulty_place,
    is_beyond,
    is_beyond_elsewhere,
    searched_boxes,
)
from trustkit.auditing.monitoring.places import Place, fixed_places
from trustkit.regions.rules import Rule, follows

MOST_ALARMS = 5  # each takes another pass over the rows, and a model with so many needs an audit
# Boxes are searched for once a place has this much evidence against calibration, and bet on from
# this `Box.score`. Neither need be significant, since only later rows test a box.
_HINT = 0.05
_LEAST_BOX_SCORE = -5
_SHORTEST_PAUSE = 2  # batches between two searches
_PAUSE_SHARE = 0.25  # of the batches that were searched, so that a lasting hint takes few searches
_NEAR_TIE = 10  # a factor between two faults' evidence


@dataclass(frozen=True)
class Alarm:
    """A fault in a place, over the `batches` from its likeliest start to the one that rang."""

    fault: Fault
    rule: Rule
    batches: range
    evidence: float
    holds_elsewhere: bool  # whether the other rows are beyond the tolerance too


def watch(history: History, faults: list[Fault], alpha: float) -> tuple[np.ndarray, list[Alarm]]:
    """The evidence after each batch, and the alarms. The first alarm stops that evidence.

    Each later alarm comes from new bets, which leave out the faults that have been told. Their
    starts and boxes use the shares of alpha that the earlier bets had left unspent.
    """
    cells = fixed_places(history)
    boxes: list[Place] = []
    alarms: list[Alarm] = []
    evidence = np.empty(0)
    start = 0
    while start < history.n_batches and len(alarms) < MOST_ALARMS:
        bets = Bets(history, faults, start)
        bets.add(cells)
        for rule, penalty, batch in _suspect_boxes(bets, alpha):
            boxes.append(Place.of_box(rule, penalty, len(boxes), opens=batch + 1))
            bets.add(boxes[-1:])
        rung = _first(bets.evidence >= 1 / alpha, start)
        if not alarms:
            evidence = bets.evidence[np.arange(history.n_batches).clip(max=rung)]
        if rung == history.n_batches:
            break
        alarms.append(_alarm(bets, rung, alpha))
        faults = [_without(history, fault, alarms[-1]) for fault in faults]
        start = rung + 1
    return evidence, alarms


def distinct_alarms(history: History, alarms: list[Alarm]) -> list[Alarm]:
    """Without those whose fault began before an earlier alarm, mostly in that alarm's place.

    Such a fault is the same change in another check: a risk that is too low in all rows makes the
    model underconfident in some of them.
    """

    def repeats(alarm: Alarm, earlier: Alarm) -> bool:
        table = history.rows.x.values[history.rows_of(alarm.batches)]
        in_earlier = follows(earlier.rule, table[follows(alarm.rule, table)])
        return alarm.batches.start < earlier.batches.stop and in_earlier.mean() > 0.5

    return [
        alarm
        for k, alarm in enumerate(alarms)
        if not any(repeats(alarm, earlier) for earlier in alarms[:k])
    ]


def _first(holds: np.ndarray, start: int) -> int:
    """The first batch from `start` on for which something holds, or else the number of batches."""
    return start + int(np.append(holds[start:], True).argmax())


def _suspect_boxes(bets: Bets, alpha: float) -> Iterator[tuple[Rule, float, int]]:
    """The boxes that are found before the next alarm, each with its penalty and its batch.

    A fault in a small box is tolerable in the larger cells that hold it, but soon significant
    there. So a search follows each such hint. While a hint lasts, the pauses between searches grow.
    """
    history, earliest = bets.history, bets.start
    while earliest < history.n_batches:
        batch = _first(bets.beyond_none.value.max(axis=0) >= _HINT, earliest)
        if batch >= _first(bets.evidence >= 1 / alpha, bets.start):
            return
        fault, place = _leading(bets, bets.beyond_none, batch)
        batches = faulty_batches(history, fault, place.rule, batch, tolerances=0)
        for box in searched_boxes(history, fault, batches)[:1]:
            if box.score() > _LEAST_BOX_SCORE and all(
                box.rule != known.rule for known in bets.places
            ):
                yield box.rule, box.penalty, batch
        earliest = batch + max(_SHORTEST_PAUSE, int(_PAUSE_SHARE * len(batches)))


def _leading(bets: Bets, leaders: Leaders, batch: int) -> tuple[Fault, Place]:
    """The fault with most evidence, and its place.

    A large bias raises the squared errors as well. So in a near tie the first role wins.
    """
    values = leaders.value[:, batch]
    role = bets.faults[(values >= values.max() / _NEAR_TIE).argmax()].check.role
    has_role = np.array([fault.check.role is role for fault in bets.faults])
    number = int((values * has_role).argmax())
    return bets.faults[number], bets.places[leaders.place[number, batch]]


def _alarm(bets: Bets, batch: int, alpha: float) -> Alarm:
    history = bets.history
    fault, place = _leading(bets, bets.beyond_tolerance, batch)
    rule = faulty_place(history, fault, place, batch, alpha)
    batches = faulty_batches(history, fault, rule, batch)
    holds_elsewhere = is_beyond_elsewhere(history, fault, rule, batches, tolerances=1)
    return Alarm(fault, rule, batches, float(bets.evidence[batch]), holds_elsewhere)


def _without(history: History, fault: Fault, alarm: Alarm) -> Fault:
    """No longer watched in the alarm's place, if it was half a tolerance off there.

    One fault shows in several checks, such as all quantiles, and each would ring in its turn.
    """
    is_told = fault is alarm.fault or is_beyond(history, fault, alarm.rule, alarm.batches, 0.5)
    if not is_told:
        return fault
    return replace(fault, is_watched=fault.is_watched & ~follows(alarm.rule, history.rows.x.values))
