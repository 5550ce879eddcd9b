"""A neighbourhood in an embedding, fitted to the outcomes.

The cells of an embedding were drawn without the outcomes, so they may cut across a faulty topic.
Once some cells are shown to be at fault, they seed one side of a plane through the components.
Among vectors of unit length, that is all rows within some angle of a centre.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from trustkit.auditing.boxes import Box, Part
from trustkit.auditing.likelihood_ratios import SufficientStatistics, Sums
from trustkit.auditing.multiplicity import MIN_ROWS, PENALTY_PER_PARAMETER
from trustkit.regions.rules import Band, follows
from trustkit.rows.features import Features
from trustkit.support.computing import spread_rows

_PENALTY_PER_COMPONENT = 2.0  # so that its selection bias, half of this, is Akaike's penalty
_CUTS = np.linspace(-1.5, 1.5, 7)  # tried for the edge, in logits from the middle of the soft one
_FITTED_ROWS = 50_000  # ample for a few dozen slopes; all rows then test the plane
_STEEPNESS = 2.0  # the prior standard deviation of each slope, in logits per typical distance


def fitted_neighbourhood(
    box: Box, features: Features, statistics: SufficientStatistics
) -> Box | None:
    """`box`, with a fitted half-space in place of its conditions on an embedding's cells.

    None if it has no such conditions, has them on several embeddings, or leaves too few rows.
    """
    columns = features.columns
    values = features.values
    used = {columns.names[condition.columns[0]] for condition in box.rule}
    embeddings = [each for each in columns.embeddings if used & set(each.cells)]
    if len(embeddings) != 1:
        return None
    components = [columns.names.index(name) for name in embeddings[0].components]
    cell_parts = [part for part in box.parts if columns.is_embedded[part.condition.columns[0]]]
    other_parts = [part for part in box.parts if part not in cell_parts]

    meets_others = follows(tuple(part.condition for part in other_parts), values)
    rows = np.flatnonzero(meets_others & ~np.isnan(values[:, components[0]]))
    rows = rows[spread_rows(len(rows), _FITTED_ROWS)]
    in_cells = follows(box.rule, values[rows])
    if not MIN_ROWS <= in_cells.sum() <= len(rows) - MIN_ROWS:
        return None

    points = values[np.ix_(rows, components)]
    slopes, threshold = _fitted_half_space(points, in_cells, statistics.at(rows).by_row)
    half_space = Band(tuple(components), threshold, np.inf, tuple(slopes))
    penalty = sum(part.penalty for part in cell_parts) + _PENALTY_PER_COMPONENT * len(components)
    parts = (*other_parts, Part(half_space, penalty))
    inside = follows(tuple(part.condition for part in parts), values)
    if inside.sum() < MIN_ROWS:
        return None
    return Box(parts, statistics.log_ratio(inside))


def _fitted_half_space(
    points: np.ndarray, in_cells: np.ndarray, rows: Sums
) -> tuple[np.ndarray, float]:
    """The slopes a and threshold b of a half-space, a · point > b, that holds a fault.

    A row belongs to it with the share s = expit(a · point - b). The fit maximises the log ratio of
    a normal mean, (Σ s w r)² / (2 Σ s² w² v), plus the log of a normal prior on the slopes. It
    starts from a half-space that lies towards the rows `in_cells`, and is as large.
    """
    centre = points.mean(axis=0)
    scale = np.sqrt(points.var(axis=0).mean())
    standardised = (points - centre) / scale
    # A `plane` holds the slopes and then the threshold, which has no prior.
    features = np.column_stack([standardised, -np.ones(len(points))])
    precision = np.append(np.full(points.shape[1], _STEEPNESS**-2), 0)

    def loss_and_gradient(plane: np.ndarray) -> tuple[float, np.ndarray]:
        share = expit(features @ plane)
        total = share @ rows.residual
        effect = total / (share**2 @ rows.variance + 1e-12)
        loss = (precision @ plane**2 - effect * total) / 2
        by_share = effect * (rows.residual - effect * share * rows.variance)
        by_logit = by_share * share * (1 - share)
        return loss, precision * plane - by_logit @ features

    direction = standardised[in_cells].mean(axis=0)
    direction *= _STEEPNESS / (np.linalg.norm(direction) + 1e-12)
    start = np.append(direction, np.quantile(standardised @ direction, 1 - in_cells.mean()))
    plane = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B").x

    # The prior keeps the edge soft, and its middle need not be the best place for a hard cut.
    is_beyond = (features @ plane)[:, None] > _CUTS
    log_ratios = (rows.residual @ is_beyond) ** 2 / (rows.variance @ is_beyond + 1e-12) / 2
    cut = _CUTS[np.argmax(log_ratios - PENALTY_PER_PARAMETER * _CUTS**2)]
    slopes = plane[:-1]
    threshold = plane[-1] + cut
    return slopes / scale, float(threshold + slopes @ centre / scale)
