from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog

import trustkit as tk
from trustkit.regions.locating import nearest_cell


def cell_polygons(cells):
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


def clip(polygon, normal, offset):
    """The part of a convex polygon where normal . point <= offset."""
    kept = []
    for a, b in zip(polygon, np.roll(polygon, -1, axis=0), strict=True):
        over_a, over_b = normal @ a - offset, normal @ b - offset
        if over_a <= 0:
            kept.append(a)
        if over_a * over_b < 0:
            kept.append(a + (b - a) * over_a / (over_a - over_b))
    return np.array(kept)


def shoelace(polygon):
    x, y = (polygon - polygon[0]).T
    return (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def slow_cells(sites, box):
    """Areas and neighbours, by cutting the box with every bisector."""
    origin, unit = box.mean(axis=1), np.diff(box).max()
    sites, ((x0, x1), (y0, y1)) = (sites - origin) / unit, (box - origin[:, None]) / unit
    areas, pairs = [], set()
    for i, site in enumerate(sites):
        cell = np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]]) - site
        gaps = {j: other - site for j, other in enumerate(sites) if j != i}
        for gap in gaps.values():
            cell = clip(cell, gap, gap @ gap / 2)
        areas.append(shoelace(cell) * unit**2)
        for j, gap in gaps.items():
            on_wall = cell[abs(cell @ gap - gap @ gap / 2) < 1e-9 * np.hypot(*gap)]
            if len(on_wall) and np.ptp(on_wall, axis=0).max() > 1e-6:
                pairs.add((min(i, j), max(i, j)))
    return np.array(areas), pairs


def edges(cells):
    return sorted(map(tuple, cells.edge_cells.values.tolist()))


def ring(n):
    angles = 2 * np.pi * np.arange(n) / n
    return np.column_stack([np.cos(angles), np.sin(angles)])


RANDOM = np.random.default_rng(0).random((40, 2))
GRID = np.array(list(product(range(6), range(5))), dtype=float)
TURN = np.array([[0.8, 0.6], [-0.6, 0.8]])
LAYOUTS = {
    "random": RANDOM,
    "grid": GRID / 10,
    "turned grid": GRID @ TURN,
    "grid in UTM": GRID / 10 + [456_000, 5_430_000],
    "UTM": RANDOM * 10 + [456_000, 5_430_000],
    "tiny": RANDOM * 1e-9,
    "huge": RANDOM * 1e12,
    "level line": np.column_stack([RANDOM[:9, 0], np.ones(9)]),
    "slanted line": RANDOM[:9, :1] * [1, 2],
    "circle": ring(12),
    "one": RANDOM[:1],
    "two": RANDOM[:2],
    "three": RANDOM[:3],
    "corner to corner": np.array([[0.0, 0.0], [1.0, 1.0]]),
}


@pytest.mark.parametrize("x", LAYOUTS.values(), ids=LAYOUTS)
def test_cells_equal_those_cut_by_every_bisector(x):
    cells = tk.tessellate(x)
    areas, pairs = slow_cells(x, cells.bounds.values)
    np.testing.assert_allclose(cells.area, areas, rtol=1e-6)
    np.testing.assert_allclose([shoelace(p) for p in cell_polygons(cells)], areas, rtol=1e-6)
    assert edges(cells) == sorted(pairs)


@pytest.mark.parametrize("seed", range(30))
def test_lattice_points_with_sites_on_the_box(seed):
    rng = np.random.default_rng(seed)
    x = np.unique(rng.integers(0, 5, (rng.integers(1, 14), 2)), axis=0).astype(float)
    cells = tk.tessellate(x, bounds=[(0, 4), (0, 4)])
    areas, pairs = slow_cells(x, cells.bounds.values)
    np.testing.assert_allclose(cells.area, areas)
    np.testing.assert_allclose([shoelace(p) for p in cell_polygons(cells)], areas)
    assert edges(cells) == sorted(pairs)


def test_one_point_inside_a_ring_of_thousands():
    cells = tk.tessellate(np.vstack([[0, 0], ring(4000)]))
    assert (cells.edge_cells == 0).sum() == 4000
    assert cells.sizes["edge"] == 8000
    assert cells.area[0] == pytest.approx(np.pi / 4, rel=1e-5)
    assert cells.area.sum() == pytest.approx(2.08**2)
    assert cells.nbytes < 1e6


def test_repeats_share_a_cell_and_every_row_keeps_one():
    cells = tk.tessellate([[0, 0], [1, 0], [0, 0], [0, 1], [-0.0, 0]])
    assert cells.sample_cell.values.tolist() == [0, 1, 0, 2, 0]


def test_rows_that_differ_by_rounding_still_fill_the_box():
    x = np.vstack([RANDOM, np.nextafter(RANDOM, 2)])
    cells = tk.tessellate(x, bounds=[(0, 1), (0, 1)])
    assert cells.area.sum() == pytest.approx(1)
    assert (cells.sample_cell[:40].values == cells.sample_cell[40:].values).all()


def test_a_cluster_too_tight_for_its_box_is_reported():
    with pytest.warns(UserWarning, match="too close to tell apart"):
        cells = tk.tessellate(np.vstack([RANDOM * 1e-9, [[1, 1], [1, 0]]]))
    assert cells.area.sum() == pytest.approx(np.diff(cells.bounds).prod())


def test_unlike_scales_warn_and_standardizing_mends_them():
    x = pd.DataFrame(RANDOM * [1, 1e5], columns=["share", "income"])
    with pytest.warns(UserWarning, match="'income' spans .* 'share'.*standardize=True"):
        tk.tessellate(x)
    cells = tk.tessellate(x, standardize=True)
    plain = tk.tessellate(RANDOM / RANDOM.std(axis=0))
    assert edges(cells) == edges(plain)
    assert cells.area.sum() == pytest.approx(np.diff(cells.bounds).prod())
    np.testing.assert_array_equal(cells.site, x)


def test_one_input():
    cells = tk.tessellate([5, 1, 3, 1], bounds=[(0, 10)])
    np.testing.assert_allclose(cells.area, [6, 2, 2])
    assert edges(cells) == [(0, 2), (1, 2)]


def share_a_face(sites, i, j):
    """Whether a point inside the unit cube is equally near to both, and nearer than to others."""
    rest = np.delete(sites, [i, j], axis=0)
    sides = np.vstack([2 * (rest - sites[i]), np.eye(3), -np.eye(3)])
    limits = np.r_[(rest**2).sum(axis=1) - sites[i] @ sites[i], np.ones(3), np.zeros(3)]
    tie = [[*(2 * (sites[j] - sites[i])), 0]], [sites[j] @ sites[j] - sites[i] @ sites[i]]
    slack = linprog([0, 0, 0, -1], np.c_[sides, np.ones(len(sides))], limits, *tie, (None, None))
    return slack.x[3] > 1e-7


@pytest.mark.parametrize(
    "x",
    [
        np.random.default_rng(1).random((16, 3)),
        np.array(list(product([0, 0.5, 1], [0, 0.5, 1], [0.2, 0.8]))),
        np.linspace(0.1, 0.9, 4)[:, None] * np.ones(3),
        np.full((1, 3), 0.3),
    ],
    ids=["random", "grid", "line", "one"],
)
def test_three_inputs(x):
    cells = tk.tessellate(x, bounds=[(0, 1)] * 3)
    probes = np.random.default_rng(2).random((100_000, 3))
    nearest = ((probes[:, None] - x) ** 2).sum(axis=2).argmin(axis=1)
    np.testing.assert_allclose(cells.area, np.bincount(nearest) / len(probes), atol=0.006)
    assert edges(cells) == [p for p in combinations(range(len(x)), 2) if share_a_face(x, *p)]


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.zeros((5, 4)), {}, "1 to 3 columns.*kdtree_regions"),
        ({"a": [1, 2], "b": ["u", "v"]}, {}, "'b' holds categories"),
        ([[0, 1], [np.nan, 2]], {}, "'x1' of x must be finite.*first at row 1"),
        ([[0, 1], [3, 1]], {"bounds": [(0, 2), (0, 2)]}, "inside bounds.*first at row 1"),
        ([[0, 1]], {"bounds": [(2, 0), (0, 2)]}, "low first"),
        (np.zeros((0, 2)), {}, "at least one row"),
    ],
)
def test_bad_input(x, options, message):
    with pytest.raises(ValueError, match=message):
        tk.tessellate(x, **options)


@pytest.mark.filterwarnings("ignore:Column .* spans", "ignore::RuntimeWarning")
@pytest.mark.parametrize("sides", [(1, 1, 1e-15), (1, 1e-15, 1e-15)])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_box_too_flat_for_qhull_is_refused_with_a_remedy(sides, seed):
    with pytest.raises(ValueError, match="standardize=True"):
        tk.tessellate(np.random.default_rng(seed).random((40, 3)) * sides)
