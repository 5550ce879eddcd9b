"""The fixed candidates of an audit: coarse sets of rows, chosen before any outcome is seen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

from trustkit.auditing.space import NEAR_SHARE, SearchSpace
from trustkit.predictions.distances import distance
from trustkit.regions.cells import tessellate_features
from trustkit.regions.merging import Merger, with_distances
from trustkit.regions.rules import Condition, Near
from trustkit.rows.checked import Rows
from trustkit.support.checks import warn
from trustkit.support.scales import column_scales

_MOST_CELLS = 256
_MOST_COLUMNS_IN_TRIPLES = 7  # with more, only the outlining reaches three columns
_VORONOI_QUANTILES = (0.3, 0.5, 0.7)


@dataclass(frozen=True)
class Binning:
    """One way to put rows into cells, and the options: the sets of cells worth a look."""

    cell: np.ndarray  # of each row
    members: np.ndarray  # (option, cell), 0 or 1
    cost: np.ndarray  # of each option, in nats
    condition: Callable[[int], Condition]


@dataclass(frozen=True)
class View:
    """Up to three binnings. A candidate takes one option from each."""

    binnings: tuple[Binning, ...]
    cost: float


def make_views(space: SearchSpace, rows: Rows, rng: np.random.Generator) -> list[View]:
    """All rows; one, two and three columns; neighbourhoods; and Voronoi regions."""
    paired = [j for j in space.cuts if j < space.n_features or len(space.added) <= 3]
    is_fine = len(paired) <= 4 and len(space) >= 2000
    doubles = [_column_binning(space, j, 16 if is_fine else 8, 16) for j in paired]
    triples = [
        _column_binning(space, j, 4, 8) for j in paired if len(paired) <= _MOST_COLUMNS_IN_TRIPLES
    ]
    families: list[tuple[float, list[tuple[Binning, ...]]]] = [
        (0.1, [()]),
        (0.25, [(_column_binning(space, j, 32, _MOST_CELLS),) for j in space.cuts]),
        (0.35, list(combinations(doubles, 2))),
        (0.1, list(combinations(triples, 3))),
        (0.05, [(_neighbourhood_binning(space, rng),)] if len(space.numbers) > 1 else []),
        (0.1, [(binning,) for binning in _voronoi_binnings(space, rows)]),
    ]
    return [
        View(binnings, float(np.log(len(family) / share)))
        for share, family in families
        for binnings in family
    ]


def _column_binning(space: SearchSpace, j: int, n_ranges: int, n_categories: int) -> Binning:
    bins = space.bins[j]
    counts = np.bincount(bins, minlength=len(space.cuts[j]) + 1)
    if space.columns.is_category[j]:
        cell_of = _pool_smallest(counts, n_categories)
        return _separate(cell_of[bins], lambda k: space.one_of(j, np.flatnonzero(cell_of == k)))

    middle_rank = (counts.cumsum() - counts / 2) / len(bins)
    coarse = (
        np.arange(len(counts)) if len(counts) <= n_ranges else (middle_rank * n_ranges).astype(int)
    )
    _, firsts, cell_of = np.unique(coarse, return_index=True, return_inverse=True)
    edges, n_cells = np.r_[firsts, len(counts)], len(firsts)
    scales = [[(0, k) for k in range(1, n_cells)] + [(k, n_cells) for k in range(1, n_cells)]]
    for width in (1, 2, 4, 8, 16):
        scales.append([(k, k + width) for k in range(1, n_cells - width, max(width // 2, 1))])
    scales = [scale for scale in scales if scale]
    ranges = np.array([ends for scale in scales for ends in scale])
    cells = np.arange(n_cells)
    return Binning(
        cell_of[bins].astype(np.uint8),
        ((ranges[:, :1] <= cells) & (cells < ranges[:, 1:])).astype(np.float32),
        np.log([len(scales) * len(scale) for scale in scales for _ in scale]),
        lambda option: space.range_of(j, *edges[ranges[option]]),
    )


def _neighbourhood_binning(space: SearchSpace, rng: np.random.Generator) -> Binning:
    """Balls at many scales in all numeric columns, built from the cells of random anchor rows."""
    n_anchors = min(_MOST_CELLS, max(len(space) // 8, 2))
    anchors = rng.choice(len(space), n_anchors, replace=False)
    scale = column_scales(space.table[:, space.numbers])
    near = Near(tuple(space.numbers), tuple(anchors.tolist()), (), tuple(scale))
    sites = space.table[anchors][:, space.numbers] / scale
    rank = cdist(sites, sites).argsort(axis=1).argsort(axis=1)
    sizes = [size for size in 2 ** np.arange(8) if size < n_anchors]
    balls = [rank[: 8 * n_anchors // size] < size for size in sizes]
    members = np.vstack(balls)
    return Binning(
        near.nearest(space.table, space.table).astype(np.uint8),
        members.astype(np.float32),
        np.log([len(balls) * len(scale) for scale in balls for _ in scale]),
        lambda option: _choose(near, members[option], len(members)),
    )


def _voronoi_binnings(space: SearchSpace, rows: Rows) -> list[Binning]:
    if rows.reference is None:
        return []
    distances = distance(rows.prediction, rows.reference).values
    if not 1 <= len(space.numbers) <= 3:
        warn(
            f"reference is not used: Voronoi regions need 1 to 3 numeric columns, and x has "
            f"{len(space.numbers)}. The rest of the search is unchanged."
        )
        return []
    cells = tessellate_features(rows.x.select(space.numbers), rows.labels, None, True)
    merger = Merger(with_distances(cells, distances))
    near = Near(tuple(space.numbers), (), (), tuple(cells["scale"].values))

    def binning_at(quantile: float) -> Binning:
        region = merger.merge(quantile, None, 10)[0]["sample_region"][1]
        cell = _pool_smallest(np.bincount(region), _MOST_CELLS)[region]
        return _separate(cell, lambda k: _choose(near, cell == k, int(cell.max()) + 1))

    return [binning_at(quantile) for quantile in _VORONOI_QUANTILES]


def _choose(near: Near, is_chosen: np.ndarray, n_options: int) -> Near:
    cost = float(np.log(n_options / NEAR_SHARE))
    return replace(near, chosen=tuple(np.flatnonzero(is_chosen).tolist()), cost=cost)


def _pool_smallest(counts: np.ndarray, n_cells: int) -> np.ndarray:
    """A cell for each group: the largest get their own, and the rest share the last."""
    return np.minimum(np.argsort(np.argsort(-counts, kind="stable")), n_cells - 1)


def _separate(cell: np.ndarray, condition: Callable[[int], Condition]) -> Binning:
    """A binning whose options are its single cells."""
    n_cells = int(cell.max()) + 1
    cost = np.full(n_cells, np.log(n_cells))
    return Binning(cell.astype(np.uint8), np.eye(n_cells, dtype=np.float32), cost, condition)
