import sys
from itertools import product

import numpy as np
import pytest

import trustkit as tk
from trustkit.regions import merging


def literal_merge(pairs, distance, threshold, min_cells):
    """Section V of the paper word for word, on sets of cells."""

    def touch(a, b):
        return any((i in a and j in b) or (j in a and i in b) for i, j in pairs)

    def absorb(waiting, may_merge):
        done = []
        while waiting:
            region = waiting.pop(0)
            while other := next(
                (o for o in waiting if touch(region, o) and may_merge(region | o)), None
            ):
                waiting.remove(other)
                region |= other
            done.append(region)
        return done

    singles = [frozenset([cell]) for cell in np.argsort(distance).tolist()]
    grown = absorb(singles, lambda cells: np.ptp(distance[list(cells)]) < threshold)
    outliers = absorb([r for r in grown if len(r) < min_cells], lambda cells: True)
    return {r for r in grown if len(r) >= min_cells}, set(outliers)


def row_sets(regions, original_row):
    label = regions.sample_region.values
    sets = [frozenset(original_row[label == k].tolist()) for k in regions.region.values]
    flags = list(zip(sets, regions.is_outlier.values, strict=True))
    return {s for s, outlier in flags if not outlier}, {s for s, outlier in flags if outlier}


@pytest.mark.parametrize(("seed", "has_ties"), list(product(range(8), [False, True])))
def test_equals_the_literal_algorithm_in_any_row_order(seed, has_ties):
    rng = np.random.default_rng(seed)
    x, quantile = rng.random((50, 2)), rng.uniform(0.3, 0.8)
    distance = rng.integers(1, 7, 50).astype(float) if has_ties else rng.exponential(size=50)
    pairs = tk.tessellate(x).edge_cells.values.tolist()
    expected = literal_merge(pairs, distance, np.quantile(distance, quantile), 4)
    for order in (np.arange(50), rng.permutation(50)):
        cells = tk.tessellate(x[order])
        regions = tk.merge_regions(cells, distance[order], quantile=quantile, min_cells=4)
        assert row_sets(regions, order) == expected


@pytest.mark.parametrize(("threshold", "n_regions"), [(0.5, 2), (0.5001, 1)])
def test_figure_5_merges_only_above_one_half(threshold, n_regions):
    cells = tk.tessellate([[0, 0], [0, 1], [1, 0], [1, 1]])
    regions = tk.merge_regions(cells, [0.1, 0.2, 0.5, 0.6], threshold=threshold, min_cells=1)
    assert regions.sizes["region"] == n_regions


def test_joined_outliers_stay_outliers_however_large():
    regions = tk.merge_regions(tk.tessellate(range(30)), np.arange(30.0), threshold=0.5)
    assert regions.n_samples.values.tolist() == [30]
    assert regions.is_outlier.values.tolist() == [True]


def test_a_repeated_input_counts_once_with_its_mean_distance():
    regions = tk.merge_regions(tk.tessellate([0, 0, 0, 1, 2]), [1, 2, 6, 4, 9], min_cells=1)
    assert regions.threshold == 4
    assert regions.n_samples.values.tolist() == [4, 1]


def test_a_threshold_of_zero_warns():
    with pytest.warns(UserWarning, match="threshold is zero.*75%.*Raise quantile"):
        tk.merge_regions(tk.tessellate(range(4)), [0, 0, 0, 1])


@pytest.mark.parametrize(
    ("distance", "options", "message"),
    [
        ([1, 2, 3], {"quantile": 0.5, "threshold": 1}, "not both"),
        ([1, 2, 3], {"quantile": 50}, "between 0 and 1"),
        ([1, 2, 3], {"threshold": np.nan}, "at least 0"),
        ([1, 2, 3], {"min_cells": 0}, "at least 1"),
        ([1, 2], {}, "has 2 against 3"),
        ([1, -2, 3], {}, "zero or more"),
        ([1, np.nan, 3], {}, "finite"),
    ],
)
def test_bad_input(distance, options, message):
    with pytest.raises(ValueError, match=message):
        tk.merge_regions(tk.tessellate([0, 1, 2]), distance, **options)


@pytest.fixture
def as_if_large(monkeypatch):
    """A merge, and a function that repeats it as if it were large enough to start Numba."""
    rng = np.random.default_rng(0)
    cells, distances = tk.tessellate(rng.random((2000, 2))), rng.random(2000)
    interpreted = tk.merge_regions(cells, distances)
    monkeypatch.setattr(merging, "MOST_INTERPRETED_CELLS", 0)
    merging._compiled_walk.cache_clear()
    yield interpreted, lambda: tk.merge_regions(cells, distances)
    merging._compiled_walk.cache_clear()


def test_numba_gives_the_same_regions_and_writes_no_file(as_if_large):
    pytest.importorskip("numba", reason='needs the extra: pip install ".[fast]"')
    interpreted, merge = as_if_large
    assert merge().identical(interpreted)
    walk = merging._compiled_walk()
    assert len(walk.signatures) == 1
    assert walk.stats.cache_path is None


def test_a_large_diagram_merges_without_numba(as_if_large, monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    interpreted, merge = as_if_large
    assert merge().identical(interpreted)
