import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import trustkit as tk
from benchmarks.simulations import elce as problems
from benchmarks.simulations import elce_trials as study
from tests.kernels.oracle import embed, kernel_matrix, mixed_table, pair_mean
from trustkit.kernels import comparison, estimate


def test_two_rows_by_hand_and_a_negative_value_is_kept():
    # Standardised, the rows lie at -1 and 1. Their residuals are 0.7 and -0.6.
    value = tk.elce([10, 30], [1, 0], tk.Probabilities([0.3, 0.6]), bandwidth=2)
    assert value == pytest.approx(np.exp(-4 / 8) * 0.7 * -0.6)


@pytest.mark.parametrize("prediction_bandwidth", [None, 0.1])
def test_mixed_columns_equal_the_definition(prediction_bandwidth):
    rng = np.random.default_rng(0)
    x, p, y = mixed_table(rng, 700), rng.random(700), rng.integers(2, size=700)
    kernel = kernel_matrix(embed(x), 0.7)
    if prediction_bandwidth:
        kernel *= kernel_matrix(p[:, None], prediction_bandwidth)
    options = {"bandwidth": 0.7, "prediction_bandwidth": prediction_bandwidth}
    assert tk.elce(x, y, tk.Probabilities(p), **options) == pytest.approx(pair_mean(kernel, y - p))


def test_several_classes_and_regression_equal_the_definition():
    rng = np.random.default_rng(1)
    x, y, classes = problems.three_classes(0.5)(rng, 300, 2)
    expected = pair_mean(kernel_matrix(embed(x), 1), np.eye(3)[y] - classes.p)
    assert tk.elce(x, y, classes) == pytest.approx(expected)
    x, y, normal = problems.regression()(rng, 300, 2)
    z = (y - normal.mean) / normal.std
    expected = pair_mean(kernel_matrix(embed(x), 1), np.column_stack([z, (z**2 - 1) / 2**0.5]))
    assert tk.elce(x, y, normal) == pytest.approx(expected)


def test_mean_is_zero_over_all_outcomes_of_a_calibrated_model():
    x, p = [0.0, 0.3, 1.0, 1.2], np.array([0.1, 0.5, 0.7, 0.8])
    outcomes = np.array(list(np.ndindex(2, 2, 2, 2)))
    values = np.array([tk.elce(x, y, tk.Probabilities(p)) for y in outcomes])
    assert np.where(outcomes, p, 1 - p).prod(axis=1) @ values == pytest.approx(0, abs=1e-15)
    assert values.std() > 0.01


def test_no_matrix_of_all_pairs_is_held():
    arguments = problems.dense_cluster(np.random.default_rng(0), 4000, 2)
    tracemalloc.start()
    tk.elce(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000**2 / 2


def test_a_long_run_is_announced(monkeypatch):
    monkeypatch.setattr(estimate, "_LONG_RUN_ROWS", 99)
    with pytest.warns(UserWarning, match="quadratic"):
        tk.elce(*problems.dense_cluster(np.random.default_rng(0), 100, 2))


@pytest.mark.parametrize("bandwidth", [0, -1, np.nan, np.inf, "wide", None])
def test_a_bad_bandwidth_is_named(bandwidth):
    with pytest.raises(ValueError, match=f"bandwidth must be a positive number.*{bandwidth!r}"):
        tk.elce([0, 1], [0, 1], tk.Probabilities([0.5, 0.5]), bandwidth=bandwidth)


def talk_models(n):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, 2))
    y = rng.random(n) < expit(x.sum(axis=1))
    return x, y, tk.Probabilities(expit(x[:, 0])), tk.Probabilities(expit(0.5 + 1.3 * x[:, 0]))


def test_comparison_equals_a_literal_jackknife():
    x, y, first, second = talk_models(40)
    kernel = kernel_matrix(embed(x), 1)

    def difference(keep):
        part = kernel[np.ix_(keep, keep)]
        return pair_mean(part, (y - first.p)[keep]) - pair_mean(part, (y - second.p)[keep])

    left_out = np.array([difference(np.arange(40) != i) for i in range(40)])
    result = tk.compare_elce(x, y, first, second)
    assert result.elce.values == pytest.approx([tk.elce(x, y, first), tk.elce(x, y, second)])
    assert result.difference == pytest.approx(difference(np.arange(40)))
    assert result.standard_error == pytest.approx(np.sqrt(39 * left_out.var()))


def test_comparison_interval_covers_the_true_difference():
    def second(x):
        return 0.5 + 1.3 * x[:, 0]

    truth = study.true_difference(second)
    coverage = study.share(lambda rng: study.covers(rng, 300, second, truth), 150, "quick")
    assert truth < 0
    assert 0.89 <= coverage < 1  # three standard errors below 0.95


@pytest.mark.parametrize(("bandwidth", "tolerance"), [(1.0, 0.005), (0.2, 0.1)])
def test_comparison_of_many_rows_follows_the_exact_one(monkeypatch, bandwidth, tolerance):
    arguments = talk_models(4500)
    exact = tk.compare_elce(*arguments, bandwidth=bandwidth)
    monkeypatch.setattr(comparison, "_EXACT_ROWS", 1000)
    fast = tk.compare_elce(*arguments, bandwidth=bandwidth)
    assert exact.approximation == "none"
    assert "rank" in fast.approximation.item()
    for name in ("difference", "standard_error"):
        assert fast[name].item() == pytest.approx(exact[name].item(), rel=tolerance)


def test_comparison_matches_classes_by_name_and_refuses_other_kinds():
    x, y, model = problems.three_classes(0.5)(np.random.default_rng(0), 100, 2)
    reordered = tk.Probabilities(model.p[:, ::-1], classes=[2, 1, 0])
    assert tk.compare_elce(x, y, model, reordered).difference == pytest.approx(0, abs=1e-15)
    with pytest.raises(ValueError, match="one kind"):
        tk.compare_elce(x, y, model, tk.Normal(np.zeros(100), std=1))


def test_a_model_equals_itself_with_its_named_outputs_swapped():
    rng = np.random.default_rng(0)
    x, mean = rng.normal(size=300), pd.DataFrame({"a": np.zeros(300), "b": 20.0})
    cov = np.array([[1, 1.2], [1.2, 4]])
    y = mean + rng.multivariate_normal([0.5, 0], cov, 300)
    models = tk.Normal(mean, cov=cov), tk.Normal(mean[["b", "a"]], cov=cov[::-1, ::-1])
    result = tk.compare_elce(x, y, *models)
    assert result.elce[0] > 0.05
    assert result.difference == pytest.approx(0, abs=1e-12)
