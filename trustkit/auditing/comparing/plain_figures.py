"""Beside each model's loss: its accuracy and confidence, or one interval's coverage and width."""

from typing import Any

import numpy as np
from scipy import special

from trustkit.auditing.comparing.losses import shared_levels
from trustkit.measures.central_sets import covered_between
from trustkit.predictions import Ensemble, Prediction, Probabilities
from trustkit.predictions.numeric import Numeric, central_levels
from trustkit.rows.checked import Rows

_LEVEL = 0.9  # of the central interval, unless a model has only others


def plain_figures(models: list[Rows], seed: int) -> dict[str, Any]:
    """Variables over `model`, and the interval's `level`, which is NaN if there is none."""
    ends = _interval_ends([rows.prediction for rows in models])
    by_model = [_row_figures(rows, ends, seed) for rows in models]
    design = models[0].design
    variables: dict[str, Any] = {
        name: ("model", [design.mean(figures[name]) for figures in by_model])
        for name in by_model[0]
    }
    variables["level"] = np.nan if ends is None else np.ptp(ends).round(9)
    return variables


def _interval_ends(predictions: list[Prediction]) -> np.ndarray | None:
    """The levels of two quantiles that every model has."""
    if (levels := shared_levels(predictions)) is not None:
        return levels[[0, -1]] if len(levels) > 1 else None
    numbers = [p for p in predictions if isinstance(p, Numeric) and not p.outputs]
    if len(numbers) == len(predictions):
        return central_levels(min(p.central_level(_LEVEL) for p in numbers))
    return None


def _row_figures(rows: Rows, ends: np.ndarray | None, seed: int) -> dict[str, np.ndarray]:
    prediction: Any = rows.prediction
    if isinstance(prediction, Probabilities):
        table = prediction.table
        return {"accuracy": table.argmax(axis=1) == rows.y, "confidence": table.max(axis=1)}
    if ends is None:
        return {}
    if isinstance(prediction, Ensemble):  # between members, by the ranks that an outcome can take
        lower, upper = prediction.outcomes_at(special.ndtri(ends)).T
    else:
        lower, upper = prediction.quantiles(ends).T
    return {"coverage": covered_between(rows, ends, seed), "width": upper - lower}
