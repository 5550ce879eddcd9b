"""Smooth terms: Gaussian processes over the bins of one or two columns, as a few features."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

import numpy as np

from trustkit.recalibration.learning.cells import Cells


@dataclass(frozen=True, eq=False)
class Product:
    """Features that are products of one factor, (bin, feature), for each of `columns`."""

    columns: tuple[int, ...]
    factors: list[np.ndarray]

    @property
    def rank(self) -> int:
        return self.factors[0].shape[1]

    def features(self, cells: Cells, rows: np.ndarray) -> np.ndarray:
        pairs = zip(self.columns, self.factors, strict=True)
        first, *others = (factor[cells.bins((column,))[rows]] for column, factor in pairs)
        return first * others[0] if others else first

    def table(self, coefficients: np.ndarray) -> np.ndarray:
        """The features of each bin times `coefficients`."""
        if len(self.factors) == 1:
            return self.factors[0] @ coefficients
        return ((self.factors[0] * coefficients) @ self.factors[1].T).ravel()

    def values(self, cells: Cells, coefficients: np.ndarray) -> np.ndarray:
        return self.table(coefficients)[cells.bins(self.columns)]

    def sums(self, cells: Cells, values: np.ndarray) -> np.ndarray:
        """The rows' `values` times their features."""
        sums = cells.histogram(self.columns, values) @ self.factors[-1]
        return sums if len(self.factors) == 1 else (self.factors[0] * sums).sum(axis=0)


@dataclass(frozen=True, eq=False)
class LinePart:
    """One feature of `Cells.line`. A steep slope on the score would show the steps of bins."""

    number: int
    feature: np.ndarray
    columns: tuple[int, ...] = ()
    rank: int = 1

    def features(self, cells: Cells, rows: np.ndarray) -> np.ndarray:
        return self.feature[rows, None]

    def values(self, cells: Cells, coefficients: np.ndarray) -> np.ndarray:
        return self.feature * coefficients[0]

    def sums(self, cells: Cells, values: np.ndarray) -> np.ndarray:
        return np.array([values @ self.feature])


Piece = Product | LinePart


@dataclass(eq=False)
class Term:
    """Pieces whose coefficients are independent normals of one `variance`.

    `name` tells it from other proposals. It stays while its log Bayes factor beats its `price`.
    """

    name: Hashable
    pieces: list[Piece]
    variance: float
    price: float = 0.0
    is_local: bool = False
    coefficients: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.coefficients = np.zeros(sum(piece.rank for piece in self.pieces))

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(column for piece in self.pieces for column in piece.columns)


def shared_out(terms: list[Term], vector: np.ndarray) -> Iterator[tuple[Piece, np.ndarray]]:
    """Each piece of the terms, with its share of a vector over all their features."""
    start = 0
    for piece in (piece for term in terms for piece in term.pieces):
        yield piece, vector[start : start + piece.rank]
        start += piece.rank
