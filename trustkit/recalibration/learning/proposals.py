"""Smooth terms that may be worth fitting: Gaussian processes over the bins of one or two columns.

Histograms of the rows' gradients screen them. Features are taken as orthogonal here, which makes a
Bayes factor a plain sum. The joint fit then drops what only seemed to help.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cache
from math import comb, log

import numpy as np
from scipy.special import softmax

from trustkit.recalibration.blocks import N_POSITIONS, Block, Pull
from trustkit.rows.basis import gaussian_kernel

Pair = tuple[int, int]

# A term's log Bayes factor must beat its price: one of these, plus the log of how many rivals it
# had. They leave a calibrated model unchanged in most fits.
CURVE_PRICE, SURFACE_PRICE = 2.5, 3.5
PATCH_PRICE = 4.0  # on top of a surface's, for the choice of a place and a size

N_LINE_COEFFICIENTS = 2  # an intercept and a slope; the rest of a line flags exact 0 and 1
FEWEST_FLAGGED = 30  # rows, so that one stray outcome moves their chance by about 3 points at most

STRAIGHT = np.inf  # the width of a kernel that cannot bend
WIDTHS = (1 / 48, 1 / 24, 1 / 12, 1 / 6, 1 / 3, STRAIGHT)  # as shares of a column's span
SIGNAL_TO_NOISE = 2.5 ** np.arange(-3, 14)  # tried for a term's best determined feature
FAINTEST_SIGNAL = 0.04  # a feature with less, over its noise, would be shrunk to nothing
HILL_WIDTHS = (3.5, 5, 7, 10, 14, 20)  # positions, in steps of √2
COARSE_HILL_WIDTHS, COARSE_STEP = (5, 10, 20), 4  # so few that all their pairs can be tried
TREND_WIDTH, SKETCH_WIDTH = 1 / 3, 1 / 6  # room for one bend, and for two or three
TREND_SIGNAL = 20.0  # over its noise, for the joint fit to start from
NEGLIGIBLE = 1e-4  # of a kernel's top, or of its strongest feature's power

# The joint fit is cubic in the number of features, so what passes these is left to the trees.
MAX_LEVELS, SURFACE_RANK, TREND_COLUMNS, TREND_LEVELS = 1200, 256, 64, 32
# The search for pairs is quadratic in the columns, so a sketch picks those that get a close look.
MAX_PAIRED, N_PAIRS, SKETCH_RANK, SKETCH_ROWS = 32, 6, 7, 32_768


@dataclass(frozen=True, eq=False)
class Product:
    """Features that are products of one factor, (bin, feature), for each of `columns`."""

    columns: tuple[int, ...]
    factors: list[np.ndarray]

    @property
    def rank(self) -> int:
        return self.factors[0].shape[1]

    def features(self, block: Block, rows: np.ndarray) -> np.ndarray:
        pairs = zip(self.columns, self.factors, strict=True)
        first, *others = (factor[block.bins(column)[rows]] for column, factor in pairs)
        return first * others[0] if others else first

    def table(self, coefficients: np.ndarray) -> np.ndarray:
        """The features of each cell times `coefficients`."""
        if len(self.factors) == 1:
            return self.factors[0] @ coefficients
        return ((self.factors[0] * coefficients) @ self.factors[1].T).ravel()

    def values(self, block: Block, coefficients: np.ndarray) -> np.ndarray:
        return self.table(coefficients)[block.cells(self.columns)]

    def sums(self, block: Block, values: np.ndarray) -> np.ndarray:
        """The rows' `values` times their features."""
        sums = block.histogram(self.columns, values) @ self.factors[-1]
        return sums if len(self.factors) == 1 else (self.factors[0] * sums).sum(axis=0)


@dataclass(frozen=True, eq=False)
class LinePart:
    """One feature of `Block.line`. It is not binned, as a steep slope would show the steps."""

    number: int
    feature: np.ndarray
    columns: tuple[int, ...] = ()
    rank: int = 1

    def features(self, block: Block, rows: np.ndarray) -> np.ndarray:
        return self.feature[rows, None]

    def values(self, block: Block, coefficients: np.ndarray) -> np.ndarray:
        return self.feature * coefficients[0]

    def sums(self, block: Block, values: np.ndarray) -> np.ndarray:
        return np.array([values @ self.feature])


@dataclass(eq=False)
class Term:
    """Pieces whose coefficients are independent normals of one `variance`."""

    name: Hashable  # tells it from other proposals
    pieces: list[Product | LinePart]
    gain: float  # the log Bayes factor that the screening gave it
    variance: float
    price: float = 0.0
    coefficients: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.coefficients = np.zeros(sum(piece.rank for piece in self.pieces))

    @property
    def columns(self) -> set[int]:
        return {column for piece in self.pieces for column in piece.columns}


class Proposer:
    """Proposes terms for one of `n_outputs` outputs, given the `pull` of the rows on it."""

    def __init__(self, block: Block, n_outputs: int) -> None:
        self._block, self._n_outputs = block, n_outputs
        self._factors = cache(lambda column: _kernel_factors(block, column))

    def line(self, pull: Pull, output: int) -> list[Term]:
        """A free term for each part of the output's line that the rows say anything about."""
        terms = []
        for number, feature in enumerate(self._block.line(output).T.copy()):
            is_flag = number >= N_LINE_COEFFICIENTS
            if not is_flag or np.count_nonzero(feature) >= FEWEST_FLAGGED:
                terms.append(_term(number, LinePart(number, feature), feature, pull))
        return [term for term in terms if term.gain > -np.inf]

    def curves(self, pull: Pull, columns: list[int]) -> list[Term]:
        """Along each column in turn. A category gets a shrunken effect for each level."""
        price = self._price(CURVE_PRICE, len(columns))
        return _worth([self._curve(pull, column) for column in columns], price)

    def trend(self, pull: Pull, columns: list[int]) -> list[Term]:
        """A gentle curve along every column, unscreened: many faint faults add up."""
        pieces: list[Product | LinePart] = []
        for column in self._worst_first(pull, columns)[:TREND_COLUMNS]:
            factor = self._factor(column, TREND_WIDTH)
            if 0 < factor.shape[1] <= TREND_LEVELS:
                pieces.append(Product((column,), [factor]))
        if len(pieces) <= 2:
            return []
        variance = TREND_SIGNAL / pull.weight.sum()
        return [Term("trend", pieces, np.inf, variance, self._price(CURVE_PRICE, 1))]

    def surfaces(
        self, pull: Pull, columns: list[int], fitted_within: Callable[[Pair], np.ndarray]
    ) -> list[Term]:
        """Over the pairs of columns that seem to interact, and a patch in the best of them."""
        if not (rivals := {p: self._surface(pull, p) for p in self._likely_pairs(pull, columns)}):
            return []
        best = max(rivals, key=lambda pair: rivals[pair].gain)
        price = self._price(SURFACE_PRICE, comb(len(columns), 2))
        terms = _worth(list(rivals.values()), price)
        # A patch competes with all that was fitted over its columns, so it sees their part too.
        whole = Pull(pull.gradient + pull.weight * fitted_within(best), pull.weight)
        if self._surface(whole, best).gain > 0:
            terms += _worth([self._patch(whole, best)], price + PATCH_PRICE)
        return terms

    def _price(self, base: float, n_rivals: int) -> float:
        return base + log(n_rivals * self._n_outputs)

    def _factor(self, column: int, width: float) -> np.ndarray:
        return self._factors(column).get(width, self._factors(column)[STRAIGHT])

    def _curve(self, pull: Pull, column: int) -> Term:
        gradient, weight = (self._block.histogram((column,), values) for values in pull)
        rivals = []
        for width, factor in self._factors(column).items():
            gain, variance, kept = evidence(gradient @ factor, weight @ factor**2)
            piece = Product((column,), [factor[:, kept]])
            rivals.append(Term((column, width), [piece], gain, variance))
        return max(rivals, key=lambda rival: rival.gain)

    def _surface(self, pull: Pull, pair: Pair) -> Term:
        gradient, weight = (self._block.histogram(pair, v).astype(np.float32) for v in pull)
        rivals = []
        for width in sorted({*self._factors(pair[0]), *self._factors(pair[1])}):
            # With a constant on each side, a surface also holds what each column does alone.
            left, right = (np.insert(self._factor(c, width), 0, 0.5, axis=1) for c in pair)
            sums = (left.T @ gradient @ right).ravel(), (left.T**2 @ weight @ right**2).ravel()
            gain, variance, kept = evidence(*sums, max_rank=SURFACE_RANK)
            i, j = np.divmod(kept, right.shape[1])
            piece = Product(pair, [left[:, i], right[:, j]])
            rivals.append(Term((pair, width), [piece], gain, variance))
        return max(rivals, key=lambda rival: rival.gain)

    def _patch(self, pull: Pull, pair: Pair) -> Term:
        """One hill or box, since a surface pays for the whole plane to fit a small patch."""
        gradient, weight = (
            self._block.histogram(pair, values).astype(np.float32) for values in pull.centred()
        )

        def gains(left: np.ndarray, right: np.ndarray) -> np.ndarray:
            pulled, mass = (np.linalg.multi_dot([left.T, h, right]) for h in (gradient, weight))
            energy = np.linalg.multi_dot([left.T**2, weight, right**2])
            information = (energy - mass**2 / weight.sum()).clip(0)
            return (pulled**2 / (information + 1) - np.log1p(information)) / 2

        # From the best coarse hill, each side in turn becomes its posterior mean given the other.
        (lefts, left_prior), (rights, right_prior) = map(self._profiles, pair)
        n_coarse = len(COARSE_HILL_WIDTHS) * N_POSITIONS // COARSE_STEP
        right = rights[:, [gains(lefts[:, :n_coarse], rights[:, :n_coarse]).max(axis=0).argmax()]]
        for _ in range(2):
            left = _posterior_mean(lefts, gains(lefts, right).ravel() + left_prior)
            right = _posterior_mean(rights, gains(left, rights).ravel() + right_prior)
        piece = Product(pair, [left, right])
        feature = piece.values(self._block, np.ones(1))
        name = pair, left.round(1).tobytes(), right.round(1).tobytes()
        return _term(name, piece, feature - np.average(feature, weights=pull.weight), pull)

    def _worst_first(self, pull: Pull, columns: list[int]) -> list[int]:
        return sorted(columns, key=lambda column: -self._curve(pull, column).gain)

    def _likely_pairs(self, pull: Pull, columns: list[int]) -> list[Pair]:
        """By a z score from the products of each column's few strongest features."""
        columns = [c for c in columns if self._block.space.n_bins(c) <= N_POSITIONS + 2]
        if len(columns) > MAX_PAIRED:
            columns = sorted(self._worst_first(pull, columns)[:MAX_PAIRED])
        rows = np.arange(0, len(self._block), 1 + len(self._block) // SKETCH_ROWS)
        sketch = np.zeros((len(rows), len(columns), SKETCH_RANK), np.float32)
        for place, column in enumerate(columns):
            strongest = self._factor(column, SKETCH_WIDTH)[:, :SKETCH_RANK]
            sketch[:, place, : strongest.shape[1]] = strongest[self._block.bins(column)[rows]]
        features, shape = sketch.reshape(len(rows), -1), (len(columns), SKETCH_RANK) * 2
        gradient = (features.T * pull.gradient[rows].astype(np.float32)) @ features
        noise = (pull.gradient[rows] ** 2 + pull.weight[rows]) / 2
        squares = features**2 * np.sqrt(noise[:, None], dtype=np.float32)
        variance = squares.T @ squares
        excess = gradient**2 / (variance + 1e-30) - (variance > 0)
        total, freedom = (a.reshape(shape).sum(axis=(1, 3)) for a in (excess, variance > 0))
        z = total / np.sqrt(2 * freedom + 8)  # the 8 tames pairs of few features
        i, j = np.triu_indices(len(columns), 1)
        return [(columns[i[k]], columns[j[k]]) for k in np.argsort(-z[i, j])[:N_PAIRS]]

    def _profiles(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """The sides that a patch may have, (bin, side), and their log priors."""
        if self._block.space.is_category[column]:
            n_levels = self._block.space.n_bins(column) - 1
            return np.eye(n_levels + 1, n_levels, dtype=np.float32), np.zeros(n_levels)
        return _hills_and_ranges()


def evidence(
    gradient: np.ndarray, information: np.ndarray, *, max_rank: int | None = None
) -> tuple[float, float, np.ndarray]:
    """The log Bayes factor of orthogonal features, their best variance, and those that matter."""
    if not (information > 1e-30).any():
        return -np.inf, 1.0, np.arange(0)
    kept = np.argsort(-information)[:max_rank]
    gradient, information = gradient[kept].astype(float), information[kept].astype(float)
    variances = SIGNAL_TO_NOISE / information.max()
    signal = np.outer(variances, information)
    gains = (variances[:, None] * gradient**2 / (1 + signal) - np.log1p(signal)).sum(axis=1) / 2
    best = gains.argmax()
    return gains[best], variances[best], kept[signal[best] > FAINTEST_SIGNAL]


def _term(name: Hashable, piece: Product | LinePart, feature: np.ndarray, pull: Pull) -> Term:
    """Of a single feature."""
    column = feature[:, None]
    gain, variance, _ = evidence(pull.gradient @ column, pull.weight @ column**2)
    return Term(name, [piece], gain, variance)


def _worth(terms: list[Term], price: float) -> list[Term]:
    for term in terms:
        term.price = price
    return [term for term in terms if term.gain > price and len(term.coefficients)]


def _posterior_mean(profiles: np.ndarray, log_chances: np.ndarray) -> np.ndarray:
    likely = log_chances > log_chances.max() - 12  # the rest would only cost time
    return (profiles[:, likely] @ softmax(log_chances[likely]))[:, None]


def _kernel_factors(block: Block, column: int) -> dict[float, np.ndarray]:
    """For each width, a kernel's features: orthogonal over the rows, and strongest first."""
    shares = block.histogram((column,), np.ones(len(block))) / len(block)
    n_occupied = np.count_nonzero(shares)
    if block.space.is_category[column]:
        levels = np.argsort(-shares, kind="stable")[: min(n_occupied, MAX_LEVELS)]
        return {STRAIGHT: (np.arange(len(shares))[:, None] == levels).astype(np.float32)}
    factors = {}
    for width in WIDTHS if n_occupied > 2 else [STRAIGHT]:
        centred = _kernel_factor(width) - shares @ _kernel_factor(width)
        centred[N_POSITIONS:] *= shares[N_POSITIONS:, None] > 0  # nothing is known of new gaps
        powers, turn = np.linalg.eigh((centred.T * shares) @ centred)
        factors[width] = (centred @ turn[:, powers > 1e-6][:, ::-1]).astype(np.float32)
    return factors


@cache
def _kernel_factor(width: float) -> np.ndarray:
    """Features whose inner products are the kernel between positions, and a flag for missing."""
    positions = np.linspace(-0.5, 0.5, N_POSITIONS)[:, None]
    factor = 4 * positions  # about as large as the features of a kernel
    if width != STRAIGHT:
        powers, directions = np.linalg.eigh(gaussian_kernel(positions, positions, width))
        strong = powers > NEGLIGIBLE * powers[-1]
        factor = directions[:, strong] * np.sqrt(powers[strong])
    factor = np.pad(factor, ((0, 2), (0, 1)))
    factor[N_POSITIONS, -1] = 1
    return factor


@cache
def _hills_and_ranges() -> tuple[np.ndarray, np.ndarray]:
    """The coarse hills come first. Hills, and ranges with 0, 1 or 2 edges, are equally likely.

    Were all ranges alike, a patch would fade towards a column's ends, where few rows vouch for it.
    """
    positions = np.arange(N_POSITIONS)[:, None]
    hills = [gaussian_kernel(positions, positions[::COARSE_STEP], w) for w in COARSE_HILL_WIDTHS]
    hills += [gaussian_kernel(positions, positions, width) for width in HILL_WIDTHS]
    low, high = np.triu_indices(N_POSITIONS)
    ranges = (low <= positions) & (positions <= high)
    n_edges = (low > 0).astype(int) + (high < N_POSITIONS - 1)
    families = np.hstack(hills), *(ranges[:, n_edges == n] for n in range(3))
    prior = np.concatenate([np.full(f.shape[1], -np.log(f.shape[1])) for f in families])
    shapes = np.pad(np.hstack(families, dtype=np.float32), ((0, 2), (0, 0)))
    return shapes * (shapes > NEGLIGIBLE), prior
