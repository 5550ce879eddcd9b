"""Cell polygons, derived from the stored walls."""

from itertools import product

import numpy as np
import xarray as xr

from trustkit.regions.locating import nearest_cell


def cell_polygons(cells: xr.Dataset) -> list[np.ndarray]:
    """For each cell of a two-column tessellation, its corners anticlockwise: shape (corner, 2)."""
    box = cells["bounds"].values
    box_corners = np.array(list(product(*box)))
    ends = np.repeat(cells["edge_segment"].values, 2, axis=0).reshape(-1, 2)
    corners = np.vstack([ends, box_corners])
    owner = np.r_[np.repeat(cells["edge_cells"].values, 2), nearest_cell(cells, box_corners)]

    # Cells are convex, so corners go round in the order of their angle from the middle.
    scaled = (corners - box[:, 0]) / (box[:, 1] - box[:, 0])
    n_corners = np.bincount(owner, minlength=cells.sizes["cell"])
    middle = np.column_stack([np.bincount(owner, c) for c in scaled.T]) / n_corners[:, None]
    dx, dy = (scaled - middle[owner]).T
    order = np.lexsort((np.arctan2(dy, dx), owner))
    corners, owner = corners[order], owner[order]
    is_new = np.r_[True, (np.diff(owner) != 0) | (np.diff(corners, axis=0) != 0).any(axis=1)]
    return np.split(corners[is_new], np.flatnonzero(np.diff(owner[is_new])) + 1)
