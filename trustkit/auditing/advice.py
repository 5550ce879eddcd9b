"""Which repair is worth making: none, one that sees only the prediction, or a local one."""

import numpy as np

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.predictions.scoring import ScoringRule
from trustkit.recalibration.learning.learner import LearnedError

FEWEST_TO_MEASURE = 30  # rows; from fewer, even a severe fault's repair may not be learned
_LEAST_GAIN = 0.001  # of the loss; a repair that saves less is not worth keeping beside a model
_LARGE_GAIN = 0.1  # of the loss; worth a repair even if no rows are shown to be miscalibrated
_LEAST_LOCAL_SHARE = 0.1  # of the whole gain, or of the loss; for less, the simpler repair will do


def advise(
    audited: AuditedRows, *, has_findings: bool, is_widespread: bool, has_overall_fault: bool
) -> str:
    """For a model with a significant fault: "nothing", "global" or "local".

    `is_widespread` says that most rows are not trusted, and `has_overall_fault` that a fault is
    significant over all rows together.
    """
    learned, alpha = audited.learned, audited.settings.alpha
    # A finding is evidence of a gain already, so a one-sided bound will do.
    level = max(1 - 2 * alpha, 0) if has_findings else 1 - alpha

    def is_significant(before: str, after: str) -> bool:
        return learned.gain(before, after, level).lower > 0

    def matters(stage: str) -> bool:
        return learned.gain("model", stage).estimate >= _LEAST_GAIN * _loss_unit(learned)

    beats_model = is_significant("model", "local")
    is_mostly_local = audited.global_share < 0.5 or (has_findings and not is_widespread)
    gains_locally = is_significant("global", "local") or (is_mostly_local and beats_model)
    local_share = max(1 - audited.global_share, _local_saving(learned))
    if gains_locally and local_share >= _LEAST_LOCAL_SHARE and matters("local"):
        return "local"
    if matters("global") and (is_significant("model", "global") or beats_model):
        return "global"
    # A fault of all rows together is evidence of a gain too, where that is hard to measure.
    is_too_few = len(audited.rows) < FEWEST_TO_MEASURE
    if has_overall_fault and not has_findings and (matters("global") or is_too_few):
        return "global"
    return "nothing"


def gains_much(learned: LearnedError) -> bool:
    """Whether the lower bound on a repair's gain is a large share of the loss."""
    return learned.gain().lower >= _LARGE_GAIN * _loss_unit(learned)


def _loss_unit(learned: LearnedError) -> float:
    """The model's mean loss; but 1 for the log loss of numbers, which has no natural zero."""
    if _is_log_loss(learned) and not learned.rows.prediction.has_classes:
        return 1.0
    return float(learned.rows.design.mean(learned.loss["model"]))


def _local_saving(learned: LearnedError) -> float:
    """The share of the loss after a global repair that a local one saves.

    A log loss counts as its exponential, which grows with a prediction's width as other losses
    do. A gain g then saves the share 1 - exp(-g).
    """
    gain = learned.gain("global", "local").estimate
    if gain <= 0:
        return 0.0
    if _is_log_loss(learned):
        return -np.expm1(-gain)
    return gain / learned.rows.design.mean(learned.loss["global"])


def _is_log_loss(learned: LearnedError) -> bool:
    return learned.space.link.scoring_rule is ScoringRule.LOG_LOSS
