"""The learner's second stage: what x adds to the global map, from smooth terms and trees."""

import numpy as np

from trustkit.recalibration.learning.correction import LocalPart
from trustkit.recalibration.learning.smooth import SmoothSearch
from trustkit.recalibration.learning.stacking import TREES_START, stacking_weights
from trustkit.recalibration.learning.trees import boost


def learn_local_part(
    search: SmoothSearch, outputs: list[int], global_fold_fits: np.ndarray, start: np.ndarray
) -> tuple[LocalPart, np.ndarray] | None:
    """Learn a s + b t for one round of `outputs`, or return None if that changes nothing.

    s is the smooth fit minus the global map. t is a sum of trees that are boosted from the global
    map plus `TREES_START` times s. The weights a and b come from `stacking_weights`.

    `start`, (row, output), is the out-of-fold fit so far: the global map and the earlier rounds'
    parts. Returns the part and its out-of-fold values, (row, len(outputs)).
    """
    objective = search.objective
    columns = _readable_columns(search)
    if not columns:
        return None
    later_outputs = search.outputs[search.outputs.index(outputs[-1]) + 1 :]

    # A global spread may have made up for a local bias. Once an earlier round has repaired that
    # bias, the spread must be fitted again, even if it needs no term in x.
    means_have_moved = (start != objective.out_of_fold(global_fold_fits)).any()
    if means_have_moved:
        search.try_lines(outputs)
    reads_x = search.add_local_terms(outputs, later_outputs, columns)

    tree_starts = np.repeat(start[None], objective.n_folds, axis=0)
    tree_starts[:, :, outputs] = global_fold_fits[:, :, outputs]
    smooth_changes = np.zeros_like(tree_starts[:, :, outputs])
    tables = None
    if reads_x or means_have_moved:
        smooth_fold_fits, tables = search.cross_fit(outputs)
        smooth_changes = smooth_fold_fits[:, :, outputs] - global_fold_fits[:, :, outputs]
        tree_starts[:, :, outputs] += TREES_START * smooth_changes
        tree_starts[:, :, later_outputs] = search.fit[:, later_outputs]
    trees, tree_change = boost(objective, tree_starts, outputs, columns)

    changes = np.stack([objective.out_of_fold(smooth_changes), tree_change], axis=2)
    weights = stacking_weights(objective, start, changes, outputs)
    change = changes @ np.array(weights)
    if not change.any():
        return None
    return LocalPart(outputs, tables, trees if weights.trees else None, weights), change


def _readable_columns(search: SmoothSearch) -> list[int]:
    """The informative columns of x and of the prediction, without the scores of rare classes."""
    space = search.objective.space
    columns = search.objective.distinct_columns
    if not space.has_temperature:
        return columns
    common_scores = {space.score_columns[output] for output in search.outputs}
    return [column for column in columns if column < space.n_features or column in common_scores]
