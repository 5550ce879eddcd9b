"""Groups of rows that are copies or near copies of each other in all their features."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from trustkit.rows.dependence.errors import Errors
from trustkit.rows.dependence.relatives import Groups, nugget, share_noise
from trustkit.rows.design import effective_size
from trustkit.support.computing import sum_by

PIECE_ROWS = 2048  # among which all distances are computed
_N_NEIGHBOURS = 6  # links from a row; longer chains join the larger sets of copies
# Other groups, ranked by distance. Those beyond lie well over twice as far in squared distance.
_ADJACENT = slice(1, 5)
_BEYOND = slice(11, 19)
_MOST_TREE_COLUMNS = 8  # in more, a matrix product is quicker than a k-d tree
_MOST_VARIANCE = 0.15  # of a standardised number among copies; a whole category has far more
_LEAST_CLUMPING = 1.5  # times the links that chance gives; a third of them are then copies
_NEARLY_MOST = 0.7  # of the largest total nugget
_FEWEST_GROUPS = 20  # effective ones; with fewer, the links have joined most rows
_LEAST_SHARE = 0.3  # of the variance; neighbours share a smaller part through a local fault
# The radii that are tried, as quantiles of the links' lengths.
_LINKED_SHARES = (1.0, 0.9, 0.75, 0.6, 0.45, 0.3, 0.2, 0.1, 0.03, 0.01, 0.003)


def copy_radius(errors: Errors, points: np.ndarray) -> float | None:
    """The distance within which rows are copies of each other, or None if there are no copies.

    Several radii are tried, and single linkage forms the groups of each. Of the radii whose groups
    share about as much noise as the best one's, the largest is taken.
    `points` are the rows' standardised features.
    """
    neighbour, distance = _nearest(points)
    semivariances = (errors.values[:, None] - errors.values[neighbour]) ** 2 / 2
    numbers = points[:, ~errors.is_category[: points.shape[1]]]
    trials = []
    for radius in np.unique(np.quantile(distance, _LINKED_SHARES, method="lower")):
        is_link = distance <= radius
        # The errors have variance 1. If linked rows are not alike, there is no need to group them.
        if not (semivariances[is_link].mean(axis=0) < 1 - _LEAST_SHARE).any():
            continue
        of_row = _linked(neighbour, is_link)
        if effective_size(np.bincount(of_row)) < _FEWEST_GROUPS:
            continue
        if _variance_within(numbers, of_row) > _MOST_VARIANCE:
            continue
        groups = _with_neighbours(of_row, points)
        trials.append((nugget(errors.values, groups).total.max(), radius, groups))
    if not trials:
        return None

    # Rows that are close by chance are no copies. Shuffling the columns shows how close that is.
    _, by_chance = _nearest(np.random.default_rng(0).permuted(points, axis=0))
    can_shuffle = points.shape[1] > 1
    # A radius that is too small parts some copies, which is worse than joining a few strangers.
    most = max(total for total, _, _ in trials)
    for total, radius, groups in reversed(trials):
        if total < _NEARLY_MOST * most:
            continue
        n_links = np.sum(distance <= radius)
        if can_shuffle and n_links < _LEAST_CLUMPING * np.sum(by_chance <= radius):
            continue
        if share_noise(errors, groups, _LEAST_SHARE):
            return float(radius)
    return None


def _variance_within(numbers: np.ndarray, of_row: np.ndarray) -> float:
    """The pooled variance within the groups, averaged over the columns."""
    sizes = np.bincount(of_row)
    centres = sum_by(of_row, numbers, len(sizes)) / sizes[:, None]
    squares = ((numbers - centres[of_row]) ** 2).sum(axis=0)
    return float(squares.mean() / max(len(numbers) - len(sizes), 1))


def _with_neighbours(of_row: np.ndarray, points: np.ndarray) -> Groups:
    """The groups, each with those whose centres are nearest and some that lie farther out."""
    sizes = np.bincount(of_row)
    centres = sum_by(of_row, points, len(sizes)) / sizes[:, None]
    # Only groups of several rows enter the nugget, so the others need no neighbours.
    ranked = np.zeros((len(sizes), _BEYOND.stop), dtype=np.intp)
    ranked[sizes > 1] = _ranked_neighbours(centres, centres[sizes > 1], _BEYOND.stop)
    return Groups(of_row, adjacent=ranked[:, _ADJACENT], beyond=ranked[:, _BEYOND])


def groups_within(points: np.ndarray, radius: float) -> np.ndarray:
    """Single linkage at this radius, in linear time.

    Neighbours are sought within pieces of nearby rows. A piece's edge may cut a group, so that is
    done twice, with different random pieces.
    """
    rng = np.random.default_rng(0)
    neighbour = np.tile(np.arange(len(points))[:, None], 2 * _N_NEIGHBOURS)
    distance = np.zeros(neighbour.shape)
    for links in (slice(_N_NEIGHBOURS), slice(_N_NEIGHBOURS, None)):
        for piece in _pieces(points, rng):
            own, distance[piece, links] = _nearest(points[piece])
            neighbour[piece, links] = piece[own]
    return _linked(neighbour, distance <= radius)


def one_piece(points: np.ndarray) -> np.ndarray:
    """The numbers of at most `PIECE_ROWS` nearby rows. A random sample would part the copies."""
    rng = np.random.default_rng(0)
    rows = np.arange(len(points))
    while len(rows) > PIECE_ROWS:
        rows = _halves(points, rows, rng)[rng.integers(2)]
    return np.sort(rows)


def _pieces(points: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """The leaves of a random projection tree."""
    pieces = [np.arange(len(points))]
    while len(pieces[0]) > PIECE_ROWS:
        pieces = [half for rows in pieces for half in _halves(points, rows, rng)]
    return pieces


def _halves(points: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """The rows on either side of their median along a random direction."""
    along = points[rows] @ rng.normal(size=points.shape[1])
    return np.array_split(rows[np.argpartition(along, len(rows) // 2)], 2)


def _nearest(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest other rows and their distances, both of shape (row, neighbour)."""
    neighbour = _ranked_neighbours(points, points, _N_NEIGHBOURS + 1)[:, 1:]
    return neighbour, np.linalg.norm(points[neighbour] - points[:, None], axis=2)


def _ranked_neighbours(sites: np.ndarray, points: np.ndarray, n_nearest: int) -> np.ndarray:
    """The sites that are nearest to each point, the nearest first."""
    if sites.shape[1] <= _MOST_TREE_COLUMNS:
        return KDTree(sites).query(points, k=n_nearest)[1]
    distances = (sites**2).sum(axis=1) - 2 * points @ sites.T  # squared, less a row's constant
    nearest = np.argpartition(distances, n_nearest, axis=1)[:, :n_nearest]
    order = np.argsort(np.take_along_axis(distances, nearest, axis=1), axis=1)
    return np.take_along_axis(nearest, order, axis=1)


def _linked(neighbour: np.ndarray, is_link: np.ndarray) -> np.ndarray:
    """The connected components of the graph in which a row is joined to some of its neighbours."""
    rows, which = np.nonzero(is_link)
    shape = len(neighbour), len(neighbour)
    graph = coo_array((np.ones(len(rows)), (rows, neighbour[rows, which])), shape)
    return connected_components(graph, directed=False)[1]
