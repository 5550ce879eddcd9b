"""Rows in blocks that fit the processor's cache. A fit sees its data only as sums over these."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
from scipy.stats import rankdata

from trustkit.predictions.base import Prediction
from trustkit.predictions.link import Slopes
from trustkit.recalibration.space import TermSpace
from trustkit.rows.basis import MAX_CANDIDATES
from trustkit.rows.checked import Rows
from trustkit.rows.chunked import ChunkedRows
from trustkit.support.seeds import spread_rows
from trustkit.support.sums import Sums, add_up

BLOCK_ROWS = 8192
COARSE_CATEGORIES = 64  # in a histogram of two columns, further categories share bins
CERTAINTY_SCALE = 5.0  # a wrong exact 0 needs a far larger correction than a slope does


class Block:
    """Some rows as the terms of a correction see them. Only fitting needs `y`."""

    def __init__(
        self,
        space: TermSpace,
        values: np.ndarray,
        prediction: Prediction,
        y: np.ndarray | None = None,
    ) -> None:
        self.space, self.prediction = space, prediction
        self.table = np.hstack([values, space.link.scores(prediction)])
        self._fade = space.fade(values)
        self._bins: dict[tuple[int, bool], tuple[np.ndarray, int]] = {}
        self.kept_features: tuple[object, np.ndarray] = None, np.empty(0)  # see `Correction`
        if y is not None:
            self.slopes: Callable[[np.ndarray], Slopes] = space.link.likelihood(prediction, y)

    def __len__(self) -> int:
        return len(self.table)

    def points(self, columns: tuple[int, ...]) -> np.ndarray:
        return self.space.points(self.table, columns)

    def fade(self, columns: tuple[int, ...]) -> np.ndarray:
        """How much of a term over `columns` applies: all of one that does not look at x."""
        return self._fade if min(columns) < self.space.n_features else np.ones(len(self))

    def global_features(self, output: int) -> np.ndarray:
        """1, the output's score (held at its ends beyond those that were seen), and any flags."""
        column = self.space.n_features + output
        score = self.table[:, column].clip(*self.space.quantiles[column, [0, -1]])
        standardised = (score - self.space.centre[column]) / self.space.scale[column]
        flags = CERTAINTY_SCALE * self._certainties[:, output]
        return np.column_stack([np.ones(len(self)), standardised, flags])

    @cached_property
    def _certainties(self) -> np.ndarray:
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
        """The columns that vary, less the scores that only repeat the order of a column of x."""
        table, n_features = self.probe.table, self.space.n_features
        ranks = rankdata(table, axis=0) - (len(table) + 1) / 2
        ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-9)
        repeats = (np.abs(ranks.T @ ranks[:, :n_features]) > 0.999).any(axis=1)
        repeats[:n_features] = False
        varies = self.space.quantiles[:, 0] < self.space.quantiles[:, -1]
        return np.flatnonzero(varies & ~repeats).tolist()

    def sum(self, summands: Callable[[Block], Sums]) -> Sums:
        if self._everything is None:
            return add_up(map(summands, self._kept)) or ()
        summand = partial(_piece_sums, self.space, summands)
        return self._everything.sum(summand, "Fitting", piece_rows=BLOCK_ROWS)


def row_slices(n_rows: int) -> list[slice]:
    return [slice(start, start + BLOCK_ROWS) for start in range(0, n_rows, BLOCK_ROWS)]


def _blocks_of(space: TermSpace, rows: Rows) -> Iterator[Block]:
    for part in row_slices(len(rows)):
        yield Block(space, rows.x.values[part], rows.prediction[part], rows.y[part])


def _piece_sums(
    space: TermSpace, summands: Callable[[Block], Sums], rows: Rows, key: object
) -> Sums:
    return summands(Block(space, rows.x.values, rows.prediction, rows.y))
