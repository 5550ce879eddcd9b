from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import trustkit as tk
from benchmarks.simulations.cases import calibrated

TREES = [tk.kdtree_regions, tk.balltree_regions]


def slow_interval_sizes(distance, window, least):
    padded = np.pad(distance, (window // 2, (window - 1) // 2), mode="edge")
    smooth = np.array([padded[i : i + window].sum() for i in range(len(distance))])
    pieces = [len(distance)]
    for level in np.unique(smooth):
        cuts = np.flatnonzero(np.diff(smooth > level)) + 1
        sizes = np.diff([0, *cuts, len(distance)])
        if len(cuts) and (sizes[1:-1] if len(sizes) > 2 else sizes).min() >= least:
            pieces = sizes
            break
    parts = [np.arange(max(s // least, 1) + 1) * s // max(s // least, 1) for s in pieces]
    return [b - a for ends in parts for a, b in pairwise(ends)]


@pytest.mark.parametrize("seed", range(40))
def test_intervals_equal_trying_every_level(seed):
    rng = np.random.default_rng(seed)
    n, window, least = (int(rng.integers(*ends)) for ends in [(5, 300), (1, 20), (1, 40)])
    distance = abs(rng.integers(-9, 10, n).cumsum()).astype(float)
    order = rng.permutation(n)
    regions = tk.interval_regions(order / 7, distance[order], window=window, min_samples=least)
    assert regions.n_samples.values.tolist() == slow_interval_sizes(distance, window, least)
    assert (tk.locate(regions, order / 7).values == regions.sample_region.values).all()


def test_equal_inputs_share_an_interval():
    x = np.repeat([1, 2, 3], [500, 10, 490])
    regions = tk.interval_regions(x, np.random.default_rng(0).random(1000))
    assert (pd.Series(regions.sample_region.values).groupby(x).nunique() == 1).all()
    assert (regions.n_samples > 0).all()


@pytest.mark.parametrize("make", TREES)
@pytest.mark.parametrize("n_columns", [1, 2, 9])
def test_leaves_hold_20_to_40_rows_and_locate_their_own(make, n_columns):
    x = np.random.default_rng(0).lognormal(size=(1500, n_columns)) + 1e6
    tree = make(x)
    assert 20 <= tree.n_samples.min() <= tree.n_samples.max() <= 40
    assert (tk.locate(tree, x).values == tree.sample_region.values).all()
    assert np.bincount(tree.coarse_region, tree.n_samples).tolist() == [375] * 4


def test_kd_leaves_are_boxes_that_hold_no_other_row():
    x = np.random.default_rng(1).normal(size=(500, 3))
    leaf = tk.kdtree_regions(x).sample_region.values
    for k in np.unique(leaf):
        inside = ((x[leaf == k].min(axis=0) <= x) & (x <= x[leaf == k].max(axis=0))).all(axis=1)
        assert (inside == (leaf == k)).all()


@pytest.mark.parametrize("make", TREES)
def test_identical_rows_stay_in_one_leaf(make):
    assert make(np.ones((100, 2))).n_samples.values.tolist() == [100]


def test_multiscale_score_by_hand():
    x, y = np.array([0.0, 2, 10, 14]), np.array([1.0, -1, 3, -3])
    scored = tk.score_regions(tk.balltree_regions(x, leaf_size=2), y, tk.Normal(0 * y, std=1))
    root_uce, root_radius = 4, 7.5
    by_row = [
        (uce / r + root_uce / root_radius) / (1 / r + 1 / root_radius)
        for uce, r in [(0, 1), (8, 2)]
    ]
    np.testing.assert_allclose(scored.multiscale_uce.values[scored.sample_region[[0, 2]]], by_row)


@pytest.mark.parametrize("make", TREES)
def test_trees_earn_trust_at_the_coarse_size(make):
    x, y, prediction, *_ = calibrated("normal", 3000, np.random.default_rng(2))
    scored = tk.score_regions(make(x), y, prediction)
    assert (scored.coarse_verdict == "trusted").mean() >= 0.75
    assert not (scored.verdict == "trusted").any()


def test_groups_are_the_combinations_that_occur():
    labels = pd.DataFrame({"sex": list("MFMM"), "ward": [2, 10, 10, 2]})
    groups = tk.group_regions(labels)
    assert groups.description.values.tolist() == [
        "sex F and ward 10",
        "sex M and ward 2",
        "sex M and ward 10",
    ]
    new = pd.DataFrame(
        {"other": 0, "ward": [10.0, 2.0, 3.0], "sex": list("MFM")}, index=list("abc")
    )
    assert tk.locate(groups, new).to_series().to_dict() == {"a": 2, "b": -1, "c": -1}


def test_voronoi_locates_by_nearest_row_inside_the_box():
    x, y, prediction, reference, _ = calibrated("normal", 300, np.random.default_rng(3))
    result = tk.trust_regions(x, y, prediction, reference)
    new = np.random.default_rng(4).uniform(-0.95, 0.95, (50, 2))
    nearest = ((new[:, None] - x.to_numpy()) ** 2).sum(axis=2).argmin(axis=1)
    located = tk.locate(result, np.vstack([new, [5, 0]]))
    expected = result.sample_region.values[nearest]
    assert located.values.tolist() == [*expected, -1]
    assert located.verdict.values.tolist() == [*result.verdict.values[expected], "unknown"]


@pytest.mark.parametrize("make", TREES)
def test_a_hole_in_the_data_is_unfamiliar(make):
    x = np.random.default_rng(5).uniform(-1, 1, (6000, 2))
    x = x[np.hypot(*x.T) > 0.5]
    tree = make(x[:3000])
    assert tk.locate(tree, [[0, 0], [0.2, 0.1], [3, 0]]).values.tolist() == [-1, -1, -1]
    assert (tk.locate(tree, x[3000:]) >= 0).mean() > 0.99


def test_locate_names_missing_columns_and_keeps_missing_rows_in_place():
    tree = tk.kdtree_regions({"a": [1.5, 2.5], "b": [1.5, 3.5]})
    with pytest.raises(ValueError, match=r"columns \['a', 'b'\], but has \['a', 'c'\]"):
        tk.locate(tree, {"a": [1], "c": [1]})
    with pytest.warns(UserWarning, match="Omitted 1"):
        located = tk.locate(tree, [[np.nan, 2], [1.5, 1.5]], nan_policy="omit")
    assert located.values.tolist() == [-1, 0]
