"""The nearest of some sites, and the audited rows that a new row is the same as, like or near."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.cluster.vq import vq
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from trustkit.regions.partitions import padded_bounds
from trustkit.rows.basis import gaussian_kernel
from trustkit.rows.checked import Rows
from trustkit.rows.coding import Coding, column_scales
from trustkit.rows.features import Features
from trustkit.rows.series import UNSEEN
from trustkit.support.computing import spread_rows

_MOST_TREE_COLUMNS = 4  # in more, a tree visits nearly every site, and a matrix product is faster
_BLOCK = 512  # points whose distances to all sites fit the cache
_FEWEST_THREADED = 5000  # points; fewer do not repay starting the threads
_N_LANDMARKS = 1000  # enough to outline a cloud of rows, and small in a saved file
_N_STAND_INS = 1000  # rows among which a like one is sought; a stand-in need only be rough
_SLACK = 1.25  # new rows from the same source fall a little beyond the audited ones


def nearest_site(
    sites: np.ndarray, points: np.ndarray, scale: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each point: the nearest site and its distance, with columns divided by `scale`."""
    sites, points = (sites - sites[0]) / scale, (points - sites[0]) / scale
    if sites.shape[1] <= _MOST_TREE_COLUMNS or not len(points):
        workers = -1 if len(points) > _FEWEST_THREADED else 1
        return KDTree(sites, balanced_tree=False).query(points, workers=workers)[::-1]
    blocks = (points[start : start + _BLOCK] for start in range(0, len(points), _BLOCK))
    owner = np.concatenate([vq(block, sites, check_finite=False)[0] for block in blocks])
    return owner, np.linalg.norm(points - sites[owner], axis=1)


def landmark_variables(features: Features) -> dict[str, Any]:
    """Balls around a sample of the rows, which cover all of them and the small gaps between."""
    if not features.columns.names:
        return {}
    values = _filled(features.values, features.values)
    variables: dict[str, Any] = {
        "bounds": (("feature", "end"), padded_bounds(values)),
        "scale": ("feature", column_scales(values)),
    }
    is_number = ~features.columns.is_category
    if not is_number.any():
        return variables
    chosen = np.random.default_rng(0).choice(len(values), min(len(values), _N_LANDMARKS), False)
    landmarks = np.unique(values[chosen] * is_number, axis=0)
    sites, scale = landmarks[:, is_number], variables["scale"][1][is_number]
    owner, gap = nearest_site(sites, values[:, is_number], scale)
    to_next = np.sort(cdist(sites / scale, sites / scale))[:, min(3, len(sites) - 1)]
    reach = _SLACK * np.maximum(to_next, np.median(to_next))
    np.maximum.at(reach, owner, _SLACK * gap)
    return variables | {
        "landmark_site": (("landmark", "feature"), landmarks),
        "landmark_reach": ("landmark", reach),
    }


def is_familiar(result: xr.Dataset, features: Features) -> np.ndarray:
    """Inside the box, with known categories and gaps, and within reach of any landmarks."""
    values, is_number = features.values, ~features.columns.is_category
    familiar = (values[:, ~is_number] != UNSEEN).all(axis=1)
    if (gaps := np.isnan(values)).any():
        audited = result["x"].values
        familiar &= ~(gaps & ~np.isnan(audited).any(axis=0)).any(axis=1)
        values = _filled(values, audited)
    if "bounds" in result:
        low, high = result["bounds"].values.T
        familiar &= ((low <= values) & (values <= high))[:, is_number].all(axis=1)
    if "landmark_site" in result:
        sites, scale = result["landmark_site"].values, result["scale"].values
        owner, gap = nearest_site(sites[:, is_number], values[:, is_number], scale[is_number])
        familiar &= gap <= result["landmark_reach"].values[owner]
    return familiar


def _filled(values: np.ndarray, audited: np.ndarray) -> np.ndarray:
    """Missing values as the mean of their column's audited ones."""
    means = np.nansum(audited, axis=0) / np.maximum((~np.isnan(audited)).sum(axis=0), 1)
    return np.where(np.isnan(values), means, values)


def similar_rows(known: Features, values: np.ndarray) -> np.ndarray:
    """For each new row: a known row with the same features, or else the nearest of a sample."""
    nearest = same_rows(known.values, values)
    sample, columns = spread_rows(len(known), _N_STAND_INS), range(values.shape[1])
    coding = Coding.learn(known.columns, known.values[sample])
    sites = coding.points(coding.filled(known.values[sample]), columns)
    others = np.flatnonzero(nearest < 0)
    for block in np.split(others, range(_BLOCK, len(others), _BLOCK)):
        points = coding.points(coding.filled(values[block]), columns)
        likeness = gaussian_kernel(points, sites, n_coded=coding.n_coded(columns))
        nearest[block] = sample[likeness.argmax(axis=1)]
    return nearest


def has_stand_ins(rows: Rows) -> bool:
    """Whether a like row's prediction is a fair guess: nearer than a random row's, by half."""
    if not rows.x.columns.names or len(rows) < 2:
        return False
    some = rows[spread_rows(len(rows), 2 * _N_STAND_INS)]
    known, new = some[::2], some[1::2]
    stated = new.prediction.expected()
    stand_ins = known.prediction[similar_rows(known.x, new.x.values)].expected()
    return bool(np.mean((stated - stand_ins) ** 2) <= stated.var(axis=0).mean() + 1e-12)


def same_rows(known: np.ndarray, table: np.ndarray) -> np.ndarray:
    """Where each row of `table` first stands among the `known` ones, or -1."""
    distinct, firsts = np.unique(fingerprints(known), return_index=True)
    return np.append(firsts, -1)[pd.Index(distinct).get_indexer(fingerprints(table))]


def fingerprints(table: np.ndarray) -> np.ndarray:
    return pd.util.hash_pandas_object(pd.DataFrame(table), index=False).to_numpy()
