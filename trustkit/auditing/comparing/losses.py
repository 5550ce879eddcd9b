"""One proper loss that every model can be scored by, row by row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from trustkit.inputs.levels import is_same_level
from trustkit.predictions import Ensemble, Interval, Prediction, Probabilities
from trustkit.predictions.numeric import Numeric, central_levels, pinball
from trustkit.predictions.quantiles import FewQuantiles
from trustkit.rows.checked import Rows
from trustkit.support.checks import require, require_choice

_LEAST_CHANCE = 1e-12  # stands in for 0, for a class that did not come


@dataclass(frozen=True)
class Losses:
    name: str
    values: np.ndarray  # (row, model)
    infinite_loss: str = ""
    infinite_loss_model: str = ""
    of_classes: np.ndarray | None = None  # (row, class, model): the loss had each class come
    chances: np.ndarray | None = None  # (row, class), by the mean of the models


def score_models(models: dict[str, Rows], loss: str | None) -> Losses:
    """By the `loss` that is named, or else by the first that is finite for every model."""
    predictions = [rows.prediction for rows in models.values()]
    usable = _usable_losses(predictions)
    if loss is not None:
        require_choice(loss, "For these models, loss", usable)
    tried, remark = usable if loss is None else [loss], ("", "")
    for key in tried:
        name, score = _LOSSES[key]
        name = name or predictions[0].loss_name
        table = {model: score(r.prediction, r.y, predictions) for model, r in models.items()}
        infinite = [model for model, values in table.items() if not np.isfinite(values).all()]
        if not infinite:
            break
        remark = name, infinite[0]
    for model, values in table.items():
        remedy = "Mend those rows, or choose another loss."
        require(np.isfinite(values), f"The {name} of {model!r}", "be finite", values, remedy)
    return Losses(
        name, np.column_stack([*table.values()]), *remark, *_class_tables(key, predictions)
    )


def shared_levels(predictions: list[Prediction]) -> np.ndarray | None:
    """The levels that all `Quantiles` and `Interval`s have; None if there are no such models."""
    stated = [p.levels.round(9) for p in predictions if isinstance(p, FewQuantiles)]
    if not stated:
        return None
    shared = stated[0]
    for levels in stated[1:]:
        shared = shared[is_same_level(shared[:, None], levels).any(axis=1)]
    return shared


def _usable_losses(predictions: list[Prediction]) -> list[str]:
    """The usual one comes first."""
    first, kinds = predictions[0], {type(p) for p in predictions}
    if isinstance(first, Probabilities):
        return ["log_loss", "brier_score"]
    if not all(isinstance(p, Numeric | FewQuantiles) for p in predictions):
        if len(kinds) > 1:
            names = sorted(kind.__name__ for kind in kinds)
            raise ValueError(f"The models must share a loss, but {names} have none in common.")
        return ["own"]
    if (levels := shared_levels(predictions)) is not None:
        _require_same_quantiles(predictions, levels)
        is_interval = any(isinstance(p, Interval) for p in predictions) and len(levels) == 2
        return ["interval_score"] * is_interval + ["pinball_loss"]
    if getattr(first, "outputs", []):
        return ["log_loss"]
    # An ensemble has no likelihood, and a probability does not compare with a density.
    is_mixed = len({getattr(p, "is_discrete", False) for p in predictions}) > 1
    return ["crps"] if is_mixed or Ensemble in kinds else ["log_loss", "crps"]


def _require_same_quantiles(predictions: list[Prediction], levels: np.ndarray) -> None:
    stated = [p for p in predictions if isinstance(p, FewQuantiles)]
    if not len(levels):
        raise ValueError(
            "Quantiles and intervals must share a level to be compared, but their quantiles lie at "
            f"{' and '.join(str(p.levels.round(9).tolist()) for p in stated)}."
        )
    is_open = np.array([np.isinf(p.quantiles(levels)) for p in stated])
    if is_open.any() and not (len(stated) == len(predictions) and (is_open == is_open[0]).all()):
        raise ValueError(
            "An interval with an infinite end compares only with one that has the same end "
            f"infinite, but the models differ (see row {is_open.any(axis=(0, 2)).argmax()})."
        )


def _pinball_loss(prediction: Any, y: np.ndarray, everyone: list[Prediction]) -> np.ndarray:
    levels = shared_levels(everyone)
    assert levels is not None
    if isinstance(prediction, FewQuantiles):
        return prediction.pinball_losses(y)[:, prediction.columns_of(levels)].mean(axis=1)
    return pinball(prediction.quantiles(levels), levels, y).mean(axis=1)


def _interval_score(prediction: Any, y: np.ndarray, everyone: list[Prediction]) -> np.ndarray:
    level = next(p.level for p in everyone if isinstance(p, Interval))
    if not isinstance(prediction, Interval):
        prediction = Interval(*prediction.quantiles(central_levels(level)).T, level=level)
    return prediction.loss(y)


def _brier_scores(table: np.ndarray) -> np.ndarray:
    """(row, class). As in `brier_score`, two classes count as one."""
    return ((table**2).sum(axis=1, keepdims=True) - 2 * table + 1) / (1 + (table.shape[1] == 2))


def _class_tables(key: str, predictions: list[Any]) -> tuple[np.ndarray, ...]:
    if not isinstance(predictions[0], Probabilities):
        return ()
    tables = [p.table_for(predictions[0].classes) for p in predictions]
    losses = [
        _brier_scores(table) if key == "brier_score" else -np.log(table.clip(_LEAST_CHANCE))
        for table in tables
    ]
    return np.stack(losses, axis=2), np.mean(tables, axis=0)


_LOSSES: dict[str, tuple[str, Callable[[Any, np.ndarray, list[Prediction]], np.ndarray]]] = {
    "log_loss": ("log loss", lambda p, y, _: p.loss(y)),
    "brier_score": (
        "Brier score",
        lambda p, y, _: _brier_scores(p.table)[np.arange(len(y)), y.astype(int)],
    ),
    "crps": ("CRPS", lambda p, y, _: p.crps(y)),
    "pinball_loss": ("pinball loss", _pinball_loss),
    "interval_score": ("interval score", _interval_score),
    "own": ("", lambda p, y, _: p.loss(y)),  # a kind that the user wrote, by its `loss_name`
}
