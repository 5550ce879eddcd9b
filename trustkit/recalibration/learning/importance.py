"""Which columns a local correction owes its gain to."""

import numpy as np

from trustkit.recalibration.learning.cells import Cells
from trustkit.recalibration.learning.correction import LocalPart
from trustkit.recalibration.learning.objective import Objective, dispersion
from trustkit.support.seeds import stream


def importance(parts: list[LocalPart], objective: Objective, outputs: np.ndarray) -> np.ndarray:
    """Each column of x's share. Smooth terms and trees are both counted in twice the nats."""
    cells = objective.cells
    credit = np.zeros(cells.space.n_columns)
    shuffled = stream(objective.seed, 14).permutation(len(cells))
    for part in parts:
        *smooth_weights, tree_weight = part.weights
        pulls = dict(zip(part.outputs, objective.pulls(outputs, part.outputs), strict=True))
        for (output, *columns), table in part.smooth.tables.items() if part.smooth else ():
            weight = np.mean(smooth_weights) * pulls[output].weight / dispersion(pulls[output])
            credit[columns] += _changes(table, columns, cells, shuffled) ** 2 @ weight / 2
        if part.trees:
            credit[part.trees.columns] += tree_weight * part.trees.gains()
    credit = credit[: cells.space.n_features]
    return credit / max(credit.sum(), 1e-300)


def _changes(table: np.ndarray, columns: list[int], cells: Cells, order: np.ndarray) -> np.ndarray:
    """(column, row): how a table's value changes when that column is taken from another row."""
    table = table.reshape([cells.n_bins(column) for column in columns])
    bins = [cells.bins((column,)) for column in columns]
    swapped = (table[*(b[order] if b is own else b for b in bins)] for own in bins)
    return np.array(list(swapped)) - table[*bins]
