"""A few rows, or one value, that stand for a set of rows."""

import numpy as np

from trustkit.rows.features import Features

_N_EXAMPLES = 3  # more would not fit a line


def typical_rows(features: Features, inside: np.ndarray) -> np.ndarray:
    """The positions of up to three distinct rows that are typical of those `inside`.

    This is a systematic sample of the embedding's coarsest cells, the largest first, so a cell
    gets examples in proportion to its rows. Each example is the row nearest to its cell's mean.
    """
    columns, rows = features.columns, np.flatnonzero(inside)
    embedded = np.nan_to_num(features.values[rows][:, columns.is_embedded])
    is_cell = columns.is_category[columns.is_embedded]
    points = embedded[:, ~is_cell]
    cells = embedded[:, is_cell.argmax()].astype(int)

    cell_sizes = np.bincount(cells)
    largest_first = cells[np.lexsort([cells, -cell_sizes[cells]])]
    fractions = (np.arange(_N_EXAMPLES) + 0.5) / _N_EXAMPLES
    sampled_cells = largest_first[(fractions * len(rows)).astype(int)]

    chosen, is_new = [], np.ones(len(rows), dtype=bool)
    for cell in sampled_cells:
        if not is_new.any():
            break
        distances = np.linalg.norm(points - points[cells == cell].mean(axis=0), axis=1)
        nearest = np.where(is_new, distances, np.inf).argmin()
        chosen.append(nearest)
        is_new &= (points != points[nearest]).any(axis=1)
    return rows[chosen]


def shared_value(values: np.ndarray) -> float:
    """The number that all `values` equal, or NaN if they differ or there are none."""
    if len(values) and (values == values[0]).all():
        return float(values[0])
    return np.nan
