"""Rows as a correction reads them: new ones, those with outcomes, and those dealt into folds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.special import logit
from scipy.stats import rankdata

from trustkit.measures.inference import Estimate, mean_in_sets
from trustkit.predictions import Prediction
from trustkit.predictions.link import Link, Slopes
from trustkit.rows.basis import MAX_CANDIDATES
from trustkit.rows.checked import Rows
from trustkit.rows.coding import Coding
from trustkit.support.checks import warn
from trustkit.support.computing import spread_rows, stream

BLOCK_ROWS = 8192  # their features fit the processor's cache
N_FOLDS = 5  # each fit sees 80% of the rows
N_POSITIONS = 128  # so fine that rounding to them costs less than one fitted parameter
REACH = 6.0  # standard deviations; rows further out share the last position
CERTAINTY_SCALE = 5.0  # a wrong exact 0 needs a far larger correction than a slope does
FARTHEST_SCORE = 1e6  # standard deviations; a fill value such as 1e37 would overflow in float32
MAX_STEP = 2.0  # far from the optimum, a logit or a log spread is nothing like quadratic
SAME_ORDER = 0.999  # a rank correlation that only ties and rounding keep from 1
N_PROBES, N_NEIGHBOURS = 200, 32  # enough to tell a share of twins, in sets of up to that size
TWIN_GAP = 10  # twins are so many times nearer than the next row
TWIN_SHARE = 0.25  # of the rows; along a single column 11% have a twin by chance
_SCORE_NOISE = 1e-9  # a log spread or a skew that varies by less is constant
_ROUNDING = 2e-5  # the relative error of a block's sum in float32


@dataclass(frozen=True)
class TermSpace(Coding):
    """The columns that a correction may read: those of x, then the prediction's own scores.

    The learner's outputs are those of the link and, if it `has_temperature`, one more. That one
    multiplies all log probabilities, and has the logit of the confidence for its score.
    """

    link: Link
    has_temperature: bool

    @classmethod
    def of(cls, rows: Rows, link: Link, has_temperature: bool = False) -> "TermSpace":
        table = _table(rows.x.values, rows.prediction, link, has_temperature)
        # Quantiles of one shape have a skew that varies only by rounding, and a repair that read
        # it would change with the processor. The first scores may be in units that are this small.
        shapes = table[:, rows.x.values.shape[1] + len(link.names) :]
        is_constant = np.ptp(shapes, axis=0) < _SCORE_NOISE
        shapes[:, is_constant] = shapes[0, is_constant]
        coding = Coding.learn(rows.x.columns, table)
        return cls(**vars(coding), link=link, has_temperature=has_temperature)

    @property
    def n_outputs(self) -> int:
        return self.link.n_outputs + self.has_temperature

    def n_bins(self, column: int) -> int:
        """A bin for each position or category, then one for missing and one for unseen values."""
        is_category = self.is_category[column]
        return 2 + (len(self.columns.categories[column]) if is_category else N_POSITIONS)

    def span(self, column: int) -> np.ndarray:
        """The values of a numeric column's first and last position."""
        reach = self.centre[column] + np.array([-REACH, REACH]) * self.scale[column]
        seen = reach.clip(*self.quantiles[column, [0, -1]])
        return seen if seen[0] < seen[1] else reach

    def to_variables(self) -> dict[str, Any]:
        own = {"link": ((), self.link.to_json()), "has_temperature": int(self.has_temperature)}
        return super().to_variables() | own

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "TermSpace":
        return cls(
            **vars(Coding.from_dataset(dataset)),
            link=Link.from_json(dataset["link"].item()),
            has_temperature=bool(dataset.get("has_temperature", False)),
        )


def _table(x: np.ndarray, prediction: Prediction, link: Link, has_temperature: bool) -> np.ndarray:
    scores = link.scores(prediction)
    if not has_temperature:
        return np.hstack([x, scores])
    confidence = np.exp(scores.max(axis=1)).clip(None, 1 - 1e-9)
    return np.column_stack([x, scores, logit(confidence)])


class Block:
    """Some rows, whose `table` has the columns of `space`."""

    def __init__(self, space: TermSpace, x: np.ndarray, prediction: Prediction) -> None:
        self.space, self.prediction = space, prediction
        self.table = _table(x, prediction, space.link, space.has_temperature)
        self.kept: dict[Any, Any] = {}  # what is costly to derive from the table

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def filled(self) -> np.ndarray:
        return self.space.filled(self.table)

    @cached_property
    def nearness(self) -> np.ndarray:
        """1 within the range of the fitted x, and exp(-d² / 2) at d standard deviations beyond."""
        numeric = np.flatnonzero(~self.space.columns.is_category)
        values, quantiles = self.table[:, numeric], self.space.quantiles[numeric]
        beyond = (values - values.clip(quantiles[:, 0], quantiles[:, -1])) / self.space.scale[
            numeric
        ]
        return np.exp(-0.5 * np.nansum(beyond.clip(-20, 20) ** 2, axis=1))

    @cached_property
    def sharpening(self) -> np.ndarray:
        """How η moves with the inverse temperature, (row, class)."""
        scores = self.table[:, self.space.n_features :][:, : self.space.link.n_outputs]
        return scores - scores.max(axis=1, keepdims=True)

    def eta(self, outputs: np.ndarray) -> np.ndarray:
        """The link's η, from the learner's outputs."""
        if self.space.has_temperature:
            return outputs[:, :-1] + outputs[:, -1:] * self.sharpening
        return outputs

    def bins(self, column: int) -> np.ndarray:
        if column not in self.kept:
            values, size = self.table[:, column], self.space.n_bins(column)
            if not self.space.is_category[column]:
                low, high = self.space.span(column)
                values = np.rint((values.clip(low, high) - low) / (high - low) * (N_POSITIONS - 1))
            self.kept[column] = np.nan_to_num(values, nan=size - 2).astype(int) % size
        return self.kept[column]

    def cells(self, columns: tuple[int, ...]) -> np.ndarray:
        """Each row's place in the flattened table over the bins of one or two columns."""
        last = self.bins(columns[-1])
        if len(columns) == 1:
            return last
        return self.bins(columns[0]) * self.space.n_bins(columns[1]) + last

    def histogram(self, columns: tuple[int, ...], values: np.ndarray) -> np.ndarray:
        shape = [self.space.n_bins(column) for column in columns]
        return np.bincount(self.cells(columns), values, np.prod(shape)).reshape(shape)

    def line(self, output: int, margin: float = 1.0) -> np.ndarray:
        """(row, feature): 1, the output's standardised score, and flags on exact 0 and 1.

        A slope is trusted for `margin` standard deviations beyond the fitted scores, and then held.
        """
        space, column = self.space, self.space.n_features + output
        ends = space.quantiles[column, [0, -1]] + space.scale[column] * np.array([-margin, margin])
        score = (self.table[:, column].clip(*ends) - space.centre[column]) / space.scale[column]
        score = score.clip(-FARTHEST_SCORE, FARTHEST_SCORE)
        is_temperature = output == space.link.n_outputs
        flags = 0 * self._certainties[:, 0] if is_temperature else self._certainties[:, output]
        return np.column_stack([np.ones(len(self)), score, CERTAINTY_SCALE * flags])

    @cached_property
    def _certainties(self) -> np.ndarray:
        return self.space.link.certainties(self.prediction)

    @cached_property
    def distinct_columns(self) -> list[int]:
        """Those that vary. A score that only repeats a column of x would take the credit for it."""
        space, n_features = self.space, self.space.n_features
        table = space.filled(self.table[spread_rows(len(self), MAX_CANDIDATES)])
        ranks = rankdata(table, axis=0) - (len(table) + 1) / 2
        ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1e-9)
        repeats = (np.abs(ranks.T @ ranks[:, :n_features]) > SAME_ORDER).any(axis=1)
        repeats[:n_features] = False
        varies = space.quantiles[:, 0] < space.quantiles[:, -1]
        varies[:n_features] |= ranks[:, :n_features].any(axis=0)  # as by being missing
        return np.flatnonzero(varies & ~repeats).tolist()


class ObservedBlock(Block):
    """Rows with their outcomes, so that a correction can be fitted to them."""

    def __init__(self, space: TermSpace, rows: Rows) -> None:
        super().__init__(space, rows.x.values, rows.prediction)
        self.rows, self._likelihood = rows, space.link.likelihood(rows.prediction, rows.y)

    def slopes(self, eta: np.ndarray) -> Slopes:
        """Of the weighted rows. Unequal weights show as overdispersion, which fits allow for."""
        slopes = self._likelihood(eta)
        if not self.rows.design.is_weighted:
            return slopes
        (gradient, weight, shares), w = slopes, self.rows.design.weights[:, None]
        return Slopes(gradient * w, weight * w, None if shares is None else shares * np.sqrt(w))

    def noise(self, gradient: np.ndarray) -> np.ndarray:
        """The variance of each output's summed gradient. Rows of a cluster may err together."""
        squares = (gradient**2).sum(axis=0)
        if self.rows.design.clusters is None:
            return squares
        together = [(np.bincount(self.rows.design.clusters, own) ** 2).sum() for own in gradient.T]
        return np.maximum(squares, together)


class Pull(NamedTuple):
    """Each row's gradient and information for one output, or (row, output) for several."""

    gradient: np.ndarray
    weight: np.ndarray

    @property
    def dispersion(self) -> Any:
        return overdispersion((self.gradient**2).sum(axis=0), self.weight.sum(axis=0))

    def centred(self) -> "Pull":
        """What an intercept would leave."""
        mean = self.gradient.sum() / max(self.weight.sum(), 1e-300)
        return Pull(self.gradient - self.weight * mean, self.weight)


class Objective(ObservedBlock):
    """What the learner minimises: the loss of all rows at some `outputs`, (row, output)."""

    def __init__(self, space: TermSpace, rows: Rows, seed: int) -> None:
        super().__init__(space, rows)
        self.fold = rows.design.folds(N_FOLDS, stream(seed, 12))
        self.n_folds = max(2, int(self.fold.max()) + 1)
        self._loss = space.link.loss(rows.prediction, rows.y)
        self._latest: tuple[np.ndarray, Slopes] | None = None  # one step ends where the next starts

    def loss(self, outputs: np.ndarray) -> np.ndarray:
        return self._loss(self.eta(outputs))

    def mean_loss(self, outputs: np.ndarray) -> float:
        return float(self.rows.design.mean(self.loss(outputs)))

    def pull(self, outputs: np.ndarray, output: int) -> Pull:
        if self._latest is None or not np.array_equal(outputs, self._latest[0]):
            self._latest = outputs.copy(), self.slopes(self.eta(outputs))
        gradient, weight, shares = self._latest[1]
        if output < self.space.link.n_outputs:
            return Pull(gradient[:, output].copy(), weight[:, output].copy())
        # The temperature moves all classes at once, and they compete.
        move, shared = self.sharpening, shares * self.sharpening
        own = np.einsum("ij,ij,ij->i", weight, move, move)
        information = own + np.einsum("ij,ij->i", shared, shared) - shared.sum(axis=1) ** 2
        return Pull(np.einsum("ij,ij->i", gradient, move), information.clip(0))

    def pulls(self, outputs: np.ndarray, chosen: list[int]) -> Pull:
        return Pull(*np.stack([self.pull(outputs, output) for output in chosen], axis=2))

    def out_of_fold(self, by_fold: np.ndarray) -> np.ndarray:
        """Of each fold's model's values for all rows, those for the rows that it did not see."""
        return by_fold[self.fold, np.arange(len(self))]


def warn_of_twins(block: ObservedBlock) -> None:
    """A near copy in another fold gives a row's error away, so noise would pass for a fault."""
    space, probes = block.space, spread_rows(len(block), N_PROBES)
    if block.rows.design.clusters is not None or not space.n_features or len(block) < N_PROBES // 2:
        return
    points = space.standardised(block.filled, slice(space.n_features))
    distance, row = _neighbours(points, probes)
    # The nearest is the row itself. Exact ties are usual in a table of few values.
    is_gap = (distance[:, 2:] > TWIN_GAP * distance[:, 1:-1]) & (distance[:, [1]] > 0)
    if (has_twin := is_gap.any(axis=1)).mean() < TWIN_SHARE:
        return
    errors = block.slopes(np.zeros((len(block), space.link.n_outputs))).gradient
    others = row[:, 1], row[np.arange(len(row)), 2 + is_gap.argmax(axis=1)]
    to_twin, to_next = (abs(errors[probes] - errors[other])[has_twin].sum() for other in others)
    if to_twin < to_next / 2:
        warn(
            f"About {has_twin.mean():.0%} of the rows have a near copy, with much the same error. "
            "They count as new evidence, so noise may pass for a fault, and a repair may do harm.",
            "Drop the copies, or name each set of them in clusters.",
            argument="x",
        )


def _neighbours(points: np.ndarray, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each probe's distances and rows, nearest first. In 50 columns a tree takes minutes."""
    from sklearn.neighbors import NearestNeighbors  # slow to import

    search = NearestNeighbors(n_neighbors=N_NEIGHBOURS, algorithm="brute").fit(points)
    row = search.kneighbors(points[probes], return_distance=False)
    # Its own distances come from inner products, in which an exact tie is not exactly 0.
    distance = np.linalg.norm(points[row] - points[probes][:, None], axis=2)
    return np.sort(distance), np.take_along_axis(row, distance.argsort(), axis=1)


def mean_over(rows: Rows, values: np.ndarray) -> Estimate:
    return mean_in_sets(values, np.ones((len(rows), 1), bool), rows.design)


def shifted(values: np.ndarray, outputs: list[int], change: np.ndarray) -> np.ndarray:
    result = values.copy()
    result[:, outputs] += change
    return result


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
