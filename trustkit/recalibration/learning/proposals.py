"""Smooth terms that may be worth fitting: Gaussian processes over the bins of one or two columns.

Each candidate is screened by itself, from histograms of the rows' gradient and information. The
joint fit in `posterior` then drops those that only seemed to help.
"""

from collections.abc import Callable
from functools import cache
from math import comb, log

import numpy as np

from trustkit.recalibration.blocks import N_POSITIONS, N_SPECIAL_BINS, Block
from trustkit.recalibration.learning.bases import LINEAR, column_bases
from trustkit.recalibration.learning.objective import Derivatives
from trustkit.recalibration.learning.patches import best_patch
from trustkit.recalibration.learning.terms import (
    BinnedPiece,
    LinePiece,
    Piece,
    Term,
    screen,
    single_feature_term,
)

Pair = tuple[int, int]

# A term's penalty is one of these, plus the log of the number of candidates of its type. They
# leave a calibrated model unchanged in most fits.
CURVE_PENALTY = 2.5
SURFACE_PENALTY = 3.5
PATCH_PENALTY = 7.5  # more than a surface's, since a place and a size are chosen too

# Of a surface's log Bayes factor. A patch that explains less has the wrong shape, as when it covers
# one of two faults.
MIN_PATCH_SHARE = 0.9
MIN_FLAGGED_ROWS = 30  # so that one stray outcome moves their probability by about 3 points at most

TREND_WIDTH = 1 / 3  # a kernel with room for one bend
TREND_SIGNAL = 20.0  # the signal-to-noise ratio from which the joint fit starts

# The joint fit is cubic in the number of features, so what passes these is left to the trees.
MAX_SURFACE_RANK = 256
MAX_TREND_COLUMNS = 64
MAX_TREND_LEVELS = 32

# The number of pairs is quadratic in the columns, so a rough test picks those that get screened.
MAX_PAIRED_COLUMNS = 32
N_SCREENED_PAIRS = 6
SKETCH_WIDTH = 1 / 6  # a kernel with room for two or three bends
SKETCH_RANK = 7  # features of each column, which is about all that such a kernel has
SKETCH_ROWS = 32_768  # enough to rank the pairs; all rows then screen them


class Proposer:
    """Proposes terms for one output at a time, from the rows' derivatives at the present fit.

    `n_outputs` is the number of outputs that get terms, which multiplies the candidates.
    """

    def __init__(self, block: Block, n_outputs: int) -> None:
        self._block = block
        self._n_outputs = n_outputs
        self._bases = cache(lambda column: column_bases(block, column))

    def line(self, derivatives: Derivatives, output: int) -> list[Term]:
        """A term without a penalty for each feature of `Block.line` that the rows can determine."""
        constant, score, *flags = self._block.line(output).T.copy()
        pieces = [LinePiece(0, constant), LinePiece(1, score)]
        for number, flag in enumerate(flags, start=len(pieces)):
            if np.count_nonzero(flag) >= MIN_FLAGGED_ROWS:
                pieces.append(LinePiece(number, flag))
        terms = [single_feature_term(p.number, p, p.feature, derivatives) for p in pieces]
        return [term for term in terms if term.log_bayes_factor > -np.inf]

    def curves(self, derivatives: Derivatives, columns: list[int]) -> list[Term]:
        """Each column's best curve, if it passes. A category gets a random effect by level."""
        curves = [self._best_curve(derivatives, column) for column in columns]
        return _passing(curves, self._penalty(CURVE_PENALTY, len(columns)))

    def curves_evidence(self, derivatives: Derivatives, columns: list[int]) -> float:
        """The sum of the positive log Bayes factors of each column's best curve."""
        curves = [self._best_curve(derivatives, column) for column in columns]
        return sum(max(curve.log_bayes_factor, 0) for curve in curves)

    def trend(self, derivatives: Derivatives, columns: list[int]) -> list[Term]:
        """One term that holds a gentle curve in every column, if there are three or more.

        It is for many faint faults, of which none would pass alone, so it is not screened.
        """
        pieces: list[Piece] = []
        for column in self._by_evidence(derivatives, columns)[:MAX_TREND_COLUMNS]:
            piece = BinnedPiece((column,), [self._basis(column, TREND_WIDTH)])
            if 0 < piece.rank <= MAX_TREND_LEVELS:
                pieces.append(piece)
        if len(pieces) < 3:
            return []
        variance = TREND_SIGNAL / derivatives.information.sum()
        return [Term("trend", pieces, np.inf, variance, self._penalty(CURVE_PENALTY, 1))]

    def surfaces(
        self,
        derivatives: Derivatives,
        columns: list[int],
        fitted_within: Callable[[Pair], np.ndarray],
    ) -> list[Term]:
        """The surfaces that pass among the likeliest pairs, and a patch in the best pair.

        `fitted_within(pair)` gives the rows' values of the terms that read only these columns.
        """
        pairs = self._likely_pairs(derivatives, columns)
        if not pairs:
            return []
        n_pairs = comb(len(columns), 2)
        surfaces = {pair: self._best_surface(derivatives, pair) for pair in pairs}
        terms = _passing(list(surfaces.values()), self._penalty(SURFACE_PENALTY, n_pairs))

        # A patch could replace what was fitted in its columns, so it is sought with that part of
        # the fit taken out: to first order, the gradient then grows by h times that part.
        best_pair = max(pairs, key=lambda pair: surfaces[pair].log_bayes_factor)
        gradient, information = derivatives
        unfitted = Derivatives(gradient + information * fitted_within(best_pair), information)
        surface = self._best_surface(unfitted, best_pair)
        if surface.log_bayes_factor > 0:
            patch = best_patch(self._block, unfitted, best_pair)
            if patch.log_bayes_factor > MIN_PATCH_SHARE * surface.log_bayes_factor:
                terms += _passing([patch], self._penalty(PATCH_PENALTY, n_pairs))
        return terms

    def _penalty(self, base: float, n_candidates: int) -> float:
        return base + log(n_candidates * self._n_outputs)

    def _basis(self, column: int, width: float) -> np.ndarray:
        """Categories and columns of two values have one basis, which serves for every width."""
        bases = self._bases(column)
        return bases.get(width, bases[LINEAR])

    def _best_curve(self, derivatives: Derivatives, column: int) -> Term:
        """The curve whose kernel width has the largest Bayes factor."""
        gradient = self._block.histogram((column,), derivatives.gradient)
        information = self._block.histogram((column,), derivatives.information)
        curves = []
        for width, basis in self._bases(column).items():
            found = screen(gradient @ basis, information @ basis**2)
            piece = BinnedPiece((column,), [basis[:, found.kept]])
            curves.append(Term((column, width), [piece], found.log_bayes_factor, found.variance))
        return max(curves, key=lambda curve: curve.log_bayes_factor)

    def _best_surface(self, derivatives: Derivatives, pair: Pair) -> Term:
        """The same for a surface, whose features are the products of two columns' features."""
        gradient = self._block.histogram(pair, derivatives.gradient).astype(np.float32)
        information = self._block.histogram(pair, derivatives.information).astype(np.float32)
        surfaces = []
        for width in sorted({*self._bases(pair[0]), *self._bases(pair[1])}):
            # With a constant feature on each side, a surface also holds each column's main effect.
            left = np.insert(self._basis(pair[0], width), 0, 0.5, axis=1)
            right = np.insert(self._basis(pair[1], width), 0, 0.5, axis=1)
            found = screen(
                (left.T @ gradient @ right).ravel(),
                (left.T**2 @ information @ right**2).ravel(),
                max_rank=MAX_SURFACE_RANK,
            )
            kept_left, kept_right = np.unravel_index(found.kept, (left.shape[1], right.shape[1]))
            piece = BinnedPiece(pair, [left[:, kept_left], right[:, kept_right]])
            surfaces.append(Term((pair, width), [piece], found.log_bayes_factor, found.variance))
        return max(surfaces, key=lambda surface: surface.log_bayes_factor)

    def _by_evidence(self, derivatives: Derivatives, columns: list[int]) -> list[int]:
        """The columns, with the one whose curve has the largest Bayes factor first."""
        return sorted(columns, key=lambda c: -self._best_curve(derivatives, c).log_bayes_factor)

    def _likely_pairs(self, derivatives: Derivatives, columns: list[int]) -> list[Pair]:
        """The pairs that seem to interact most. Columns of very many categories are left out."""
        most_bins = N_POSITIONS + N_SPECIAL_BINS
        columns = [column for column in columns if self._block.space.n_bins(column) <= most_bins]
        if len(columns) > MAX_PAIRED_COLUMNS:
            columns = sorted(self._by_evidence(derivatives, columns)[:MAX_PAIRED_COLUMNS])
        z = self._interaction_z(derivatives, columns)
        first, second = np.triu_indices(len(columns), 1)
        best = np.argsort(-z[first, second])[:N_SCREENED_PAIRS]
        return [(columns[first[k]], columns[second[k]]) for k in best]

    def _interaction_z(self, derivatives: Derivatives, columns: list[int]) -> np.ndarray:
        """A rough score test for each two columns, (column, column), on a subsample of rows.

        Each product of one strong feature from either column has a χ² of one degree of freedom.
        The sum of a pair's k values of χ² is standardised as (χ² - k) / √(2k + 8), in which the 8
        keeps pairs with few features from leading by chance.
        """
        rows = np.arange(0, len(self._block), 1 + len(self._block) // SKETCH_ROWS)
        sketch = np.zeros((len(rows), len(columns), SKETCH_RANK), np.float32)
        for place, column in enumerate(columns):
            strongest = self._basis(column, SKETCH_WIDTH)[:, :SKETCH_RANK]
            sketch[:, place, : strongest.shape[1]] = strongest[self._block.bins(column)[rows]]
        features = sketch.reshape(len(rows), -1)

        gradient = derivatives.gradient[rows]
        scores = (features.T * gradient.astype(np.float32)) @ features
        # The mean of a row's observed and its expected variance.
        row_variance = (gradient**2 + derivatives.information[rows]) / 2
        squares = features**2 * np.sqrt(row_variance[:, None], dtype=np.float32)
        variance = squares.T @ squares

        def sum_by_pair(values: np.ndarray) -> np.ndarray:
            shape = len(columns), SKETCH_RANK, len(columns), SKETCH_RANK
            return values.reshape(shape).sum(axis=(1, 3))

        is_used = variance > 0
        excess = sum_by_pair(scores**2 / (variance + 1e-30) - is_used)
        return excess / np.sqrt(2 * sum_by_pair(is_used) + 8)


def _passing(terms: list[Term], penalty: float) -> list[Term]:
    """Give the terms this penalty, and return those whose screened log Bayes factor is above it."""
    for term in terms:
        term.penalty = penalty
    return [term for term in terms if term.log_bayes_factor > penalty and term.rank > 0]
