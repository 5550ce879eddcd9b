"""Which of many classes get terms of their own, and what the others get."""

import numpy as np

from trustkit.recalibration.learning.objective import Objective
from trustkit.recalibration.learning.proposals import evidence

ALL_UP_TO = 10
MOST_CLASSES = 30
FEWEST_ROWS = 150
OFFSETS_PRICE = 2.0


def common_classes(counts: np.ndarray) -> list[int]:
    if len(counts) <= ALL_UP_TO:
        return list(range(len(counts)))
    commonest = np.argsort(-counts, kind="stable")[:MOST_CLASSES]
    return sorted(int(k) for k in commonest if counts[k] >= FEWEST_ROWS)


def class_offsets(objective: Objective, by_fold: np.ndarray, rare: list[int]) -> np.ndarray:
    """(fold, rare class): intercepts shrunk under one variance, as a shift of priors needs."""
    offsets = np.zeros((objective.n_folds, len(rare)))
    for fold, outputs in enumerate(by_fold):
        is_seen, moved = (objective.fold != fold)[:, None], outputs.copy()
        for step in range(3):
            moved[:, rare] = outputs[:, rare] + offsets[fold]
            slopes = objective.block.slopes(objective.cells.eta(moved))
            rows_gradient = slopes.gradient[:, rare] * is_seen
            gradient = rows_gradient.sum(axis=0)
            information = (slopes.weight[:, rare] * is_seen).sum(axis=0)
            if step == 0:
                gain, variance, _ = evidence(
                    gradient, information, objective.block.noise(rows_gradient)
                )
                if gain < OFFSETS_PRICE:
                    break
            slope = gradient - offsets[fold] / variance
            offsets[fold] += slope / (information + gradient.clip(0) / 2 + 1 / variance)
    return offsets
