"""The distance from a row to the nearest known one, along several numeric columns at once."""

from dataclasses import dataclass

import numpy as np

from trustkit.rows.coding import Coding
from trustkit.support.computing import spread_rows

_N_SITES = 4000  # known rows that are kept; 1,000 cannot tell other counties from the fitted ones
_N_PROBES = 2000  # known rows whose distances set the limits
_FEWEST_ROWS = 20  # fewer say nothing of the upper quantiles of a distance
_TOP_RANK = 200  # ranks are whole numbers up to this, so that a site takes a byte for each column
_MISSING_RANK = 255
_USUAL_LEVEL = 0.9  # the quantile of the known rows' distances at which novelty begins
_RARE_LEVEL = 0.99  # the one at which it is a half
_LEAST_DISTANCE = 0.03 * _TOP_RANK  # in columns of few values, nearly all known distances are 0
_BLOCK = 64  # rows whose distances to all sites fit the cache


@dataclass(frozen=True)
class Neighbours:
    """Some known rows as `sites`, (site, column), in ranks, so that no long tail dominates.

    A distance is the root of the mean of the squared differences, with these `weights`.
    """

    columns: list[int]
    weights: np.ndarray
    sites: np.ndarray
    usual: float  # the distance up to which novelty is 0
    limit: float  # the one from which it is 1

    @classmethod
    def learn(
        cls, coding: Coding, table: np.ndarray, weights: dict[int, float], units: np.ndarray
    ) -> "Neighbours | None":
        """Along the numeric ones of the columns in `weights`. One alone has no combinations."""
        columns = [j for j in weights if not coding.is_category[j]]
        if len(columns) < 2 or len(table) < _FEWEST_ROWS:
            return None
        shares = np.array([weights[j] for j in columns])
        shares /= shares.sum()
        sites = spread_rows(len(table), _N_SITES)
        probes = spread_rows(len(table), _N_PROBES)
        site_ranks = _ranks(coding, table[sites], columns)
        probe_ranks = _ranks(coding, table[probes], columns)
        distances = _nearest(probe_ranks, site_ranks, shares, (units[probes], units[sites]))
        usual, rare = np.quantile(distances, [_USUAL_LEVEL, _RARE_LEVEL]).clip(_LEAST_DISTANCE)
        limit = usual + max(2 * (rare - usual), _LEAST_DISTANCE)
        return cls(columns, shares, site_ranks, float(usual), float(limit))

    def novelty(
        self, coding: Coding, table: np.ndarray, units: np.ndarray | None = None
    ) -> np.ndarray:
        """Of each row. With `units`, these are the known rows, and each one's unit is left out."""
        both_units = None if units is None else (units, units[spread_rows(len(table), _N_SITES)])
        ranks = _ranks(coding, table, self.columns)
        distances = _nearest(ranks, self.sites, self.weights, both_units)
        return ((distances - self.usual) / (self.limit - self.usual)).clip(0, 1)


def _ranks(coding: Coding, table: np.ndarray, columns: list[int]) -> np.ndarray:
    """Each value's place among the known ones, (row, column). Ties get their middle rank."""
    ranks = np.empty((len(table), len(columns)), dtype=np.uint8)
    for position, j in enumerate(columns):
        knots, first, n_tied = np.unique(coding.quantiles[j], return_index=True, return_counts=True)
        levels = (first + (n_tied - 1) / 2) / (n_tied.sum() - 1)
        rank = np.rint(_TOP_RANK * np.interp(table[:, j], knots, levels))
        ranks[:, position] = np.where(np.isnan(table[:, j]), _MISSING_RANK, rank)
    return ranks


def _nearest(
    ranks: np.ndarray,
    sites: np.ndarray,
    weights: np.ndarray,
    units: tuple[np.ndarray, np.ndarray] | None,
) -> np.ndarray:
    """Each row's distance to the nearest site. Given the `units` of both, to one of another unit.

    The search minimises |s|² - 2 p·s, a matrix product. Points are rounded to small whole numbers,
    for which that is exact in single precision, and so the same in any batch and on any processor.
    """
    points = np.rint(ranks * np.sqrt(weights)).astype(np.float32)
    site_points = np.rint(sites * np.sqrt(weights)).astype(np.float32)
    point_terms = np.column_stack([points, np.ones(len(points), np.float32)])
    site_terms = np.vstack([-2 * site_points.T, (site_points**2).sum(axis=1)])
    nearest = np.empty(len(points), dtype=int)
    for start in range(0, len(points), _BLOCK):
        block = slice(start, start + _BLOCK)
        remoteness = point_terms[block] @ site_terms
        if units is not None:
            row_units, site_units = units
            remoteness[row_units[block, None] == site_units] = np.inf
        nearest[block] = remoteness.argmin(axis=1)
    return np.linalg.norm((points - site_points[nearest]).astype(float), axis=1)
