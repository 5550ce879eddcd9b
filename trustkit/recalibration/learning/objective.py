"""What the learner minimises: the loss of weighted, perhaps clustered rows, dealt into folds."""

from typing import NamedTuple

import numpy as np

from trustkit.measures.inference import mean_in_sets
from trustkit.predictions.link import Slopes
from trustkit.recalibration.blocks import Block, overdispersion
from trustkit.recalibration.learning.cells import Cells
from trustkit.recalibration.space import TermSpace
from trustkit.rows.checked import Rows
from trustkit.support.computing import stream

N_FOLDS = 5


class Pull(NamedTuple):
    """Each row's gradient and information for one output, in units of evidence (nats)."""

    gradient: np.ndarray
    weight: np.ndarray

    def centred(self) -> "Pull":
        """What an intercept would leave."""
        mean = self.gradient.sum() / max(self.weight.sum(), 1e-300)
        return Pull(self.gradient - self.weight * mean, self.weight)


class Objective:
    def __init__(self, space: TermSpace, rows: Rows, seed: int) -> None:
        self.block = Block.of(space, rows)
        self.cells, self.clusters, self.weights = Cells(self.block), rows.clusters, rows.weights
        self.seed = seed
        self.fold = _deal_folds(rows, seed)
        self.n_folds = max(2, int(self.fold.max()) + 1)
        self._loss = space.link.loss(rows.prediction, rows.y)
        self._latest: tuple[np.ndarray, Slopes] | None = None  # one step ends where the next starts

    def __len__(self) -> int:
        return len(self.fold)

    def loss(self, outputs: np.ndarray) -> np.ndarray:
        return self._loss(self.cells.eta(outputs))

    def mean_loss(self, outputs: np.ndarray) -> float:
        return float(np.average(self.loss(outputs), weights=self.weights))

    def lead(self, saved: np.ndarray) -> float:
        """The mean of each row's `saved` loss, in standard errors."""
        mean = mean_in_sets(saved, np.ones((len(self), 1), bool), self.weights, self.clusters)
        return mean.value.item() / max(mean.standard_error.item(), 1e-300)

    def score(self, outputs: np.ndarray, change: np.ndarray, chosen: list[int]) -> float:
        """The z of a score test for adding some of `change`, (row, chosen output).

        Its variance is at least the model's own, since a few rows may hold none of the rare
        outcomes on which a change would lose.
        """
        gradient, weight = np.transpose(self.pulls(outputs, chosen), (1, 2, 0))
        slope = (gradient * change).sum(axis=1, keepdims=True)
        variance = max(self.block.noise(slope - slope.mean()).item(), (weight * change**2).sum())
        return slope.sum() / np.sqrt(variance + 1e-300)

    def pulls(self, outputs: np.ndarray, chosen: list[int]) -> list[Pull]:
        if self._latest is None or not np.array_equal(outputs, self._latest[0]):
            self._latest = outputs.copy(), self.block.slopes(self.cells.eta(outputs))
        slopes, pulls = self._latest[1], []
        for output in chosen:
            if output < slopes.gradient.shape[1]:
                pull = slopes.gradient[:, output].copy(), slopes.weight[:, output].copy()
            else:
                pull = _along(slopes, self.cells.sharpening)
            pulls.append(Pull(*pull))
        return pulls

    def out_of_fold(self, by_fold: np.ndarray) -> np.ndarray:
        """Of each fold's model's values for all rows, those for the rows that it did not see."""
        return by_fold[self.fold, np.arange(len(self))]


def _along(slopes: Slopes, direction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and the information of a move of all classes at once."""
    shared = slopes.shares * direction
    own = np.einsum("ij,ij,ij->i", slopes.weight, direction, direction)
    weight = own + np.einsum("ij,ij->i", shared, shared) - shared.sum(axis=1) ** 2
    return np.einsum("ij,ij->i", slopes.gradient, direction), weight.clip(0)


def shifted(values: np.ndarray, outputs: list[int], change: np.ndarray) -> np.ndarray:
    result = values.copy()
    result[:, outputs] += change
    return result


def dispersion(pull: Pull) -> float:
    return float(overdispersion(pull.gradient @ pull.gradient, pull.weight.sum()))


def _deal_folds(rows: Rows, seed: int) -> np.ndarray:
    """Each row's fold. Clusters stay whole, and are dealt from the largest down."""
    units = np.arange(len(rows)) if rows.clusters is None else rows.clusters
    sizes = np.bincount(units)
    if len(sizes) == 1 and len(rows) > 1:
        raise ValueError(
            "clusters must hold at least 2 clusters, but holds 1. With a single one, a fault "
            "cannot be told from what its rows happen to share."
        )
    shuffled = stream(seed, 12).permutation(len(sizes))
    fold = np.empty(len(sizes), dtype=int)
    fold[shuffled[np.argsort(-sizes[shuffled], kind="stable")]] = np.arange(len(sizes)) % N_FOLDS
    return fold[units]
