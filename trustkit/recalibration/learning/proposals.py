"""Candidate smooth terms, screened by histograms of the rows' gradients.

Features are taken as orthogonal here, which makes a Bayes factor a plain sum. The joint fit then
drops what only seemed to help.
"""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from trustkit.recalibration.learning.cells import (
    N_COARSE_HILLS,
    N_POSITIONS,
    STRAIGHT,
    Cells,
    kernel_factors,
    patch_profiles,
)
from trustkit.recalibration.learning.objective import Pull
from trustkit.recalibration.learning.terms import LinePart, Piece, Product, Term

SIGNAL_TO_NOISE = 2.5 ** np.arange(-3, 14)  # tried for a term's best determined feature
FAINTEST_SIGNAL = 0.04  # a feature with less, over its noise, would be shrunk to nothing
SURFACE_RANK = 256
TREND_WIDTH, TREND_LEVELS = 1 / 3, 32
GENTLE_WIDTH, GENTLE_RANK, GENTLE_SIGNAL = 1 / 6, 48, 300
MAX_PAIRED = 32  # of the columns, the worst
N_WORST = 4  # columns, all of whose pairs get a close look
N_INTERACTING = 6  # further pairs that get one
SKETCH_RANK, SKETCH_ROWS = 7, 32_768


class Proposal(NamedTuple):
    gain: float
    term: Term


class Proposer:
    def __init__(self, cells: Cells) -> None:
        self._cells = cells
        self._factors = cache(lambda column: kernel_factors(cells, column))
        self._paired_factors = cache(self._with_constant)

    def line(self, pull: Pull, output: int) -> list[Proposal]:
        """Each part of the output's line, the intercept first."""
        parts = enumerate(self._cells.line(output).T.copy())
        return [self._of_one_feature(pull, number, LinePart(number, f)) for number, f in parts]

    def single(self, pull: Pull, column: int) -> list[Proposal]:
        """The best curve along a column, and then its straight rival."""
        histograms = [(self._cells.histogram((column,), v), power) for v, power in _summands(pull)]
        if self._cells.space.is_category[column]:
            # Among a level's few rows, its own effect would pass for noise.
            (sums, _), _, (squares, _) = histograms
            sizes = self._cells.histogram((column,), 1.0 * (pull.weight > 0))
            np.divide(sizes * squares - sums**2, sizes - 1, out=squares, where=sizes > 1)
        rivals = []
        for width, factor in self._factors(column).items():
            gain, variance, kept = evidence(*(h @ factor**power for h, power in histograms))
            piece = Product((column,), [factor[:, kept]])
            rivals.append(Proposal(gain, Term((column, width), [piece], variance)))
        return _best_and_straight(rivals)

    def pair(self, pull: Pull, columns: tuple[int, ...]) -> list[Proposal]:
        """The best surface over two columns, and then its straight rival."""
        histograms = [
            (self._cells.histogram(columns, values).astype(np.float32), power)
            for values, power in _summands(pull)
        ]
        rivals, factors = [], [self._paired_factors(column) for column in columns]
        for width in sorted({*factors[0], *factors[1]}):
            left, right = (own[max(width, min(own))] for own in factors)
            sums = [((left**power).T @ h @ right**power).ravel() for h, power in histograms]
            gain, variance, kept = evidence(*sums, max_rank=SURFACE_RANK)
            i, j = np.divmod(kept, right.shape[1])
            piece = Product(columns, [left[:, i], right[:, j]])
            rivals.append(Proposal(gain, Term((columns, width), [piece], variance)))
        return _best_and_straight(rivals)

    def patch(self, pull: Pull, columns: tuple[int, ...]) -> Proposal:
        """One hill or box, since a surface pays for the whole plane to fit a small patch."""
        gradient, weight = (
            self._cells.histogram(columns, values).astype(np.float32) for values in pull.centred()
        )

        def gains(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            pulled, mass = (np.linalg.multi_dot([left.T, h, right]) for h in (gradient, weight))
            energy = np.linalg.multi_dot([left.T**2, weight, right**2])
            information = (energy - mass**2 / weight.sum()).clip(0)
            return (pulled**2 / (information + 1) - np.log1p(information)) / 2

        # From the best coarse hill, each side in turn becomes its posterior mean given the other.
        (lefts, left_prior), (rights, right_prior) = (
            patch_profiles(self._cells, c) for c in columns
        )
        coarse = gains(lefts[:, :N_COARSE_HILLS], rights[:, :N_COARSE_HILLS])
        right = rights[:, [coarse.max(axis=0).argmax()]]
        for _ in range(2):
            left = _posterior_mean(lefts, gains(lefts, right).ravel() + left_prior)
            right = _posterior_mean(rights, gains(left, rights).ravel() + right_prior)
        name = columns, *(side.round(1).tobytes() for side in (left, right))
        return self._of_one_feature(pull, name, Product(columns, [left, right]))

    def trend(self, pull: Pull, columns: list[int]) -> Term:
        """A gentle curve along every column, under one variance: many faint faults add up."""
        pieces: list[Piece] = []
        for column in columns:
            factors = self._factors(column)
            factor = factors.get(TREND_WIDTH, factors[STRAIGHT])
            if 0 < factor.shape[1] <= TREND_LEVELS:
                pieces.append(Product((column,), [factor]))
        return Term("trend", pieces, 20 / max(pull.weight.sum(), 1e-12))

    def gentle_surface(self, pull: Pull, columns: tuple[int, ...]) -> Term:
        """A surface of a fixed width, with a variance for the joint fit to start from."""
        left, right = (f.get(GENTLE_WIDTH, f[STRAIGHT]) for f in map(self._paired_factors, columns))
        information = (left**2).T @ self._cells.histogram(columns, pull.weight) @ right**2
        kept = np.argsort(-information, axis=None)[:GENTLE_RANK]
        i, j = np.divmod(kept, right.shape[1])
        piece = Product(columns, [left[:, i], right[:, j]])
        return Term((columns, "gentle"), [piece], GENTLE_SIGNAL / information.max())

    def can_pair(self, column: int) -> bool:
        return self._cells.n_bins(column) <= N_POSITIONS + 2

    def likely_pairs(self, pull: Pull, suspects: list[int]) -> list[tuple[int, ...]]:
        """Pairs of the worst `suspects`, which come first, and those that seem to interact."""
        suspects = suspects[:MAX_PAIRED]
        pairs = set(combinations(sorted(suspects[:N_WORST]), 2))
        if len(suspects) > N_WORST:
            columns, (i, j) = sorted(suspects), np.triu_indices(len(suspects), 1)
            strongest = np.argsort(-self._interactions(pull, columns)[i, j])[:N_INTERACTING]
            pairs |= {(columns[i[k]], columns[j[k]]) for k in strongest}
        return sorted(pairs)

    def _interactions(self, pull: Pull, columns: list[int]) -> np.ndarray:
        """A z score for each pair, from the products of each column's few strongest features."""
        rows = np.arange(0, len(self._cells), 1 + len(self._cells) // SKETCH_ROWS)
        sketch = np.zeros((len(rows), len(columns), SKETCH_RANK), np.float32)
        for place, column in enumerate(columns):
            factors = self._factors(column)
            strongest = factors.get(GENTLE_WIDTH, factors[STRAIGHT])[:, :SKETCH_RANK]
            sketch[:, place, : strongest.shape[1]] = strongest[self._cells.bins((column,))[rows]]
        features, shape = sketch.reshape(len(rows), -1), (len(columns), SKETCH_RANK) * 2
        gradient = (features.T * pull.gradient[rows].astype(np.float32)) @ features
        noise = (pull.gradient[rows] ** 2 + pull.weight[rows]) / 2
        squares = features**2 * np.sqrt(noise[:, None], dtype=np.float32)
        variance = squares.T @ squares
        excess = gradient**2 / (variance + 1e-30) - (variance > 0)
        total, freedom = (a.reshape(shape).sum(axis=(1, 3)) for a in (excess, variance > 0))
        return total / np.sqrt(2 * freedom + 8)

    def _of_one_feature(self, pull: Pull, name: object, piece: Piece) -> Proposal:
        feature = piece.values(self._cells, np.ones(1))[:, None]
        if piece.columns:
            feature = feature - pull.weight @ feature / pull.weight.sum()
        gain, variance, _ = evidence(*(v @ feature**power for v, power in _summands(pull)))
        return Proposal(gain, Term(name, [piece], variance))

    def _with_constant(self, column: int) -> dict[float, np.ndarray]:
        """So that a pair's term also holds what each column does alone."""
        return {
            width: np.pad(factor, ((0, 0), (1, 0)), constant_values=0.5)
            for width, factor in self._factors(column).items()
        }


def evidence(
    gradient: np.ndarray, information: np.ndarray, noise: np.ndarray, *, max_rank: int | None = None
) -> tuple[float, float, np.ndarray]:
    """The log Bayes factor of orthogonal features, their best variance, and those that matter.

    `noise` is the gradients' observed variance. Where it exceeds the information, as in a patch
    that is noisier than stated, the evidence is discounted.
    """
    if not (information > 1e-30).any():
        return -np.inf, 1.0, np.arange(0)
    kept = np.argsort(-information)[:max_rank]
    gradient, information, noise = (a[kept].astype(float) for a in (gradient, information, noise))
    noise = np.maximum(noise, information) + 1e-300
    precision = information**2 / noise
    variances = SIGNAL_TO_NOISE / precision.max()
    signal = np.outer(variances, precision)
    gains = 0.5 * (signal / (1 + signal) @ (gradient**2 / noise) - np.log1p(signal).sum(axis=1))
    best = gains.argmax()
    return gains[best], variances[best], kept[signal[best] > FAINTEST_SIGNAL]


def _posterior_mean(profiles: np.ndarray, log_chances: np.ndarray) -> np.ndarray:
    likely = log_chances > log_chances.max() - 12
    return (profiles[:, likely] @ softmax(log_chances[likely]))[:, None]


def _best_and_straight(rivals: list[Proposal]) -> list[Proposal]:
    """Away from the fit even a line looks bent, so the joint fit is left to choose."""
    best = max(rivals, key=lambda rival: rival.gain)
    return [best] if best is rivals[-1] else [best, rivals[-1]]


def _summands(pull: Pull) -> list[tuple[np.ndarray, int]]:
    """What `evidence` needs summed, each with the power of the features that it is summed with."""
    return [(pull.gradient, 1), (pull.weight, 2), (pull.gradient**2, 2)]
