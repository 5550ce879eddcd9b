"""What several predictions of the same outcomes have in common, so that they can be compared."""

from collections.abc import Sequence

import numpy as np

from trustkit.inputs.levels import are_same_levels, is_same_level
from trustkit.predictions.base import Prediction
from trustkit.predictions.scoring import ScoringRule, central_levels


def common_rules(predictions: Sequence[Prediction]) -> list[ScoringRule]:
    """The scoring rules that apply to all the predictions, the usual one first."""
    first = predictions[0]
    rules = [
        rule
        for rule in first.scoring_rules
        if all(rule in prediction.scoring_rules for prediction in predictions)
    ]
    kinds = {type(prediction) for prediction in predictions}
    unusable = set()
    if len(kinds) > 1:
        unusable.add(ScoringRule.OWN)
    if len({prediction.is_discrete for prediction in predictions}) > 1:
        unusable.add(ScoringRule.LOG_LOSS)  # a probability does not compare with a density

    # A loss of quantiles needs a model that says at which levels.
    levels = shared_levels(predictions)
    if levels is None:
        unusable.add(ScoringRule.PINBALL_LOSS)
    if levels is None or len(levels) != 2 or _stated_coverage(predictions) is None:
        unusable.add(ScoringRule.INTERVAL_SCORE)

    usable = [rule for rule in rules if rule not in unusable]
    if not usable:
        names = sorted(kind.__name__ for kind in kinds)
        raise ValueError(f"The models must share a loss, but {names} have none in common.")
    if levels is not None:
        _require_same_quantiles(predictions, levels)
    return usable


def common_loss(
    rule: ScoringRule, prediction: Prediction, y: np.ndarray, predictions: Sequence[Prediction]
) -> np.ndarray:
    """Each row's loss for one of the `predictions`, at the levels that all of them have."""
    match rule:
        case ScoringRule.LOG_LOSS:
            return prediction.log_loss(y)
        case ScoringRule.BRIER_SCORE:
            return prediction.brier_score(y)
        case ScoringRule.CRPS:
            return prediction.crps(y)
        case ScoringRule.PINBALL_LOSS:
            return _shared_pinball_loss(prediction, y, shared_levels(predictions))
        case ScoringRule.INTERVAL_SCORE:
            return prediction.interval_score(y, _stated_coverage(predictions))
        case ScoringRule.OWN:
            return prediction.loss(y)


def common_interval(predictions: Sequence[Prediction], level: float) -> np.ndarray | None:
    """The levels of two quantiles that all the predictions have, or None.

    They are the outermost of the `shared_levels`, or else the ends of the central interval at
    `level`, or of a narrower one if an ensemble has too few members.
    """
    levels = shared_levels(predictions)
    if levels is not None:
        return levels[[0, -1]] if len(levels) > 1 else None
    if all(ScoringRule.INTERVAL_SCORE in prediction.scoring_rules for prediction in predictions):
        return central_levels(min(prediction.central_level(level) for prediction in predictions))
    return None


def shared_levels(predictions: Sequence[Prediction]) -> np.ndarray | None:
    """The levels common to all that hold only a few quantiles; None if there are no such models."""
    stated = _stated_levels(predictions)
    if not stated:
        return None
    shared, *others = stated
    for levels in others:
        shared = shared[is_same_level(shared[:, None], levels).any(axis=1)]
    return shared


def _shared_pinball_loss(
    prediction: Prediction, y: np.ndarray, levels: np.ndarray | None
) -> np.ndarray:
    """A model with just these levels is scored by its own, which differ for an open interval."""
    stated = prediction.stated_levels
    if stated is not None and are_same_levels(stated, levels):
        return prediction.pinball_loss(y)
    return prediction.pinball_loss(y, levels)


def _stated_levels(predictions: Sequence[Prediction]) -> list[np.ndarray]:
    stated = [prediction.stated_levels for prediction in predictions]
    return [levels.round(9) for levels in stated if levels is not None]


def _stated_coverage(predictions: Sequence[Prediction]) -> float | None:
    """The level of the first interval among them."""
    stated = [prediction.stated_coverage for prediction in predictions]
    return next((level for level in stated if level is not None), None)


def _require_same_quantiles(predictions: Sequence[Prediction], levels: np.ndarray) -> None:
    """Refuse quantiles with no level in common, and intervals that are open in different rows."""
    if not len(levels):
        listed = " and ".join(str(own.tolist()) for own in _stated_levels(predictions))
        raise ValueError(
            "Quantiles and intervals must share a level to be compared, but their quantiles lie at "
            f"{listed}."
        )
    stating = [prediction for prediction in predictions if prediction.stated_levels is not None]
    is_open = np.isinf([prediction.interval_between(levels) for prediction in stating])
    are_all_alike = len(stating) == len(predictions) and (is_open == is_open[0]).all()
    if is_open.any() and not are_all_alike:
        row = is_open.any(axis=(0, 2)).argmax()  # the axes are model, row and level
        raise ValueError(
            "An interval with an infinite end compares only with one that has the same end "
            f"infinite, but the models differ (see row {row})."
        )
