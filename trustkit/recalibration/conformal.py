"""Intervals and sets of classes, cut where the scores of rows that a repair did not see say so."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from trustkit.predictions import Prediction, Probabilities
from trustkit.predictions.quantitative import Quantitative
from trustkit.support.checks import warn
from trustkit.support.computing import spread_rows, stream

MAX_SCORES = 20_000  # they fix a coverage of 90% to within 0.2 points


@dataclass(frozen=True)
class ConformalScores:
    """Sorted scores with their weights. There are none for several outputs."""

    scores: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, repaired: Prediction, y: np.ndarray, weights: np.ndarray, seed: int
    ) -> "ConformalScores":
        """A class scores minus its probability, and a number its standardised error."""
        rows = spread_rows(len(y), MAX_SCORES)
        repaired, y, weights = repaired[rows], y[rows], weights[rows]
        if isinstance(repaired, Probabilities):
            scores = -repaired.table[np.arange(len(y)), y.astype(int)]
        elif isinstance(repaired, Quantitative) and y.size == len(y):
            scores = repaired.standardize(y, stream(seed, 13))
        else:
            return cls(np.empty(0), np.empty(0))
        order = np.argsort(scores)
        return cls(scores[order], weights[order])

    def interval(self, repaired: Prediction, level: float) -> tuple[np.ndarray, np.ndarray]:
        """The two ends. Each tail gets half of the misses, so skewed errors move the interval."""
        if isinstance(repaired, Probabilities):
            raise TypeError("Classes have no interval. Use .sets(x, prediction).")
        if not (isinstance(repaired, Quantitative) and len(self.scores)):
            raise TypeError("An interval needs a prediction of one number, but this has several.")
        share = (1 + level) / 2
        lower = -_bound(-self.scores[::-1], self.weights[::-1], share)
        ends = np.array([lower, _bound(self.scores, self.weights, share)])
        self._warn_if_open(ends, level)
        outcomes = repaired.outcomes_at(np.where(np.isinf(ends), 0, ends))
        return tuple(np.where(np.isinf(ends), ends, outcomes).T)

    def sets(self, repaired: Prediction, level: float) -> np.ndarray:
        """(row, class): the classes that are at least as likely as true ones mostly are."""
        if not isinstance(repaired, Probabilities):
            raise TypeError("Only classes have sets. Use .interval(x, prediction).")
        bound = _bound(self.scores, self.weights, level)
        self._warn_if_open(bound, level)
        return -repaired.table <= bound

    def _warn_if_open(self, bounds: Any, level: float) -> None:
        if np.isinf(bounds).any():
            warn(
                f"{len(self.scores)} rows cannot rule out any outcome at level {level}, so the "
                "result is unbounded. Lower the level, or use more rows."
            )

    def to_variables(self) -> dict[str, Any]:
        return {f"conformal_{name}": ("conformal_row", a) for name, a in vars(self).items()}

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "ConformalScores":
        return cls(dataset["conformal_scores"].values, dataset["conformal_weights"].values)


def _bound(scores: np.ndarray, weights: np.ndarray, share: float) -> float:
    """The score of rank ⌈share (n + 1)⌉. The new row counts as one of typical weight."""
    total = weights.sum() + weights @ weights / weights.sum()
    rank = np.searchsorted(weights.cumsum(), share * total * (1 - 1e-12))
    return np.append(scores, np.inf)[rank]
