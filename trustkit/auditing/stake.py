"""What a repair would gain, and whether it is worth making."""

from typing import Any

import numpy as np

from trustkit.recalibration.learning.learner import LearnedError

STAGES = ("model", "global", "local")
_LEAST_LOCAL_SHARE = 0.1  # of the whole gain; for less, the simpler repair will do


def stake_variables(learned: LearnedError, alpha: float) -> dict[str, Any]:
    """The out-of-fold loss at each stage, and the gain over the stage before and over the model."""
    rows, name = learned.rows, {"long_name": learned.space.link.loss_name}
    losses = [np.average(learned.loss[stage], weights=rows.weights) for stage in STAGES]
    steps = zip(("model", *STAGES), STAGES, strict=False)
    gain, lower, upper = np.transpose([learned.gain(*step, 1 - alpha) for step in steps])
    total = learned.gain("model", "local", 1 - alpha)
    with np.errstate(over="ignore"):
        full = np.average(rows.prediction.loss(rows.y), weights=rows.weights)
    return {
        "stage": ("stage", np.array(STAGES)),
        "loss": ("stage", losses, name),
        "full_loss": full,
        "gain": ("stage", gain),
        "gain_lower": ("stage", lower),
        "gain_upper": ("stage", upper),
        "total_gain_lower": total.lower,
        "total_gain_upper": total.upper,
    }


def global_share(learned: LearnedError) -> float:
    """How much of the whole gain a repair that cannot see x makes."""
    gains = [max(learned.gain(*step).estimate, 0) for step in (STAGES[:2], STAGES[1:])]
    return gains[0] / sum(gains) if any(gains) else 0.0


def advise(learned: LearnedError, alpha: float, *, has_fault: bool, has_global_fault: bool) -> str:
    """The simplest repair that makes nearly all of the gain: "nothing", "global" or "local"."""
    if not has_fault:
        return "nothing"
    level = 1 - 2 * alpha if alpha < 0.5 else 0  # one-sided
    gains_locally, gains_at_all = (learned.gain(s, "local", level).lower > 0 for s in STAGES[1::-1])
    share = global_share(learned)
    if (gains_locally and share <= 1 - _LEAST_LOCAL_SHARE) or (gains_at_all and 0 < share < 0.5):
        return "local"
    return "global" if gains_at_all or has_global_fault else "nothing"
