from functools import partial

import numpy as np
import pytest

import trustkit as tk
from benchmarks.simulations import elce as problems
from benchmarks.simulations import elce_trials as study
from tests.kernels.oracle import embed, kernel_matrix, pair_mean
from tests.levels import assert_level_holds
from trustkit.kernels import clustered


def test_only_pairs_from_different_clusters_count():
    x, y, prediction, clusters = problems.clustered(np.random.default_rng(0), "common", fault=1)
    result = tk.elce_test(x, y, prediction, bandwidth=1, clusters=clusters, n_resamples=9)
    exact = pair_mean(kernel_matrix(embed(x), 1), y - prediction.p, clusters[:, None] != clusters)
    assert result.statistic.item() == pytest.approx(exact, rel=1e-3)
    assert result.null == "clusters"


def test_cutting_clusters_and_rows_into_pieces_changes_nothing(monkeypatch):
    *arguments, clusters = problems.clustered(np.random.default_rng(0), "regression")
    test = partial(tk.elce_test, *arguments, clusters=clusters, n_resamples=19, rng=0)
    whole = test().null_distribution.values
    monkeypatch.setattr(clustered, "_CLUSTERS_AT_ONCE", 7)
    monkeypatch.setattr(clustered, "PIECE_ROWS", 50)
    assert test().null_distribution.values == pytest.approx(whole, rel=1e-3)


@pytest.mark.parametrize("p", [0.1, 0.4])
def test_null_equals_all_flips_of_signs_at_no_less_than_the_predicted_variance(p):
    rng = np.random.default_rng(0)
    x, clusters = rng.normal(size=(200, 2)), np.arange(200) // 20
    y = rng.random(200) < 0.2
    options = {"bandwidth": 1, "clusters": clusters, "n_resamples": 5000, "rng": 0}
    with pytest.warns(UserWarning, match="10 clusters weigh"):
        result = tk.elce_test(x, y, tk.Probabilities(np.full(200, p)), **options)
    kernel, apart = kernel_matrix(embed(x), 1), clusters[:, None] != clusters
    flips = 1 - 2 * np.array(list(np.ndindex(*[2] * 10)))[:, clusters]
    null = [pair_mean(kernel, signs * (y - p), apart) for signs in flips]
    shortfall = p * (1 - p) / np.mean((y - p) ** 2)
    assert (shortfall > 1) == (p > 0.2)
    expected = max(shortfall, 1) * np.quantile(null, [0.1, 0.5, 0.9])
    assert np.quantile(result.null_distribution, [0.1, 0.5, 0.9]) == pytest.approx(
        expected, rel=0.1
    )


def test_clusters_that_happen_to_miss_their_rare_events_raise_no_alarm():
    """Were each of the 20 clusters one row, 12% of calibrated tables would hold no event."""
    x, clusters = np.random.default_rng(0).normal(size=600), np.arange(600) // 30
    prediction = tk.Probabilities(np.full(600, 0.1))
    for n_events in (0, 3):
        y = np.arange(600) < n_events
        assert tk.elce_test(x, y, prediction, clusters=clusters, rng=0).pvalue > 0.05


@pytest.mark.parametrize(("kind", "unequal"), [("rare", False), ("regression", True)])
def test_level_holds(kind, unequal):
    rng = np.random.default_rng(0)
    assert_level_holds(lambda: study.rejects_clustered(rng, kind, unequal=unequal))


def test_ignoring_clusters_raises_false_alarms_and_heeding_them_keeps_power():
    assert study.share(partial(study.rejects_ignoring_clusters, kind="regression"), 6, "") > 0.5
    assert study.share(partial(study.rejects_clustered, kind="common", fault=0.8), 4, "") == 1


def test_one_giant_cluster_draws_a_warning():
    arguments = problems.regression()(np.random.default_rng(0), 100, 2)
    with pytest.warns(UserWarning, match="weigh as much as 2"):
        tk.elce_test(*arguments, clusters=np.minimum(np.arange(100), 30), n_resamples=9)
