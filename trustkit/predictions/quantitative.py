"""What all predictions of a number share: quantiles, and the losses and intervals made of them."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import special

from trustkit.predictions.base import Prediction
from trustkit.predictions.scoring import central_levels, pinball


class Knots(NamedTuple):
    """Some quantiles of each row, between which the outcome is linear in its normal score."""

    values: np.ndarray  # (row, knot)
    scores: np.ndarray  # (knot,)

    def std(self) -> np.ndarray:
        """Each row's standard deviation, were its outermost quantiles those of a normal."""
        return (self.values[:, -1] - self.values[:, 0]) / (np.ptp(self.scores) or 1)

    def score_of(self, y: np.ndarray) -> np.ndarray:
        """Each outcome's normal score: interpolated between the knots, with normal tails beyond."""
        gaps = np.diff(self.values)
        above = y[:, None] - self.values[:, :-1]
        is_past_tie = (above > 0).astype(float)  # for the gaps of width zero
        share_passed = np.divide(above, gaps, out=is_past_tie, where=gaps > 0).clip(0, 1)
        inside = self.scores[0] + share_passed @ np.diff(self.scores)
        beyond = y - y.clip(self.values[:, 0], self.values[:, -1])
        return inside + beyond / self._tail_scale()

    def outcomes_at(self, scores: np.ndarray) -> np.ndarray:
        """The inverse of `score_of`, shape (row, score)."""
        place = np.interp(scores, self.scores, np.arange(len(self.scores)))
        low = self.values[:, np.floor(place).astype(int)]
        high = self.values[:, np.ceil(place).astype(int)]
        inside = low + (high - low) * (place % 1)
        beyond = scores - scores.clip(self.scores[0], self.scores[-1])
        return inside + np.outer(self._tail_scale(), beyond)

    def _tail_scale(self) -> np.ndarray:
        std = self.std()
        return np.where(std > 0, std, 1)


class Quantitative(Prediction):
    """A prediction of a number, by a whole distribution or by a few of its quantiles."""

    @abstractmethod
    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Shape (row, level), for `levels` of shape (level,), or (row, 1) for each its own."""

    @abstractmethod
    def knots(self) -> Knots:
        """The scale of its conformal intervals."""

    def standardize(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A score that grows with the outcome, and is about standard normal under calibration."""
        return self.knots().score_of(y)

    def outcomes_at(self, scores: np.ndarray) -> np.ndarray:
        return self.knots().outcomes_at(scores)

    def conformal_scores(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
        return None if self.outputs else self.standardize(y, rng)

    def pinball_loss(self, y: np.ndarray, levels: np.ndarray | None = None) -> np.ndarray:
        self._require_one_output("pinball_loss")
        if levels is None:
            raise ValueError(f"levels must be given for a {type(self).__name__}, such as [0.5].")
        return pinball(self.quantiles(levels), levels, y).mean(axis=1)

    def interval_score(self, y: np.ndarray, level: float | None = None) -> np.ndarray:
        """It equals 2 / (1 - level) times the summed pinball losses of the two ends."""
        self._require_one_output("interval_score")
        if level is None:
            raise ValueError(f"level must be given for {type(self).__name__}, such as 0.9.")
        ends = central_levels(level)
        return 2 / (1 - level) * pinball(self.quantiles(ends), ends, y).sum(axis=1)

    def covered_between(
        self, y: np.ndarray, ends: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        lowest, highest = ends
        pit = special.ndtr(self.normal_scores(y, rng))
        return (lowest <= pit) & (pit <= highest)

    def interval_between(self, ends: np.ndarray) -> np.ndarray:
        return self.quantiles(ends)

    def _require_one_output(self, needed_by: str) -> None:
        if self.outputs:
            raise self._not_one_number(needed_by)
