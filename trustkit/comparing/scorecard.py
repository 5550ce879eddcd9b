"""Each model's plain figures beside its loss: the before-and-after table."""

from typing import Any

import numpy as np
from scipy import special

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.division import confirm, divide
from trustkit.auditing.outlines import sharp_outlines
from trustkit.comparing.losses import shared_levels
from trustkit.measures.verdicts import Settings
from trustkit.predictions import Ensemble, Prediction, Probabilities
from trustkit.predictions.numeric import Numeric, central_levels
from trustkit.recalibration.learning.learner import learn_error
from trustkit.rows.checked import Rows
from trustkit.support.checks import InputError

_LEVEL = 0.9  # of the central interval, unless a model states another


def plain_figures(models: list[Rows]) -> dict[str, Any]:
    """Accuracy and confidence of classes, or coverage and width of one central interval."""
    ends = _interval_ends([rows.prediction for rows in models])
    figures = [_row_figures(rows, ends) for rows in models]
    variables: dict[str, Any] = {
        name: ("model", [np.average(each[name], weights=models[0].weights) for each in figures])
        for name in figures[0]
    }
    return variables | {"level": np.nan if ends is None else np.ptp(ends).round(9)}


def trusted_share(name: str, rows: Rows, settings: Settings) -> float:
    """As in an audit, whose overall test can only turn miscalibrated into inconclusive."""
    try:
        audited = AuditedRows(rows, learn_error(rows, settings.seed), settings)
        division = divide(audited, sharp_outlines(audited))
    except InputError as error:
        problem = f"{name!r} cannot be audited: {error.problem}"
        raise InputError(problem, f"{error.remedy} Or pass audit=False.") from error
    return float(confirm(audited, division, 1.0).is_trusted[division.region].mean())


def _interval_ends(predictions: list[Prediction]) -> np.ndarray | None:
    """The levels of two quantiles that every model has."""
    if (levels := shared_levels(predictions)) is not None:
        return levels[[0, -1]] if len(levels) > 1 else None
    numbers = [p for p in predictions if isinstance(p, Numeric) and not p.outputs]
    if len(numbers) == len(predictions):
        return central_levels(min(p.central_level(_LEVEL) for p in numbers))
    return None


def _row_figures(rows: Rows, ends: np.ndarray | None) -> dict[str, np.ndarray]:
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
    return {"coverage": (lower <= rows.y) & (rows.y <= upper), "width": upper - lower}
