"""The proper scoring rules that a kind of prediction can be judged by."""

from enum import StrEnum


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
