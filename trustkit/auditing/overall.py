"""Is anything wrong at all? An audit flags and finds nothing unless this test says so.

It joins five tests by Bonferroni's rule, each for faults that the others would miss.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.boxes import (
    Box,
    BoxSearch,
    CategoryColumn,
    Column,
    after_search,
    one_hot,
    searchable_columns,
)
from trustkit.auditing.residuals import (
    TINY,
    Summands,
    effects_in,
    has_many_classes,
    log_likelihood_ratio,
    searched_prediction,
    summed_residual,
)
from trustkit.measures.effects import estimate_effects
from trustkit.measures.evidence import Evidence
from trustkit.measures.inference import Estimate, mean_in_sets, simulated_pvalue
from trustkit.predictions import Prediction
from trustkit.predictions.aspects import Family, residual_variance
from trustkit.regions.rules import follows
from trustkit.support.computing import progress, spread_rows, stream

# Of alpha. The scan, which sees the commonest faults, gets half.
SHARES = {"scan": 0.5, "all rows": 0.2, "boxes": 0.15, "learned error": 0.1, "wild rows": 0.05}
_PIECES = (2, 4, 16)  # per column; the boxes see to anything finer
_SCANNED_ROWS = 20_000  # enough for broad faults; the other tests see all rows
_DRAWS_AT_ONCE = 2**22  # numbers, which keeps a batch of simulated outcomes to 16 MB


class OverallTest(NamedTuple):
    pvalue: float
    null_distribution: np.ndarray  # of the scan's best score
    n_candidates: int  # that the scan tried


def overall_test(audited: AuditedRows, n_resamples: int) -> OverallTest:
    rows, some = audited.rows, audited.search.rows
    searched = searched_prediction(rows.prediction)
    placing = searched if has_many_classes(rows.prediction) else rows.prediction.selection()
    coordinates = rows.x.select([]).beside(placing.coordinates())[some]
    scan = Scan(some, audited.search.columns + searchable_columns(coordinates))
    scanned, null = scan.test(
        audited.original, searched, n_resamples, stream(audited.settings.seed, 1)
    )
    n_folds = len(np.unique(audited.learned.fold))
    pvalues = {
        "scan": scanned,
        "all rows": audited.all_rows.pvalue.item(),
        "boxes": boxes_pvalue(audited.search, audited.searched, audited.boxes),
        "learned error": learned_error_pvalue(audited.original, audited.errors, n_folds),
        "wild rows": audited.extreme_pvalues.min(),
    }
    pvalue = min(1, *(pvalues[test] / share for test, share in SHARES.items()))
    return OverallTest(float(pvalue), null, len(scan))


class Scan:
    """Each column's halves, quarters, sixteenths or categories, against their simulated maximum."""

    def __init__(self, rows: np.ndarray, columns: list[Column]) -> None:
        kept = spread_rows(len(rows), _SCANNED_ROWS)
        self._rows = rows[kept]
        self._groupings = [np.zeros(len(self._rows), int)]
        self._groupings += [pieces[kept] for column in columns for pieces in _groupings(column)]
        sizes = np.array([pieces.max() + 1 for pieces in self._groupings])
        self._costs = np.log(len(sizes) * sizes).repeat(sizes)
        pieces = np.transpose(self._groupings) + sizes.cumsum() - sizes
        self._membership = one_hot(pieces, sizes.sum()).astype(np.float32)

    def __len__(self) -> int:
        return len(self._costs)

    def test(
        self, stated: Evidence, prediction: Prediction, n_resamples: int, rng: np.random.Generator
    ) -> tuple[float, np.ndarray]:
        """The p-value, and the best score of each set of outcomes drawn from `prediction`."""
        sums = [
            (self._membership.T @ Summands.of(stated, j).table[self._rows]).T[:, :, None]
            for j in range(stated.n_aspects)
        ]

        def best_score(totals: np.ndarray) -> np.ndarray:
            """Over pieces and aspects, for `totals` (aspect, piece, resample)."""
            scores = [
                log_likelihood_ratio(aspect.family, weight, total, variance) - self._costs[:, None]
                for aspect, (weight, _, variance, *_), total in zip(
                    stated.checks, sums, totals, strict=True
                )
            ]
            return np.max(scores, axis=(0, 1))

        batches = self._simulated_totals(stated, prediction, n_resamples, rng)
        null = np.concatenate([best_score(totals) for totals in batches])
        if stated.design.clusters is not None:
            return self._clustered_pvalue(stated), null
        observed = best_score(np.array([summed_residual(each) for each in sums]))
        return float(simulated_pvalue(observed[0], null)), null

    def _simulated_totals(
        self, stated: Evidence, prediction: Prediction, n_resamples: int, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        weight = stated.design.weights[self._rows].astype(np.float32)
        weighted = self._membership.multiply(weight[:, None]).tocsr().T
        prediction, n_aspects = prediction[self._rows], stated.n_aspects
        step = max(_DRAWS_AT_ONCE // (max(weighted.shape) * n_aspects), 1)
        for start in progress(range(0, n_resamples, step), "Simulating outcomes"):
            draws = prediction.simulate_residuals(min(step, n_resamples - start), rng)
            totals = weighted @ draws.reshape(len(draws), -1)
            yield totals.reshape(len(self), n_aspects, -1).swapaxes(0, 1)

    def _clustered_pvalue(self, stated: Evidence) -> float:
        """Clustered outcomes cannot be simulated, so the pieces share alpha by their costs."""
        pvalues = []
        for pieces in self._groupings:
            groups = np.full(len(stated.residuals), n_pieces := pieces.max() + 1)
            groups[self._rows] = pieces
            effects = estimate_effects(stated.totals(groups, n_pieces + 1), stated.checks, 0.5)
            pvalues.append(effects.pvalue[:-1].min(axis=1))
        return float((np.concatenate(pvalues) * np.exp(self._costs)).min()) * stated.n_aspects


def _groupings(column: Column) -> list[np.ndarray]:
    """Each row's piece, in each way to divide the column. Missing values are a piece apart."""
    if isinstance(column, CategoryColumn):
        return [column.bins]
    counts = np.bincount(column.bins, minlength=column.n_bins)[:-1]
    rank = (counts.cumsum() - counts / 2) / counts.sum()
    ways = [np.unique(np.r_[rank * k // 1, k], return_inverse=True)[1] for k in _PIECES]
    return [way[column.bins] for way in {way.max(): way for way in ways}.values()]


def boxes_pvalue(search: BoxSearch, stated: Evidence, boxes: list[tuple[int, Box]]) -> float:
    """For faults too narrow for the scan. `boxes` are the best for each aspect."""
    values, pvalues = search.features.values, [1.0]
    for j, box in boxes:
        pvalue = effects_in(stated, follows(box.rule, values)).pvalue[j]
        pvalues.append(after_search(pvalue, box.cost + np.log(stated.n_aspects)))
    return min(pvalues)


def learned_error_pvalue(stated: Evidence, errors: np.ndarray, n_folds: int) -> float:
    """For faults spread thinly over many columns: do the residuals follow the learned error?

    Each fold is a fair test, but they depend on each other, so together they count as one fold.
    """
    is_spread = [aspect.family is Family.SPREAD for aspect in stated.checks]
    expected = np.where(is_spread, np.log(errors.clip(TINY)) * np.sqrt(2), errors)
    # With the variance halfway to the learned chance, no one rare event can decide.
    bets = expected / residual_variance(stated.checks, stated.chances + errors / 2).clip(TINY)
    weight, everyone = stated.design.weights, np.ones((len(bets), 1), bool)
    residuals = stated.residuals
    if stated.tie_range is not None:  # a tie counts against the learned error
        residuals = np.where(bets > 0, *stated.tie_range)
    won = mean_in_sets((bets * residuals).sum(axis=1), everyone, stated.design)
    predicted = np.linalg.norm(weight * (abs(bets) * np.sqrt(stated.variance)).sum(axis=1))
    error = np.maximum(won.standard_error, predicted / weight.sum()) * np.sqrt(n_folds)
    return Estimate(won.value.clip(min=0), error, won.freedom).pvalue.item()
