"""Since when, and where, a fault holds. Each function sees only the batches up to one `batch`."""

from dataclasses import replace

import numpy as np

from trustkit.auditing.boxes import Box, BoxSearch, best_boxes
from trustkit.auditing.monitoring.faults import Fault, Means
from trustkit.auditing.monitoring.history import FEWEST_FIRST_ROWS, History
from trustkit.auditing.monitoring.noise import MEMORY, Series, shared_variance, worth
from trustkit.auditing.monitoring.places import Place, membership
from trustkit.auditing.residuals import TINY, recentred
from trustkit.measures.evidence import Evidence
from trustkit.regions.rules import Rule, Without, columns_of, follows
from trustkit.rows.features import Features
from trustkit.support.computing import spread_rows

_SEARCHED_ROWS = 20_000  # which show a fault of twice the tolerance in 1% of them


def batch_means(history: History, fault: Fault, rule: Rule, batch: int) -> Means:
    """Shape (1, batch): of the rows that follow the rule, up to and with `batch`."""
    members = membership([rule], history.rows.x.values, history.batch_rows[: batch + 2])
    return Means.of(members, fault.terms, (1, batch + 1))


def sizes_in_hindsight(fault: Fault, means: Means) -> np.ndarray:
    """What each batch is worth, by the noise of the latest ones."""
    series = Series.of(fault, means).before(means.size.shape[1])
    return worth(means.size, shared_variance(series)[:, None])


def faulty_batches(
    history: History, fault: Fault, rule: Rule, batch: int, *, tolerances: float = 0.5
) -> range:
    """From the likeliest start of the fault up to `batch`.

    The start maximises the z score of the levels since then, taken from so many `tolerances`. That
    is the generalised likelihood ratio's estimate of a change. Half a tolerance suits both a model
    that was calibrated before, and one that was tolerably off.
    """
    means = batch_means(history, fault, rule, batch)
    sizes = sizes_in_hindsight(fault, means)[0]
    excess = fault.sign * (fault.level(means) - tolerances * fault.tolerated_level(means))[0]
    total_since = (sizes * excess)[::-1].cumsum()
    size_since = sizes[::-1].cumsum()
    scores = np.where(size_since > 0, total_since / np.sqrt(size_since.clip(min=TINY)), -np.inf)
    return range(batch - int(scores.argmax()), batch + 1)


def is_beyond(
    history: History, fault: Fault, rule: Rule, batches: range, tolerances: float
) -> bool:
    """Whether the mean effect in a place, over these batches, exceeds so many `tolerances`."""
    edges = history.batch_rows[[batches.start, batches.stop]]
    means = Means.of(membership([rule], history.rows.x.values, edges), fault.terms, (1,))
    excess = fault.level(means) - tolerances * fault.tolerated_level(means)
    return bool(means.size[0] > 0 and fault.sign * excess[0] > 0)


def is_beyond_elsewhere(
    history: History, fault: Fault, rule: Rule, batches: range, tolerances: float
) -> bool:
    """The same, for the rows outside the place."""
    outside = (Without(tuple(columns_of(rule)), rule),)
    return bool(rule) and is_beyond(history, fault, outside, batches, tolerances)


def searched_boxes(history: History, fault: Fault, batches: range) -> list[Box]:
    """The boxes beyond the tolerance that differ most from the other rows of their batches."""
    rows = history.rows_of(batches)
    rows = rows[fault.is_watched[rows]]
    n_seen = history.batch_rows[batches.stop]
    if n_seen < FEWEST_FIRST_ROWS or not len(rows):  # until then, the coding of x may change
        return []
    rows = rows[spread_rows(len(rows), _SEARCHED_ROWS)]
    search = BoxSearch(Features(history.rows.x.values[rows], history.columns_after(n_seen)))
    if not search.columns:
        return []
    original = _evidence_at(fault.evidence, rows)
    remaining = _within_batches(history, fault.evidence, rows)
    boxes = best_boxes(search, original, remaining, fault.j, fault.tolerance)  # of either sign
    return [box for box in boxes if is_beyond(history, fault, box.rule, batches, tolerances=1)]


def faulty_place(history: History, fault: Fault, rung: Place, batch: int, alpha: float) -> Rule:
    """Where the fault lies that rang in the place `rung`; () for all rows.

    A place is named if it differs significantly from the other rows of the same batches, after
    Bonferroni's correction for its choice. Else `rung` is, if the rows outside it are well within
    the tolerance: a place such as a weekday fills whole batches, and leaves no rows to compare.
    """
    batches = faulty_batches(history, fault, rung.rule, batch)
    penalties = {box.rule: box.penalty for box in searched_boxes(history, fault, batches)}
    if rung.rule:
        penalties[rung.rule] = rung.penalty
    if not penalties:
        return ()
    ratios = _contrasts(history, fault, list(penalties), batches)
    scores = dict(zip(penalties, ratios - list(penalties.values()), strict=True))
    best = max(scores, key=scores.__getitem__)
    if scores[best] < -np.log(alpha):
        is_global = is_beyond_elsewhere(history, fault, rung.rule, batches, tolerances=0.5)
        best = () if is_global else rung.rule
    return _without_needless(best, history.rows.x.values[history.rows_of(batches)])


def _without_needless(rule: Rule, table: np.ndarray) -> Rule:
    """Without the conditions that all rows meet, such as "year >= 2020" in a later year."""
    return tuple(condition for condition in rule if not follows((condition,), table).all())


def _contrasts(history: History, fault: Fault, rules: list[Rule], batches: range) -> np.ndarray:
    """For each rule, z² / 2 of the difference between its rows and the others, in these batches.

    The earlier batches tell how much noise the rows of a place share, apart from the others.
    """
    remembered = range(min(batches.start, max(batches.stop - MEMORY, 0)), batches.stop)
    rows = history.rows_of(remembered)
    centred = _within_batches(history, fault.evidence, rows)
    fault = replace(fault, evidence=centred, is_watched=fault.is_watched[rows])
    edges = history.batch_rows[remembered.start : remembered.stop + 1] - rows[0]
    members = membership([(), *rules], history.rows.x.values[rows], edges)
    means = Means.of(members, fault.terms, (1 + len(rules), len(remembered)))

    since = range(batches.start - remembered.start, len(remembered))
    sizes = sizes_in_hindsight(fault, means)[:, since.start :]
    means = means.during(since)
    variance = (sizes * np.maximum(*fault.row_variances(means))).sum(axis=1)
    difference = fault.sign * (sizes * (means.residual - means.residual[0])).sum(axis=1)
    # A place is part of the mean that it is compared with, which shrinks the difference's variance.
    outside = 1 - means.size.sum(axis=1) / means.size[0].sum()
    return (difference.clip(min=0) ** 2 / (2 * variance * outside).clip(min=TINY))[1:]


def _evidence_at(evidence: Evidence, rows: np.ndarray) -> Evidence:
    """Of some rows, with weights of mean 1, as the box search expects."""
    weights = evidence.design.weights[rows]
    design = replace(evidence.design, n_rows=len(rows), unequal_weights=weights / weights.mean())
    return replace(
        evidence,
        residuals=evidence.residuals[rows],
        chances=evidence.chances[rows],
        terms={},
        design=design,
        tie_range=None if evidence.tie_range is None else evidence.tie_range[:, rows],
    )


def _within_batches(history: History, evidence: Evidence, rows: np.ndarray) -> Evidence:
    """The residuals of some rows, `recentred` in each batch to take out what it shares."""
    starts = np.unique(np.searchsorted(rows, history.batch_rows))
    parts = [
        recentred(_evidence_at(evidence, own), np.ones(len(own), dtype=bool))
        for own in np.split(rows, starts)
        if len(own)
    ]
    ties = [part.tie_range for part in parts if part.tie_range is not None]
    return replace(
        _evidence_at(evidence, rows),
        residuals=np.vstack([part.residuals for part in parts]),
        chances=np.vstack([part.chances for part in parts]),
        tie_range=np.concatenate(ties, axis=1) if ties else None,
    )
