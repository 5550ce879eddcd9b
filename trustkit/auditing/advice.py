"""Which repair is worth making: none, one that sees only the prediction, or a local one."""

import numpy as np

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.predictions.numeric import Numeric
from trustkit.recalibration.learning.learner import LearnedError

FEWEST_TO_MEASURE = 30  # rows; from fewer, even a gross fault's repair may not be learned
_LEAST_GAIN = 0.001  # of the loss; a repair that saves less is not worth keeping beside a model
_LARGE_GAIN = 0.1  # of the loss; worth a repair even if no rows are shown to be miscalibrated
_LEAST_LOCAL_SHARE = 0.1  # of the whole gain, or of the loss; for less, the simpler repair will do


def advise(
    audited: AuditedRows, *, has_findings: bool, is_widespread: bool, has_overall_fault: bool
) -> str:
    """For a model with a fault that is shown: "nothing", "global" or "local".

    `is_widespread` says that most rows are not trusted, and `has_overall_fault` that a fault is
    significant over all rows together.
    """
    learned, alpha, share = audited.learned, audited.settings.alpha, audited.global_share
    # A finding is evidence of a gain already, so a one-sided bound will do.
    level = max(1 - 2 * alpha, 0) if has_findings else 1 - alpha

    def is_shown(before: str, after: str) -> bool:
        return learned.gain(before, after, level).lower > 0

    def matters(stage: str) -> bool:
        return learned.gain("model", stage).estimate >= _LEAST_GAIN * _loss_unit(learned)

    adds_enough = max(1 - share, _local_saving(learned)) >= _LEAST_LOCAL_SHARE
    is_mostly_local = share < 0.5 or (has_findings and not is_widespread)
    gains_locally = is_shown("global", "local") or (is_mostly_local and is_shown("model", "local"))
    if gains_locally and adds_enough and matters("local"):
        return "local"
    if matters("global") and (is_shown("model", "global") or is_shown("model", "local")):
        return "global"
    # A fault of all rows together is evidence of a gain too, where that is hard to measure.
    is_too_few = len(audited.rows) < FEWEST_TO_MEASURE
    if has_overall_fault and not has_findings and (matters("global") or is_too_few):
        return "global"
    return "nothing"


def gains_much(learned: LearnedError) -> bool:
    """Whether a repair is shown to save a large share of the loss."""
    return learned.gain().lower >= _LARGE_GAIN * _loss_unit(learned)


def _loss_unit(learned: LearnedError) -> float:
    """The model's mean loss; but 1 for the log loss of numbers, which has no natural zero."""
    loss = learned.rows.design.mean(learned.loss["model"])
    is_density = isinstance(learned.rows.prediction, Numeric)
    return 1.0 if is_density and learned.space.link.loss_name == "log loss" else float(loss)


def _local_saving(learned: LearnedError) -> float:
    """The share of what a global repair leaves that a local one saves, however bad the model was.

    A log loss counts as its exponential, which grows with a prediction's width as other losses do.
    """
    saved = max(learned.gain("global", "local").estimate, 0)
    if learned.space.link.loss_name == "log loss":
        return -np.expm1(-saved)
    return saved and saved / learned.rows.design.mean(learned.loss["global"])
