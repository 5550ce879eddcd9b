"""Weights, missing features and strays in the kernel tests."""

from functools import partial

import dask.array as da
import numpy as np
import pytest

import trustkit as tk
from benchmarks.simulations import elce as problems
from benchmarks.simulations import elce_trials as study
from tests.kernels.oracle import embed, kernel_matrix
from tests.levels import assert_level_holds
from trustkit.kernels import comparison


def weighted_pair_mean(kernel, residuals, weights, clusters):
    pairs = np.outer(weights, weights) * (clusters[:, None] != clusters)
    return np.average(kernel * np.outer(residuals, residuals), weights=pairs)


def test_weighted_elce_equals_the_definition_in_memory_and_on_dask():
    rng = np.random.default_rng(0)
    x, y, prediction, clusters = problems.clustered(rng, "common", fault=1)
    weights = 1e6 * rng.lognormal(size=len(y))
    exact = partial(weighted_pair_mean, kernel_matrix(embed(x), 1), y - prediction.p, weights)
    by_row = exact(np.arange(len(y)))
    assert tk.elce(x, y, prediction, weights=weights) == pytest.approx(by_row)
    test = partial(tk.elce_test, bandwidth=1, n_resamples=9)
    clustered = test(x, y, prediction, weights=weights, clusters=clusters)
    assert clustered.statistic == pytest.approx(exact(clusters), rel=2e-3)
    x, y, p, weights = (da.from_array(each, chunks=400) for each in (x, y, prediction.p, weights))
    lazy = test(x, y, tk.Probabilities(p), weights=weights)
    assert lazy.statistic == pytest.approx(by_row, rel=2e-3)


@pytest.mark.parametrize("exact_rows", [20_000, 10])
def test_comparison_equals_a_literal_jackknife_over_clusters(monkeypatch, exact_rows):
    monkeypatch.setattr(comparison, "_EXACT_ROWS", exact_rows)
    rng = np.random.default_rng(0)
    x, y, first, _ = problems.clustered(rng, "common", fault=1)
    x, y, first, clusters = x[:200], y[:200], first[:200], np.arange(200) // 10
    second, weights = tk.Probabilities(np.full(200, 0.2)), rng.uniform(1, 3, 200)
    kernel = kernel_matrix(embed(x), 1)

    def difference(w):
        a, b = (weighted_pair_mean(kernel, y - p.p, w, clusters) for p in (first, second))
        return a - b

    without_each = [difference(weights * (clusters != k)) for k in range(20)]
    result = tk.compare_elce(x, y, first, second, weights=weights, clusters=clusters)
    assert result.difference == pytest.approx(difference(weights), rel=2e-3)
    assert result.standard_error == pytest.approx(19**0.5 * np.std(without_each), rel=2e-3)


def test_level_holds_with_weights_and_missing_features():
    rng = np.random.default_rng(0)
    assert_level_holds(lambda: study.rejects_survey(rng, problems.regression(), n=100))


def test_a_fault_shows_where_a_feature_is_missing_and_beside_a_stray():
    rng = np.random.default_rng(0)
    x, noise, prediction = rng.normal(size=600), rng.normal(size=600), tk.Normal([0] * 600, std=1)
    test = partial(tk.elce_test, prediction=prediction, n_resamples=199, rng=0, alpha=0.01)
    is_missing = np.arange(600) < 150
    result = test(
        np.where(is_missing, np.nan, x), noise + 0.6 * is_missing - 0.15, nan_policy="keep"
    )
    assert (result.pvalue, result.n_rows, result.alpha) == (0.005, 600, 0.01)
    assert test(np.r_[999, x[1:]], noise + 0.5 * np.sin(3 * x)).pvalue == 0.005
