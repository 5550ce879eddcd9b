"""Opposite faults that cancel in a group's mean, seen in how neighbouring rows err alike.

The mean product of two neighbours' residuals estimates the mean squared local fault, which cannot
cancel. It is ELCE with a kernel of blocks: each group's rows are laid along a curve that keeps
like rows together, and cut into runs of several lengths.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from trustkit.measures.evidence import SCORE_CAP, Evidence, evidence_of
from trustkit.measures.null import GUARD_LEVEL
from trustkit.measures.tails import skewed_tail
from trustkit.rows.checked import Rows
from trustkit.support.seeds import stream
from trustkit.support.sums import sum_by

_BLOCK_ROWS = (8, 32, 128, 512, 2048)  # short runs see fine patterns, and long ones faint faults
_CURVE_BITS = 24  # more places along the curve than there can be rows
_MOST_ON_ONE_CURVE = 2  # among more columns, the curve is nearly blind to a fault along just one


class Neighbours:
    """Which rows are alike: those near each other in `features`, and in `predicted`.

    Both are tables of numbers or category codes that were made without the outcomes. They may
    hold NaN, or have no columns. The orders are found once, and serve any grouping.
    """

    def __init__(
        self, evidence: Evidence, features: np.ndarray, predicted: np.ndarray | None = None
    ) -> None:
        self._evidence = evidence
        self._tables = [features] if predicted is None else [features, predicted]
        if features.shape[1] > _MOST_ON_ONE_CURVE:
            self._tables += np.hsplit(features, features.shape[1])

    @classmethod
    def of(
        cls, rows: Rows, features: np.ndarray, evidence: Evidence, rng: np.random.Generator
    ) -> "Neighbours":
        """By `features` and the rows' prediction, of which an ensemble gives half to each job."""
        guide, judge = rows.prediction.split()
        if judge is not rows.prediction:
            evidence = evidence_of(rows, rng, judge)
        return cls(evidence, features, np.column_stack(list(guide.coordinates().values())))

    def pair_sums(
        self, groups: np.ndarray, n_groups: int, wanted: np.ndarray | None = None
    ) -> np.ndarray:
        """What `local_variance` needs, for the `wanted` groups. Chunks of rows add up.

        The shape is (group, layout of blocks, moment, aspect), and one more aspect is the weight.
        """
        is_wanted = np.ones(n_groups, dtype=bool) if wanted is None else wanted
        rows = np.flatnonzero(is_wanted[groups])
        number = np.where(is_wanted, is_wanted.cumsum() - 1, is_wanted.sum())
        key = number.astype(np.min_scalar_type(number.max()))[groups]  # small keys sort fastest
        totals = sum_by(groups, self._values.T, n_groups)[is_wanted].T
        sizes = np.bincount(groups, minlength=n_groups)[is_wanted]
        means = np.repeat(totals[:-1] / np.maximum(totals[-1], 1e-300), sizes, axis=1)
        group = np.repeat(np.flatnonzero(is_wanted), sizes)
        place = np.arange(len(rows)) - np.repeat(sizes.cumsum() - sizes, sizes)
        layouts = []
        for order in self._orders:
            rows = order[np.argsort(key[order], kind="stable")[: len(rows)]]
            values = self._values.take(rows, axis=1)
            values[:-1] -= means * values[-1]
            for starts, (total, squares, fourths) in self._block_sums(values, place, rows):
                variance = 2 * (squares**2 - fourths).clip(min=0)
                moments = np.vstack([total**2 - squares, variance, variance * np.sqrt(variance)])
                layouts.append(sum_by(group[starts], moments.T, n_groups).reshape(n_groups, 3, -1))
        return np.stack(layouts, axis=1)

    def _block_sums(
        self, values: np.ndarray, place: np.ndarray, rows: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each length of block: where blocks start, and their sums of three powers.

        The rows of one cluster count as one, since they may err alike in a calibrated model.
        """
        clusters, starts = self._evidence.clusters, np.arange(len(place))
        sums = _powers(values)
        for length in _BLOCK_ROWS:
            firsts = np.flatnonzero(place[starts] & (length - 1) == 0)
            starts = starts[firsts]
            if clusters is not None:
                block = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(place)))
                part, keys = pd.factorize(block * len(clusters) + clusters[rows])
                sums, firsts = _powers(sum_by(part, values.T, len(keys)).T), part[starts]
            sums = np.add.reduceat(sums, firsts, axis=2)
            yield starts, sums

    @cached_property
    def _values(self) -> np.ndarray:
        """Shape (aspect + 1, row): the weighted residuals, and last the weights."""
        evidence = self._evidence
        aspects = evidence.checks[: evidence.n_aspects]
        cap = np.array([SCORE_CAP**2 if a.family == "spread" else SCORE_CAP for a in aspects])
        capped = evidence.residuals[:, : len(aspects)].clip(-cap, cap)
        table = np.vstack([capped.T, np.ones(len(capped))]) * evidence.weights_or_ones
        return np.ascontiguousarray(table)

    @cached_property
    def _orders(self) -> list[np.ndarray]:
        return [curve_order(table) for table in self._tables if table.shape[1]]


def local_variance(pair_sums: np.ndarray) -> np.ndarray:
    """The variance of the local mean residual in each (group, aspect); 0 unless significant."""
    products, variance, third = np.moveaxis(pair_sums[..., :-1], 2, 0)
    n_pairs = pair_sums[:, :, 0, -1:]
    with np.errstate(divide="ignore", invalid="ignore"):  # a group without pairs
        pvalue = skewed_tail(products / np.sqrt(variance), np.sqrt(8) * third / variance**1.5)
        return np.where(pvalue * pvalue[0].size <= GUARD_LEVEL, products / n_pairs, 0).max(axis=1)


def curve_order(table: np.ndarray) -> np.ndarray:
    """The rows along Morton's curve through the columns' ranks, with missing values last.

    Ties are shuffled, since a table may be sorted by its outcome.

    >>> curve_order(np.array([[5.0], [np.nan], [-1.0]]))
    array([2, 0, 1])
    """
    n_rows = len(table)
    varying = table[:, (table != table[0]).any(axis=0)][:, :_CURVE_BITS]
    n_bits = _CURVE_BITS // max(varying.shape[1], 1)
    ranks = pd.DataFrame(varying).rank(na_option="bottom").to_numpy().T
    cells = ((ranks - 0.5) / n_rows * 2**n_bits).astype(np.int32, order="C")
    position = np.zeros(n_rows, dtype=np.int32)
    for bit in reversed(range(n_bits)):
        for cell in cells:
            position = position << 1 | cell >> bit & 1
    return np.argsort(position + stream(0, n_rows).random(n_rows))


def _powers(values: np.ndarray) -> np.ndarray:
    squares = values * values
    return np.stack([values, squares, squares * squares])
