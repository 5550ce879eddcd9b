"""The proper scoring rules that a kind of prediction can be judged by."""

from enum import StrEnum

import numpy as np


class ScoringRule(StrEnum):
    """The values are those that `tk.compare` takes as `loss`."""

    LOG_LOSS = "log_loss"
    BRIER_SCORE = "brier_score"
    CRPS = "crps"
    PINBALL_LOSS = "pinball_loss"
    INTERVAL_SCORE = "interval_score"
    OWN = "own"  # whatever the method `loss` of a user's own kind computes

    @property
    def label(self) -> str:
        """Its name in a sentence."""
        return _LABELS[self]


_LABELS = {
    ScoringRule.LOG_LOSS: "log loss",
    ScoringRule.BRIER_SCORE: "Brier score",
    ScoringRule.CRPS: "CRPS",
    ScoringRule.PINBALL_LOSS: "pinball loss",
    ScoringRule.INTERVAL_SCORE: "interval score",
    ScoringRule.OWN: "squared residual",
}


def pinball(quantiles: np.ndarray, levels: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The pinball loss (q - y) ([y < q] - τ) of each quantile q at level τ: shape (row, level)."""
    errors = quantiles - y[:, None]
    return errors * ((errors > 0) - levels)


def central_levels(level: float) -> np.ndarray:
    """The levels of the two quantiles that bound the central interval of probability `level`."""
    return np.array([1 - level, 1 + level]) / 2


def member_levels(n_members: int) -> np.ndarray:
    """The levels of the quantiles that make the ensemble of least CRPS: (i + ½) / members."""
    return (np.arange(n_members) + 0.5) / n_members
