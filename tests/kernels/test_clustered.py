from functools import partial

import numpy as np
import pytest
from scipy import stats

import trustkit as tk
from benchmarks import elce as study
from benchmarks import elce_problems as problems
from tests.kernels.oracle import embed, kernel_matrix, pair_mean
from trustkit.kernels import clustered
from trustkit.kernels.clustered import ClusterBootstrap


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


def test_resampled_sums_equal_a_literal_bootstrap():
    rng = np.random.default_rng(0)
    codes = np.r_[np.arange(12), rng.integers(12, size=60)]
    bootstrap = ClusterBootstrap(codes, 5, rng)
    sizes, sums = np.bincount(codes), np.bincount(codes, rng.normal(size=72) + codes / 3)

    def centred(sums, sizes):
        return sums - sizes * sums.sum() / sizes.sum()

    draws = [np.repeat(np.arange(12), counts) for counts in bootstrap.counts.T]
    moments = bootstrap.moments(sums[:, None])
    deviations = [centred(sums, sizes)[drawn].sum() for drawn in draws]
    scatters = [np.square(centred(sums[drawn], sizes[drawn])).sum() for drawn in draws]
    assert bootstrap.deviation(moments)[0] == pytest.approx(deviations)
    assert bootstrap.scatter(moments)[0] == pytest.approx(scatters)


@pytest.mark.parametrize(("kind", "unequal"), [("rare", False), ("regression", True)])
def test_level_holds(kind, unequal):
    trial = partial(study.rejects_clustered, kind=kind, unequal=unequal)
    assert 25 * study.share(trial, 25, kind) <= stats.binom.isf(0.005, 25, 0.05)


def test_ignoring_clusters_raises_false_alarms_and_heeding_them_keeps_power():
    assert study.share(partial(study.rejects_ignoring_clusters, kind="regression"), 6, "") > 0.5
    assert study.share(partial(study.rejects_clustered, kind="common", fault=0.8), 4, "") == 1


def test_one_giant_cluster_draws_a_warning():
    arguments = problems.regression()(np.random.default_rng(0), 100, 2)
    with pytest.warns(UserWarning, match="weigh as much as 2"):
        tk.elce_test(*arguments, clusters=np.minimum(np.arange(100), 30), n_resamples=9)
