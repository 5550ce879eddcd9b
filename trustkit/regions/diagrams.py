"""Voronoi cells in one to three dimensions, as the walls between them inside a centred box."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, Delaunay, HalfspaceIntersection, KDTree, QhullError

from trustkit.support.computing import interruptibly, progress

# Around a box of side 1, four far points close every cell and take none of the box. They also
# spare Qhull the cases that it refuses: collinear points, and fewer than three.
_PLANE_GUARDS = np.array([[-2.0, -2.1], [2.2, -2.0], [2.0, 2.3], [-2.4, 2.0]])
# Likewise in space. They lie at unequal distances, so that no sphere passes through all.
_SPACE_GUARDS = np.array(list(product((-2.0, 2.0), repeat=3))) * np.linspace(1, 1.2, 8)[:, None]


class Diagram(NamedTuple):
    """Cells and the walls between them. In three dimensions the walls' corners are not kept."""

    size: np.ndarray  # each cell's length, area or volume
    pairs: np.ndarray  # the two cells on each wall
    walls: np.ndarray | None  # (wall, end, coordinate)


def plane_diagram(sites: np.ndarray, half: np.ndarray, noise: float) -> Diagram | None:
    """The cells inside the box from -half to half, or None if Qhull cannot tell sites apart.

    `noise` is the rounding error of the sites: a wall no longer than that is a corner.
    """
    # Qhull is faster if near in space is near in memory, so the sites are sorted in strips.
    order = np.lexsort((sites[:, 0], (sites[:, 1] * np.sqrt(len(sites)) / 4).astype(int)))
    points = np.vstack([sites[order], _PLANE_GUARDS])
    mesh = interruptibly(lambda: Delaunay(points))
    if len(mesh.coplanar):
        return None
    pairs, walls = _dual_walls(mesh)
    is_real = pairs.max(axis=1) < len(sites)
    pairs, walls = pairs[is_real], walls[is_real]

    leaving = np.flatnonzero((abs(walls) >= half).any(axis=(1, 2)))
    walls[leaving] = _clip(walls[leaving], half)
    length = np.hypot(*(walls[:, 1] - walls[:, 0]).T)
    gap = np.hypot(*(points[pairs[:, 0]] - points[pairs[:, 1]]).T)
    is_wall = length > np.maximum(1e-9 * np.minimum(gap, half.min()), noise)

    # A cell is a fan of triangles from its site to its walls and to its stretches of the box.
    fan = np.nan_to_num(length * gap / 4)
    area = sum(np.bincount(cells, fan, len(sites)) for cells in pairs.T)
    on_rim = np.unique(np.r_[pairs[leaving].ravel(), 0])
    area = area + _rim_areas(points[: len(sites)], on_rim, walls[leaving].reshape(-1, 2), half)
    if not np.isclose(area.sum(), 4 * half.prod(), rtol=1e-7, atol=0):
        return None
    return Diagram(area[np.argsort(order)], order[pairs[is_wall]], walls[is_wall])


def _dual_walls(mesh: Delaunay) -> tuple[np.ndarray, np.ndarray]:
    """Each edge between two triangles is crossed by a wall between their circumcentres."""
    a, b, c = (mesh.points[corner] for corner in mesh.simplices.T)
    (bx, by), (cx, cy) = (b - a).T, (c - a).T
    b2, c2 = bx**2 + by**2, cx**2 + cy**2
    with np.errstate(divide="ignore", invalid="ignore"):  # a flat triangle fails the area check
        offset = np.array([cy * b2 - by * c2, bx * c2 - cx * b2]) / (2 * (bx * cy - by * cx))
    centres = a + offset.T
    triangle, corner = np.nonzero(mesh.neighbors > np.arange(len(centres))[:, None])
    pairs = np.column_stack([mesh.simplices[triangle, (corner + step) % 3] for step in (1, 2)])
    return pairs, centres[np.column_stack([triangle, mesh.neighbors[triangle, corner]])]


def _clip(segments: np.ndarray, half: np.ndarray) -> np.ndarray:
    """The part of each segment inside the box, or NaN where there is none."""
    start, step = segments[:, 0], segments[:, 1] - segments[:, 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        crossings = np.array([(-half - start) / step, (half - start) / step])
        enter = crossings.min(axis=0).max(axis=1).clip(min=0)
        leave = crossings.max(axis=0).min(axis=1).clip(max=1)
        shares = np.where(enter <= leave, [enter, leave], np.nan).T
    return (start[:, None] + shares[:, :, None] * step[:, None]).clip(-half, half)


def _rim_areas(
    sites: np.ndarray, on_rim: np.ndarray, ends: np.ndarray, half: np.ndarray
) -> np.ndarray:
    """The triangles between each site and its stretches of the box's sides."""
    area, tree = np.zeros(len(sites)), KDTree(sites[on_rim])
    ends = ends[~np.isnan(ends).any(axis=1)]
    for across, along in ((0, 1), (1, 0)):
        for side in (-half[across], half[across]):
            touching = ends[abs(ends[:, across] - side) < 1e-6 * half[across] + 1e-14, along]
            stops = np.unique(np.r_[-half[along], touching, half[along]])
            middles = np.full((len(stops) - 1, 2), side)
            middles[:, along] = (stops[:-1] + stops[1:]) / 2
            owner = on_rim[tree.query(middles)[1]]
            np.add.at(area, owner, np.diff(stops) * abs(sites[owner, across] - side) / 2)
    return area


def line_diagram(sites: np.ndarray, half: np.ndarray, noise: float) -> Diagram:
    """On a line, each wall is the point halfway between two sites."""
    order = np.argsort(sites[:, 0])
    middles = (sites[order[:-1]] + sites[order[1:]]) / 2
    length = np.diff(np.r_[-half, middles[:, 0], half])
    pairs = np.column_stack([order[:-1], order[1:]])
    return Diagram(length[np.argsort(order)], pairs, np.stack([middles, middles], axis=1))


def space_diagram(sites: np.ndarray, half: np.ndarray, noise: float) -> Diagram | None:
    """Cut each cell out of the box with the bisectors to its Delaunay neighbours."""
    mesh = interruptibly(lambda: Delaunay(np.vstack([sites, _SPACE_GUARDS])))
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
