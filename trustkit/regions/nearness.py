"""The nearest of some sites to each of many points."""

import numpy as np
from scipy.cluster.vq import vq
from scipy.spatial import KDTree

_MOST_TREE_COLUMNS = 4  # in more, a tree visits nearly every site, and a matrix product is faster
_BLOCK = 512  # points whose distances to all sites fit the cache
_FEWEST_THREADED = 5000  # points; with fewer, starting the threads takes longer than it saves


def nearest_site(
    sites: np.ndarray, points: np.ndarray, scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each point: the nearest site and its distance, with columns divided by `scale`."""
    origin = sites[0]  # far from zero, as dates are, squared distances would lose their digits
    sites = (sites - origin) / scale
    points = (points - origin) / scale
    if sites.shape[1] <= _MOST_TREE_COLUMNS or not len(points):
        workers = -1 if len(points) > _FEWEST_THREADED else 1
        distance, owner = KDTree(sites, balanced_tree=False).query(points, workers=workers)
        return owner, distance
    blocks = (points[start : start + _BLOCK] for start in range(0, len(points), _BLOCK))
    owner = np.concatenate([vq(block, sites, check_finite=False)[0] for block in blocks])
    return owner, np.linalg.norm(points - sites[owner], axis=1)
