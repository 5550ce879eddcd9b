"""Rows in blocks that fit the processor's cache. A fit sees its data only as sums over these."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.stats import rankdata

from trustkit.predictions.base import Prediction
from trustkit.predictions.link import Likelihood, Slopes
from trustkit.recalibration.space import TermSpace
from trustkit.rows.basis import MAX_CANDIDATES
from trustkit.rows.checked import Rows
from trustkit.rows.chunked import ChunkedRows
from trustkit.support.computing import Sums, add_up, spread_rows

BLOCK_ROWS = 8192
COARSE_CATEGORIES = 64  # in a histogram of two columns, further categories share bins
CERTAINTY_SCALE = 5.0  # a wrong exact 0 needs a far larger correction than a slope does
MAX_STEP = 2.0  # far from the optimum, a logit or a log spread is nothing like quadratic
_ROUNDING = 2e-5  # the relative error of a block's sum in float32


class Block:
    """Some rows as the terms of a correction see them."""

    _likelihood: Likelihood
    _weights: np.ndarray | None
    _clusters: np.ndarray | None

    def __init__(self, space: TermSpace, values: np.ndarray, prediction: Prediction) -> None:
        self.space, self.prediction = space, prediction
        self.table_with_gaps = np.hstack([values, space.scores(prediction)])
        self._bins: dict[tuple[int, bool], tuple[np.ndarray, int]] = {}
        self.kept_features: tuple[object, np.ndarray] = None, np.empty(0)  # see `Correction`

    @classmethod
    def of(cls, space: TermSpace, rows: Rows) -> "Block":
        """A block that can be fitted to."""
        block = cls(space, rows.x.values, rows.prediction)
        block._likelihood = space.link.likelihood(rows.prediction, rows.y)
        block._weights, block._clusters = rows.weights, rows.clusters
        return block

    def slopes(self, eta: np.ndarray) -> Slopes:
        """Of the weighted rows. Unequal weights show as overdispersion, which fits allow for."""
        gradient, weight, shares = self._likelihood(eta)
        if self._weights is None:
            return Slopes(gradient, weight, shares)
        w = self._weights[:, None]
        return Slopes(gradient * w, weight * w, None if shares is None else shares * np.sqrt(w))

    def noise(self, gradient: np.ndarray) -> np.ndarray:
        """The variance of each output's summed gradient. Rows of a cluster may err together."""
        squares = (gradient**2).sum(axis=0)
        if self._clusters is None:
            return squares
        together = [(np.bincount(self._clusters, own) ** 2).sum() for own in gradient.T]
        return np.maximum(squares, together)

    def corrected(self, eta: np.ndarray) -> Prediction:
        return self.space.link.apply(self.prediction, eta)

    @cached_property
    def table(self) -> np.ndarray:
        return self.space.filled(self.table_with_gaps)

    @cached_property
    def nearness(self) -> np.ndarray:
        return self.space.fade(self.table_with_gaps)

    def __len__(self) -> int:
        return len(self.prediction)

    def points(self, columns: tuple[int, ...]) -> np.ndarray:
        return self.space.points(self.table, columns)

    def fade(self, columns: tuple[int, ...]) -> np.ndarray:
        """How much of a term over `columns` applies: all of one that does not look at x."""
        return self.nearness if min(columns) < self.space.n_features else np.ones(len(self))

    def global_features(self, output: int) -> np.ndarray:
        """1, the output's score (held at its ends beyond those that were seen), and any flags."""
        column = self.space.n_features + output
        score = self.table[:, column].clip(*self.space.quantiles[column, [0, -1]])
        standardised = (score - self.space.centre[column]) / self.space.scale[column]
        flags = CERTAINTY_SCALE * self.certainties[:, output]
        return np.column_stack([np.ones(len(self)), standardised, flags])

    @cached_property
    def certainties(self) -> np.ndarray:
        return self.space.link.certainties(self.prediction)

    def bins(self, column: int, coarse: bool) -> tuple[np.ndarray, int]:
        """Each row's category or quantile bin, and how many of those there are."""
        if (column, coarse) not in self._bins:
            values = self.table[:, column]
            if not self.space.is_category[column]:
                quantiles = self.space.quantiles[column, :: 1 + coarse]
                distinct = np.unique(quantiles)
                # Where values repeat, the smallest may be common enough for a bin of its own.
                edges = distinct[:-1] if len(distinct) < len(quantiles) else distinct[1:-1]
                found = np.searchsorted(edges, values), len(edges) + 1
            else:
                size = len(self.space.columns.categories[column])
                size = min(size, COARSE_CATEGORIES) if coarse else size
                found = values.astype(int) % size, size
            self._bins[column, coarse] = found
        return self._bins[column, coarse]


Fitted = Callable[[Block], np.ndarray]
"""Any fitted correction: it gives a block's η."""


class Blocks:
    """A sample of the calibration rows, kept ready; or `everything`, read again for each sum."""

    def __init__(
        self, space: TermSpace, sample: Rows, everything: ChunkedRows | None = None
    ) -> None:
        self.space, self._everything = space, everything
        self._kept = list(_blocks_of(space, sample)) if everything is None else []
        few = sample[spread_rows(len(sample), MAX_CANDIDATES)]
        self.probe = Block(space, few.x.values, few.prediction)

    @cached_property
    def distinct_columns(self) -> list[int]:
        return distinct_columns(self.probe)

    def sum(self, summands: Callable[[Block], Sums]) -> Sums:
        if self._everything is None:
            return add_up(map(summands, self._kept)) or ()
        summand = partial(_piece_sums, self.space, summands)
        return self._everything.sum(summand, "Fitting", piece_rows=BLOCK_ROWS)


def distinct_columns(block: Block) -> list[int]:
    """The columns that vary, less the scores that only repeat the order of a column of x."""
    space, n_features = block.space, block.space.n_features
    table = space.filled(block.table_with_gaps[spread_rows(len(block), MAX_CANDIDATES)])
    ranks = rankdata(table, axis=0) - (len(table) + 1) / 2
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-9)
    repeats = (np.abs(ranks.T @ ranks[:, :n_features]) > 0.999).any(axis=1)
    repeats[:n_features] = False
    varies = (space.quantiles[:, 0] < space.quantiles[:, -1]) | ranks.any(axis=0)
    return np.flatnonzero(varies & ~repeats).tolist()


def overdispersion(squares: Any, information: Any) -> Any:
    """Heavy tails make gradients noisier than the likelihood says; the excess is no evidence."""
    return np.maximum(1, squares / np.maximum(information, 1e-12))


def gram(weighted: np.ndarray, dtype: type = float) -> np.ndarray:
    """The inner products of features in float32, kept positive definite in spite of rounding."""
    products = (weighted.T @ weighted).astype(dtype, copy=False)
    products.flat[:: len(products) + 1] *= 1 + _ROUNDING
    return products


def row_slices(n_rows: int) -> list[slice]:
    return [slice(start, start + BLOCK_ROWS) for start in range(0, n_rows, BLOCK_ROWS)]


def _blocks_of(space: TermSpace, rows: Rows) -> Iterator[Block]:
    for part in row_slices(len(rows)):
        yield Block.of(space, rows[part])


def _piece_sums(
    space: TermSpace, summands: Callable[[Block], Sums], rows: Rows, key: object
) -> Sums:
    return summands(Block.of(space, rows))
