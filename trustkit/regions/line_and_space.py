"""Voronoi cells in one and in three dimensions, inside the box from -half to half."""

from itertools import product

import numpy as np
from scipy.spatial import ConvexHull, Delaunay, HalfspaceIntersection, QhullError

from trustkit.regions.plane import Diagram
from trustkit.support.progress import interruptibly, progress

_GUARDS = np.array(list(product((-2.0, 2.0), repeat=3))) * np.linspace(1, 1.2, 8)[:, None]


def line_diagram(sites: np.ndarray, half: np.ndarray, noise: float) -> Diagram:
    order = np.argsort(sites[:, 0])
    middles = (sites[order[:-1]] + sites[order[1:]]) / 2
    length = np.diff(np.r_[-half, middles[:, 0], half])
    pairs = np.column_stack([order[:-1], order[1:]])
    return Diagram(length[np.argsort(order)], pairs, np.stack([middles, middles], axis=1))


def space_diagram(sites: np.ndarray, half: np.ndarray, noise: float) -> Diagram | None:
    """Cut each cell out of the box with the bisectors to its Delaunay neighbours."""
    mesh = interruptibly(lambda: Delaunay(np.vstack([sites, _GUARDS])))
    if len(mesh.coplanar):
        return None
    starts, neighbours = mesh.vertex_neighbor_vertices
    volume, pairs = np.empty(len(sites)), []
    for cell in progress(range(len(sites)), "Cutting cells"):
        others = neighbours[starts[cell] : starts[cell + 1]]
        others = others[others < len(sites)]
        try:
            volume[cell], touches = _cut_cell(sites[cell], sites[others], half, noise)
        except (QhullError, ValueError):  # the cell is too flat to have corners
            return None
        pairs += [(cell, other) for other in others[touches] if other > cell]
    if not np.isclose(volume.sum(), 8 * half.prod(), rtol=1e-6, atol=0):
        return None
    return Diagram(volume, np.array(pairs, dtype=int).reshape(-1, 2), None)


def _cut_cell(
    site: np.ndarray, others: np.ndarray, half: np.ndarray, noise: float
) -> tuple[float, np.ndarray]:
    """The cell's volume, and whether it shares a face with each of `others`."""
    gaps = np.linalg.norm(others - site, axis=1)
    normals = np.vstack([(others - site) / gaps[:, None], np.eye(3), -np.eye(3)])
    heights = np.r_[gaps / 2, half - site, half + site]
    inside = -np.sign(site) * min([*gaps, half.min()]) / 8  # the site may be on the box itself
    corners = HalfspaceIntersection(np.column_stack([normals, -heights]), inside).intersections
    hull = ConvexHull(corners, qhull_options="Qt Q12")
    a, b, c = corners[hull.simplices].transpose(1, 0, 2)
    plane = (hull.equations[:, :3] @ normals.T).argmax(axis=1)
    faces = np.bincount(plane, np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2, len(normals))
    return hull.volume, faces[: len(others)] > np.maximum(1e-9 * gaps, noise) * gaps
