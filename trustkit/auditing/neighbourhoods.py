"""A neighbourhood in an embedding, fitted to the outcomes.

The cells of an embedding were drawn without the outcomes, so they may cut across a faulty topic.
Once some cells are shown to be at fault, they seed one side of a plane through the components.
Among vectors of unit length, that is all rows within some angle of a centre.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from trustkit.auditing.boxes import MIN_ROWS, Box
from trustkit.auditing.outlines import COST_PER_NUMBER
from trustkit.auditing.residuals import Summands
from trustkit.regions.rules import Band, follows
from trustkit.rows.features import Features
from trustkit.support.computing import spread_rows

_COST_PER_COMPONENT = 2.0  # half of it, a search's luck, is Akaike's penalty
_CUTS = np.linspace(-1.5, 1.5, 7)  # in logits across the edge
_FITTED_ROWS = 50_000  # ample for a few dozen slopes; all rows then test the plane
_STEEPNESS = 2.0  # the prior's spread for each slope of the edge, in logits per typical distance


def fitted_neighbourhood(box: Box, features: Features, summands: Summands) -> Box | None:
    """`box` with a fitted plane in place of its cells; None if it has no cells of one embedding."""
    columns, values = features.columns, features.values
    used = {columns.names[condition.columns[0]] for condition in box.rule}
    embeddings = [each for each in columns.embeddings if used & set(each.cells)]
    if len(embeddings) != 1:
        return None
    components = [columns.names.index(name) for name in embeddings[0].components]
    plain = tuple(part for part in box.parts if not columns.is_embedded[part[0].columns[0]])
    is_open = follows(tuple(condition for condition, _ in plain), values)
    rows = np.flatnonzero(is_open & ~np.isnan(values[:, components[0]]))
    rows = rows[spread_rows(len(rows), _FITTED_ROWS)]
    seed = follows(box.rule, values[rows])
    if not MIN_ROWS <= seed.sum() <= len(rows) - MIN_ROWS:
        return None

    slopes, edge = _fitted_plane(values[np.ix_(rows, components)], seed, summands.table[rows])
    cost = sum(cost for _, cost in box.parts) - sum(cost for _, cost in plain)
    side = Band(tuple(components), edge, np.inf, tuple(slopes))
    fitted = Box((*plain, (side, cost + _COST_PER_COMPONENT * len(components))), 0)
    inside = follows(fitted.rule, values)
    return (
        fitted._replace(log_ratio=summands.log_ratio(inside)) if inside.sum() >= MIN_ROWS else None
    )


def _fitted_plane(
    points: np.ndarray, seed: np.ndarray, summands: np.ndarray
) -> tuple[np.ndarray, float]:
    """Climb the log likelihood ratio of a fault that fades out across the plane."""
    total, variance = summands.T[1:3]
    centre, scale = points.mean(axis=0), np.sqrt(points.var(axis=0).mean())
    design = np.column_stack([(points - centre) / scale, -np.ones(len(points))])
    prior = np.r_[np.full(points.shape[1], _STEEPNESS**-2), 0]

    def depth(plane: np.ndarray) -> tuple[float, np.ndarray]:
        share = expit(design @ plane)
        fault = share @ total / (share**2 @ variance + 1e-12)
        slope = fault * (total - fault * share * variance) * share * (1 - share)
        return (prior @ plane**2 - fault * (share @ total)) / 2, prior * plane - slope @ design

    towards = design[seed, :-1].mean(axis=0)
    towards *= _STEEPNESS / (np.linalg.norm(towards) + 1e-12)
    start = np.r_[towards, np.quantile(design[:, :-1] @ towards, 1 - seed.mean())]
    plane = minimize(depth, start, jac=True, method="L-BFGS-B").x
    # The prior keeps the edge soft, and its middle need not be the best place to cut.
    sides = (design @ plane)[:, None] > _CUTS
    log_ratios = (total @ sides) ** 2 / (variance @ sides + 1e-12) / 2
    plane[-1] += _CUTS[np.argmax(log_ratios - COST_PER_NUMBER * _CUTS**2)]
    return plane[:-1] / scale, float(plane[-1] + plane[:-1] @ centre / scale)
