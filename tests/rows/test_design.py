import numpy as np
import pytest
import xarray as xr

from trustkit.rows.design import SamplingDesign

DESIGN = SamplingDesign(5, np.array([1.0, 2, 3, 4, 10]), np.array([0, 1, 1, 2, 2]))


def test_a_mean_worked_by_hand():
    values = np.array([2.0, 2, 0, 1, 1])
    assert DESIGN.mean(values) == 1
    assert DESIGN.mean(values, inside=values != 1) == 1
    assert DESIGN.mean(values, inside=np.array([1, 2])) == 0.8
    assert SamplingDesign(5).mean(values) == 1.2


def test_a_slice_keeps_its_weights_and_numbers_its_clusters_anew():
    part = DESIGN[np.array([False, False, True, True, True])]
    assert (len(part), part.n_units) == (3, 2)
    np.testing.assert_array_equal(part.clusters, [0, 1, 1])
    np.testing.assert_array_equal(part.unit_weights, [3, 14])


def test_folds_keep_clusters_whole_and_are_about_equal():
    rng = np.random.default_rng(0)
    clusters = rng.permutation(np.repeat(np.arange(60), rng.integers(1, 20, 60)))
    folds = SamplingDesign(len(clusters), clusters=clusters).folds(5, rng)
    assert len(set(zip(clusters, folds, strict=True))) == 60
    assert np.ptp(np.bincount(folds)) <= np.bincount(clusters).max()


def test_one_cluster_has_no_folds():
    with pytest.raises(ValueError, match="at least 2 clusters"):
        SamplingDesign(3, clusters=np.zeros(3, int)).folds(5, np.random.default_rng(0))


def test_a_design_is_saved_whole():
    given = {"dependence": "given", "dependence_columns": "[]"}
    loaded = SamplingDesign.from_dataset(xr.Dataset(DESIGN.to_variables() | given))
    np.testing.assert_array_equal(loaded.weights, DESIGN.weights)
    np.testing.assert_array_equal(loaded.clusters, DESIGN.clusters)
