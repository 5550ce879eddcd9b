"""The learner's first stage: a correction that reads the prediction, and nothing of x."""

import numpy as np

from trustkit.recalibration.learning.correction import Tables
from trustkit.recalibration.learning.objective import FEW_NEWTON_STEPS, Objective
from trustkit.recalibration.learning.smooth import SmoothSearch
from trustkit.recalibration.learning.terms import MAX_VARIANCE, screen
from trustkit.rows.table import Rows

FEW_CLASSES = 10  # of so few, every class gets terms of its own
MAX_COMMON_CLASSES = 30  # each costs a search, and a tree in every round of boosting
MIN_CLASS_ROWS = 150  # a class with fewer can show little but its offset
OUTLYING_Z = 4.0  # one of 100 calibrated classes passes it in under 1% of fits
OFFSETS_PENALTY = 2.0  # the log Bayes factor that the rare classes' offsets must reach together


def learn_global_map(search: SmoothSearch) -> tuple[np.ndarray, Tables]:
    """Give each output a line in its own score, and curves in the prediction's scores.

    For two classes the line is Platt scaling. Of more, the temperature is fitted first, then each
    common class along its own score, and last an offset for each rare class.

    Returns the folds' fits, (fold, row, output), and their mean as a function of new rows.
    """
    space = search.objective.space
    outputs = search.outputs
    if space.temperature_output is None:
        search.add_global_terms(dict.fromkeys(outputs, space.score_columns))
        return search.cross_fit(outputs)

    own_score = {output: [space.score_columns[output]] for output in outputs}
    search.add_global_terms({space.temperature_output: own_score[space.temperature_output]})
    search.add_global_terms(own_score)
    fold_fits, tables = search.cross_fit(outputs)

    rare = [k for k in range(space.link.n_outputs) if k not in outputs]
    if rare:
        offsets = np.zeros((len(fold_fits), len(rare)))
        for fold, fit in enumerate(fold_fits):
            offsets[fold] = _class_offsets(search.objective, fit, rare, fold)
        fold_fits[:, :, rare] += offsets[:, None]
        tables.lines[rare, 0] = offsets.mean(axis=0)  # a line's first feature is the constant
        search.fit[:, rare] = offsets.mean(axis=0)
    return fold_fits, tables


def common_classes(rows: Rows) -> list[int]:
    """The classes that get terms of their own. The others are called rare."""
    counts = rows.prediction.observed(rows.y).sum(axis=0)
    if len(counts) <= FEW_CLASSES:
        return list(range(len(counts)))
    commonest = np.argsort(-counts, kind="stable")[:MAX_COMMON_CLASSES]
    return sorted(int(k) for k in commonest if counts[k] >= MIN_CLASS_ROWS)


def _class_offsets(objective: Objective, fit: np.ndarray, rare: list[int], fold: int) -> np.ndarray:
    """An intercept for each rare class, fitted without one fold: the mode under a normal prior.

    They repair a change in the classes' base rates.
    """
    is_training = (objective.fold != fold)[:, None]

    def derivatives(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        moved = fit.copy()
        moved[:, rare] += offsets
        gradient, information, _ = objective.slopes(objective.eta(moved))
        return gradient[:, rare] * is_training, information[:, rare] * is_training

    offsets = np.zeros(len(rare))
    prior_variance = _offset_variances(objective, *derivatives(offsets))
    if prior_variance is None:
        return offsets
    for _ in range(FEW_NEWTON_STEPS):
        gradient, information = (rows.sum(axis=0) for rows in derivatives(offsets))
        # A rare class's information grows with its offset, so a plain step up would overshoot.
        damping = gradient.clip(0) / 2
        slope = gradient - offsets / prior_variance
        offsets += slope / (information + damping + 1 / prior_variance)
    return offsets


def _offset_variances(
    objective: Objective, row_gradients: np.ndarray, row_information: np.ndarray
) -> np.ndarray | None:
    """Each offset's prior variance by empirical Bayes, or None if no offset is needed.

    The classes share one variance. A class whose score test passes `OUTLYING_Z` gets a flat prior,
    so that the calibrated ones do not shrink it. Both arrays have shape (row, rare class).
    """
    gradient = row_gradients.sum(axis=0)
    information = row_information.sum(axis=0)
    gradient_variance = np.maximum(objective.noise(row_gradients), information)
    inverse_dispersion = information / (gradient_variance + 1e-300)
    shared = screen(inverse_dispersion * gradient, inverse_dispersion * information)
    is_outlying = gradient**2 > OUTLYING_Z**2 * gradient_variance
    if shared.log_bayes_factor < OFFSETS_PENALTY and not is_outlying.any():
        return None
    return np.where(is_outlying, MAX_VARIANCE, shared.variance)
