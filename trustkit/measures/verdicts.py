"""Trusted, miscalibrated or inconclusive."""

import numpy as np

from trustkit.measures.effects import Effects
from trustkit.measures.tolerance import Tolerance
from trustkit.predictions import Aspect

VERDICTS = np.array(["trusted", "inconclusive", "miscalibrated"])


def within_tolerance(
    effects: Effects, checks: tuple[Aspect, ...], tolerance: Tolerance
) -> tuple[np.ndarray, np.ndarray]:
    """For each group and check: is the estimate tolerable, and are both of its bounds?"""
    low, high = np.empty((2, *effects.effect.shape))
    for j, check in enumerate(checks):
        low[:, j], high[:, j] = tolerance.limits(check.family, effects.chance[:, j])
    return (
        (low <= effects.effect) & (effects.effect <= high),
        (low <= effects.lower) & (effects.upper <= high),
    )


def decide(is_trusted: np.ndarray, is_rejected: np.ndarray) -> np.ndarray:
    """Trust comes first: with enough rows, a fault too small to matter is still significant."""
    return VERDICTS[np.where(is_trusted, 0, np.where(is_rejected, 2, 1))]
