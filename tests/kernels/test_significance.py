from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import trustkit as tk
from benchmarks.simulations import elce as problems
from benchmarks.simulations import elce_trials as study
from tests.kernels.oracle import embed, kernel_matrix, mixed_table, pair_mean
from tests.levels import assert_level_holds
from trustkit.kernels.sweep import BandwidthSweep

MISSING_FEATURE = problems.TUNED["missing feature"][0]


def draw(problem, n, d=2):
    return problem(np.random.default_rng(0), n, d)


@pytest.mark.parametrize(
    ("n", "d", "bandwidth", "is_exact", "tolerance"),
    [
        (600, 2, 1.0, True, 1e-5),
        (2500, 10, 1.0, True, 1e-4),
        (2500, 2, 1.0, False, 1e-3),
        (5000, 2, 0.25, False, 0.03),
        (5000, 2, 0.02, False, 0.2),
        (5000, 10, 3.0, False, 0.03),
        (5000, 50, 7.0, False, 0.2),
    ],
)
def test_statistic_follows_the_exact_elce(n, d, bandwidth, is_exact, tolerance):
    arguments = draw(MISSING_FEATURE, n, d)
    result = tk.elce_test(*arguments, bandwidth=bandwidth, n_resamples=9, rng=0)
    exact = tk.elce(*arguments, bandwidth=bandwidth)
    assert result.statistic.item() == pytest.approx(exact, rel=tolerance)
    assert (result.approximation == "none") == is_exact


def test_the_default_reports_the_plain_elce_at_each_bandwidth():
    rng = np.random.default_rng(0)
    x = mixed_table(rng, 400)
    arguments = x, rng.random(400) < x.age / 100, tk.Probabilities(rng.random(400))
    result = tk.elce_test(*arguments, n_resamples=9, rng=0)
    exact = [tk.elce(*arguments, bandwidth=width) for width in result.bandwidth.values]
    assert len(exact) >= 2
    assert result.elce.values == pytest.approx(exact, rel=0.03)
    assert result.statistic == result.score.max()


def test_null_has_the_variance_that_theory_gives():
    x, y, prediction = draw(problems.dense_cluster, 1500)
    null = tk.elce_test(x, y, prediction, bandwidth=1, n_resamples=4000, rng=0).null_distribution
    variance = prediction.p * (1 - prediction.p)
    spread = np.sqrt(2 * pair_mean(kernel_matrix(embed(x), 1) ** 2, variance) / (1500 * 1499))
    assert len(np.unique(null)) > 3900  # later batches draw afresh
    assert abs(null.mean()) < 4 * spread / np.sqrt(4000)
    assert null.std().item() == pytest.approx(spread, rel=0.1)


def test_pvalue_with_ties_equals_the_enumerated_one():
    x, p, y = ["a"] * 3 + ["b"] * 3, np.full(6, 0.3), np.array([1, 1, 0, 0, 0, 0])
    kernel, outcomes = kernel_matrix(embed(x), 1), np.array(list(np.ndindex(*[2] * 6)))
    at_least = [pair_mean(kernel, o - p) > pair_mean(kernel, y - p) - 1e-12 for o in outcomes]
    exact = np.where(outcomes, p, 1 - p).prod(axis=1) @ at_least
    result = tk.elce_test(x, y, tk.Probabilities(p), bandwidth=1, n_resamples=20_000, rng=0)
    assert result.pvalue.item() == pytest.approx(exact, abs=0.015)


@pytest.mark.parametrize("name", problems.CALIBRATED)
def test_level_holds_for_each_calibrated_model(name):
    rng = np.random.default_rng(0)
    assert_level_holds(lambda: study.rejects(rng, problems.CALIBRATED[name], 80, n_resamples=39))


def test_pvalues_of_calibrated_models_are_uniform():
    rng = np.random.default_rng(0)
    pvalues = np.array(
        [
            [tk.elce_test(*problem(rng, 80, 2), n_resamples=39, rng=rng).pvalue for _ in range(30)]
            for problem in problems.CALIBRATED.values()
        ]
    )
    assert (pvalues <= 0.05).sum() <= stats.binom.isf(0.01, pvalues.size, 0.05)
    assert stats.kstest(pvalues.ravel() - 0.5 / 40, "uniform").pvalue > 0.01


@pytest.mark.parametrize("name", [*problems.TUNED, *problems.UNTUNED])
def test_faults_are_found_with_twice_the_studys_rows(name):
    problem, n = (problems.TUNED | problems.UNTUNED)[name]
    assert study.share(partial(study.rejects, problem=problem, n=2 * n), 2, name) == 1


def test_a_fault_in_one_column_of_fifty_is_found_and_named():
    result = tk.elce_test(*draw(problems.TUNED["fast wave"][0], 5000, 50), n_resamples=99, rng=0)
    assert result.pvalue == 0.01
    assert result.rung_kernel[result.score.argmax("rung")] == "column x2"


def test_permuting_understates_the_null_when_variances_differ():
    x, y, prediction = draw(problems.dense_cluster, 1000)
    simulated, permuted = (
        tk.elce_test(x, y, prediction, bandwidth=0.2, null=null, rng=0).null_distribution
        for null in ("simulate", "permutation")
    )
    rng, kernel = np.random.default_rng(1), kernel_matrix(embed(x), 0.2) - np.eye(1000)
    shuffled = np.array([rng.permutation(y - prediction.p) for _ in range(999)])
    by_hand = ((shuffled @ kernel) * shuffled).sum(axis=1) / (1000 * 999)
    assert stats.ks_2samp(permuted, by_hand).pvalue > 0.001
    assert permuted.std() < simulated.std() / 2


def test_bound_is_the_talks_formula():
    x, y, prediction = np.arange(400) % 2, np.ones(400), tk.Probabilities(np.full(400, 0.4))
    result = tk.elce_test(x, y, prediction, bandwidth=1, null="bound")
    expected = np.exp(-(tk.elce(x, y, prediction) ** 2) * 400 / 8)
    assert result.pvalue.item() == pytest.approx(expected, rel=1e-4)
    multiscale = tk.elce_test(x, y, prediction, null="bound")
    each = np.exp(-(multiscale.elce.values**2) * 400 / 8)
    assert multiscale.pvalue.item() == pytest.approx(len(each) * each.min())


@pytest.mark.parametrize("null", ["simulate", "permutation"])
def test_one_impossible_outcome_refutes_the_model(null):
    x, y, prediction = draw(problems.binary(lambda x: x[0]), 200)
    p = np.r_[1.0 - y[0], prediction.p[1:]]
    result = tk.elce_test(x, y, tk.Probabilities(p), null=null, n_resamples=99, rng=0)
    assert (result.n_impossible, result.pvalue) == (1, 0.01)


def test_a_kernel_on_an_ensemble_does_not_blame_it_for_its_own_noise():
    arguments = draw(problems.small_ensemble, 3000)
    assert tk.elce_test(*arguments, n_resamples=199, rng=0).pvalue > 0.005
    on_prediction = {"bandwidth": 5, "prediction_bandwidth": 0.3}
    assert tk.elce_test(*arguments, **on_prediction, n_resamples=199, rng=0).pvalue > 0.005


def test_draws_are_not_those_that_made_the_data_from_the_same_seed():
    rng = np.random.default_rng(0)
    x = rng.random(1000)
    y, prediction = rng.poisson(0.3, 1000), tk.Distribution(stats.poisson(np.full(1000, 0.3)))
    assert tk.elce_test(x, y, prediction, n_resamples=199, rng=0).pvalue > 0.005


def test_intervals_and_several_outputs_are_tested_too():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=500), rng.normal(size=(500, 2))
    wider = noise * np.where(x > 0, 1.8, 1)[:, None]
    interval = tk.Interval(np.full(500, -1.645), 1.645, level=0.9)
    normal = tk.Normal(np.zeros((500, 2)), cov=np.eye(2))
    for prediction, column in ((interval, 0), (normal, slice(None))):
        sound, faulty = (tk.elce_test(x, y[:, column], prediction, rng=0) for y in (noise, wider))
        assert faulty.pvalue == 0.001 < sound.pvalue


@pytest.mark.parametrize("null", ["simulate", "permutation", "bound"])
@pytest.mark.parametrize(
    ("x", "y", "p"),
    [
        ([0, 1], [0, 1], [0.5, 0.5]),
        (np.full(30, 0.1), np.arange(30) % 2, np.full(30, 0.5)),
        (np.linspace(0, 1, 30), np.zeros(30), np.zeros(30)),
        (["a"] * 30, np.zeros(30), np.full(30, 0.001)),
    ],
)
def test_tables_that_say_nothing_raise_no_alarm(x, y, p, null):
    result = tk.elce_test(x, y, tk.Probabilities(p), null=null, rng=0)
    assert np.isfinite(result.statistic)
    assert result.pvalue > 0.4


def test_an_absurd_outlier_gives_an_alarm_and_not_nan():
    x, y, prediction = draw(problems.regression(), 100)
    assert tk.elce_test(x, np.r_[1e30, y[1:]], prediction, rng=0).pvalue == 0.001


def test_units_and_origins_do_not_matter():
    x, y, prediction = draw(MISSING_FEATURE, 200)
    plain, moved = (tk.elce_test(v, y, prediction, rng=0) for v in (x, x * [1e-6, 5] + [0, 4e6]))
    assert moved.statistic.item() == pytest.approx(plain.statistic.item(), rel=1e-3)


def test_omitted_rows_are_counted_and_labels_kept():
    x, y, prediction = draw(MISSING_FEATURE, 60)
    table = pd.DataFrame(x, index=[f"row {i}" for i in range(60)])
    table.iloc[3, 0], keep = np.nan, np.arange(60) != 3
    with pytest.raises(ValueError, match="nan_policy"):
        tk.elce_test(table, y, prediction)
    with pytest.warns(UserWarning, match="Omitted 1 of 60"):
        result = tk.elce_test(table, y, prediction, nan_policy="omit", rng=0)
    assert result.n_omitted == 1
    assert result["sample"].values.tolist() == table.index[keep].tolist()
    assert result.statistic == tk.elce_test(x[keep], y[keep], prediction[keep], rng=0).statistic


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"null": "bound"},
        {"null": "permutation", "bandwidth": 0.7},
        {"prediction_bandwidth": 0.2},
        {"clusters": np.arange(120) % 30},
    ],
)
def test_a_reloaded_result_is_whole_and_its_slider_uses_the_same_draws(tmp_path, options):
    rng = np.random.default_rng(0)
    arguments = mixed_table(rng, 120), rng.integers(2, size=120), tk.Probabilities(rng.random(120))
    result = tk.elce_test(*arguments, n_resamples=49, **options)
    result.to_netcdf(tmp_path / "test.nc")
    reloaded = xr.load_dataset(tmp_path / "test.nc")
    xr.testing.assert_identical(reloaded, result)
    again = partial(tk.elce_test, *arguments, n_resamples=49, rng=int(reloaded.seed))
    xr.testing.assert_identical(again(**options), result)
    sweep = BandwidthSweep(reloaded)
    for bandwidth in (sweep.start, sweep.bandwidths[1], 0.37):
        step, direct = sweep.at(bandwidth), again(**{**options, "bandwidth": bandwidth})
        assert step.statistic == pytest.approx(direct.statistic.item(), rel=1e-4)
        assert step.null == pytest.approx(direct.null_distribution.values, rel=1e-3, abs=1e-8)
        assert step.pvalue == pytest.approx(direct.pvalue.item())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"null": "bootstrap"}, "null must be one of"),
        ({"null": "bound"}, "bounded residuals"),
        ({"n_resamples": 0}, "n_resamples must be a whole number"),
        ({"n_resamples": 10**7}, "limit is 100,000 resamples"),
        ({"prediction_bandwidth": 0}, "prediction_bandwidth must be a positive number"),
        ({"clusters": np.arange(60) % 3}, "at least 10 clusters"),
        ({"clusters": np.arange(60) % 20, "null": "permutation"}, "independent rows"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        tk.elce_test(*draw(problems.regression(), 60), **options)
