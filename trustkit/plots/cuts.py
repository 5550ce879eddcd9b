"""The straight borders of a tree's leaves."""

import numpy as np
import xarray as xr


def tree_cuts(tree: xr.Dataset, box: np.ndarray) -> np.ndarray:
    """Each cut of a tree over two columns, within `box` (feature, 2), as (cut, end, feature)."""
    centre, scale = tree["centre"].values, tree["scale"].values
    parent, direction, cut = (tree[f"node_{k}"].values for k in ("parent", "direction", "cut"))
    low, high = (box.T - centre) / scale
    # A node's territory is where normals @ point <= limits.
    territories = {-1: (np.vstack([np.eye(2), -np.eye(2)]), np.r_[high, -low])}
    segments = []
    for node in np.flatnonzero(~np.isnan(cut)).tolist():
        above = parent[node]
        normals, limits = territories[above]
        if above >= 0:
            side = 1 if node == above + 1 else -1  # The lower child follows its parent.
            normals = np.vstack([normals, side * direction[above]])
            limits = np.append(limits, side * cut[above])
        territories[node] = normals, limits
        normal = direction[node]
        foot, along = normal * cut[node] / (normal @ normal), np.array([-normal[1], normal[0]])
        slope, room = normals @ along, limits - normals @ foot
        ends = (
            (room[slope < 0] / slope[slope < 0]).max(),
            (room[slope > 0] / slope[slope > 0]).min(),
        )
        segments.append(foot + np.outer(ends, along))
    return np.reshape(segments, (-1, 2, 2)) * scale + centre
