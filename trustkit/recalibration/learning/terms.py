"""A smooth term: features with normal coefficients, and a quick estimate of its Bayes factor.

Features come in *pieces*, of two classes with the same three methods. With Φ a piece's matrix of
shape (row, rank), `features` gives some rows of Φ, `values` gives Φβ, and `sums` gives Φᵀv.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from trustkit.recalibration.blocks import Block
from trustkit.recalibration.learning.objective import Derivatives

MAX_VARIANCE = 100.0  # of a coefficient: as good as a flat prior, yet a separable fit stays finite
# A feature's signal-to-noise ratio is its prior variance times its information.
SIGNAL_GRID = 2.5 ** np.arange(-3, 14)  # the ratios tried for a term's best determined feature
MIN_SIGNAL = 0.04  # a feature with a smaller ratio would be shrunk to nothing, and is left out


@dataclass(frozen=True, eq=False)
class BinnedPiece:
    """Features that read the bins of one or two columns.

    Each column has a factor, (bin, rank). A row's feature k is the product over the columns of
    factor[the row's bin, k].
    """

    columns: tuple[int, ...]
    factors: list[np.ndarray]

    @property
    def rank(self) -> int:
        return self.factors[0].shape[1]

    def features(self, block: Block, rows: np.ndarray) -> np.ndarray:
        features = self.factors[0][block.bins(self.columns[0])[rows]]
        if len(self.columns) == 1:
            return features
        return features * self.factors[1][block.bins(self.columns[1])[rows]]

    def table(self, coefficients: np.ndarray) -> np.ndarray:
        """The function's value in each cell, flattened as `Block.cells` numbers them."""
        if len(self.columns) == 1:
            return self.factors[0] @ coefficients
        left, right = self.factors
        return ((left * coefficients) @ right.T).ravel()

    def values(self, block: Block, coefficients: np.ndarray) -> np.ndarray:
        return self.table(coefficients)[block.cells(self.columns)]

    def sums(self, block: Block, values: np.ndarray) -> np.ndarray:
        histogram = block.histogram(self.columns, values)
        if len(self.columns) == 1:
            return histogram @ self.factors[0]
        left, right = self.factors
        return (left * (histogram @ right)).sum(axis=0)


@dataclass(frozen=True, eq=False)
class LinePiece:
    """Feature `number` of `Block.line`. It is not binned, as a steep slope would show the steps."""

    number: int
    feature: np.ndarray  # (row,)
    columns: tuple[int, ...] = ()
    rank: int = 1

    def features(self, block: Block, rows: np.ndarray) -> np.ndarray:
        return self.feature[rows, None]

    def values(self, block: Block, coefficients: np.ndarray) -> np.ndarray:
        return self.feature * coefficients[0]

    def sums(self, block: Block, values: np.ndarray) -> np.ndarray:
        return np.array([values @ self.feature])


Piece = BinnedPiece | LinePiece


@dataclass(eq=False)
class Term:
    """Pieces whose coefficients have independent N(0, `variance`) priors.

    It enters or leaves a fit as a whole, and stays while its log Bayes factor is above `penalty`.
    """

    key: Hashable  # equal for two proposals of the same term
    pieces: list[Piece]
    log_bayes_factor: float  # as `screen` estimated it; the joint fit computes its own
    variance: float
    penalty: float = 0.0
    coefficients: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.coefficients = np.zeros(self.rank)

    @property
    def rank(self) -> int:
        return sum(piece.rank for piece in self.pieces)

    @property
    def columns(self) -> set[int]:
        return {column for piece in self.pieces for column in piece.columns}


class Screening(NamedTuple):
    log_bayes_factor: float
    variance: float  # the prior variance that gives it
    kept: np.ndarray  # the features with more than `MIN_SIGNAL`, the best determined first


def screen(
    gradient: np.ndarray, information: np.ndarray, *, max_rank: int | None = None
) -> Screening:
    """The log Bayes factor of some features against none, if they were orthogonal.

    Both arguments have shape (feature,), and hold the sums G = Σ g Φ and H = Σ h Φ² over the rows.
    With a quadratic log likelihood and the prior variance v, it is

        ½ Σ [v G² / (1 + v H) - log(1 + v H)],

    and v is chosen from a grid to maximise it. Only the `max_rank` features of largest H count.
    """
    if not (information > 1e-30).any():
        return Screening(-np.inf, 1.0, np.arange(0))
    strongest = np.argsort(-information)[:max_rank]
    gradient = gradient[strongest].astype(float)
    information = information[strongest].astype(float)

    variances = SIGNAL_GRID / information.max()
    signal = np.outer(variances, information)
    by_feature = variances[:, None] * gradient**2 / (1 + signal) - np.log1p(signal)
    log_bayes_factors = by_feature.sum(axis=1) / 2
    best = log_bayes_factors.argmax()
    return Screening(log_bayes_factors[best], variances[best], strongest[signal[best] > MIN_SIGNAL])


def single_feature_term(
    key: Hashable, piece: Piece, feature: np.ndarray, derivatives: Derivatives
) -> Term:
    """The term of a piece of rank 1, screened by the rows' values of its `feature`."""
    column = feature[:, None]
    screening = screen(derivatives.gradient @ column, derivatives.information @ column**2)
    return Term(key, [piece], screening.log_bayes_factor, screening.variance)
