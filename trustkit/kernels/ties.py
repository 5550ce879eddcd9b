"""Count outcomes that equal a predicted quantile in the prediction's favour, place by place.

A quantile q is right if P(y < q) <= level <= P(y <= q). The share of the ties that must count as
below q then differs between places, and any fixed share would look like a local fault. So the ties
are counted as makes a kernel statistic smallest, which is no more than the right shares would give.
"""

import numpy as np
from scipy.optimize import Bounds, minimize

N_STEPS = 50  # of the search; by then the statistic is far below its noise


def favourable_residuals(
    residuals: np.ndarray, tie_range: np.ndarray, features: np.ndarray
) -> np.ndarray:
    """The residuals e within `tie_range` that minimise |features.T @ e|², for each aspect.

    `residuals` is (row, aspect), `tie_range` (2, row, aspect), and `features` (row, rank).
    """
    settled = residuals.copy()
    for values, lowest, highest in zip(settled.T, *tie_range.mT, strict=True):
        is_tied = lowest < highest
        if is_tied.any():
            values[is_tied] = minimize(
                _squared_norm,
                values[is_tied],
                args=(features[is_tied], values[~is_tied] @ features[~is_tied]),
                jac=True,
                bounds=Bounds(lowest[is_tied], highest[is_tied]),
                options={"maxiter": N_STEPS},
            ).x
    return settled


def _squared_norm(
    values: np.ndarray, features: np.ndarray, others: np.ndarray
) -> tuple[float, np.ndarray]:
    """With its gradient. `others` is what the rows without a tie add to the projection."""
    projection = others + values @ features
    return projection @ projection, 2 * features @ projection
