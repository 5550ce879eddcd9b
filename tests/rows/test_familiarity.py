"""Which new rows `locate` knows."""

import numpy as np
import pandas as pd
import pytest

import trustkit as tk


def standard(n):
    return tk.Normal(np.zeros(n), std=1)


def verdicts(x, new):
    y = np.random.default_rng(1).normal(size=len(x))
    result = tk.audit(x, y, standard(len(x)), n_resamples=99)
    return tk.locate(result, new, standard(len(new))).verdict.values


def test_a_prediction_unlike_the_audited_ones_is_unknown():
    rng = np.random.default_rng(0)
    p = rng.uniform(0.02, 0.2, 3000)
    x = {"age": rng.uniform(20, 80, 3000)}
    result = tk.audit(x, rng.random(3000) < p, tk.Probabilities(p), n_resamples=99)
    found = tk.locate(result, {"age": [50, 50]}, tk.Probabilities([0.999, 0.1]))
    assert (found.verdict == "unknown").values.tolist() == [True, False]


def test_a_gap_in_one_of_ten_columns_is_unknown():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 10))
    x[:, 0] = rng.random(3000) + 9 * (rng.random(3000) < 0.5)
    new = np.zeros((2, 10))
    new[:, 0] = 5, 9.5
    assert (verdicts(x, new) == "unknown").tolist() == [True, False]


@pytest.mark.parametrize("n_idle", [0, 10])
def test_a_child_of_85_is_unknown(n_idle):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(3000, n_idle))).add_prefix("x")
    x["ward"] = np.repeat(["child", "adult"], 1500)
    x["age"] = np.r_[rng.uniform(1, 17, 1500), rng.uniform(18, 90, 1500)]
    new = x[:2].assign(ward=["child", "adult"], age=85.0)
    assert (verdicts(x, new) == "unknown").tolist() == [True, False]


def test_the_stretch_up_to_an_outlier_is_unknown():
    x = np.r_[1000, np.random.default_rng(0).normal(size=2999)]
    assert (tk.locate(tk.kdtree_regions(x), [600, 1000, 0]) < 0).values.tolist() == [1, 0, 0]


@pytest.mark.parametrize(("n_rows", "n_columns"), [(100, 5), (1000, 1), (1000, 40), (6000, 5)])
@pytest.mark.parametrize("draw", ["normal", "lognormal", "standard_cauchy", "poisson"])
def test_fresh_rows_are_known_and_so_are_all_audited_ones(draw, n_rows, n_columns):
    x = getattr(np.random.default_rng(0), draw)(size=(n_rows + 2000, n_columns))
    is_known = tk.locate(tk.kdtree_regions(x[:n_rows]), x).values >= 0
    assert is_known[:n_rows].all()
    assert is_known[n_rows:].mean() >= (0.97 if n_rows >= 1000 else 0.9)


def test_a_repaired_model_is_measured_again_in_the_audited_regions():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=1000)
    result = tk.audit(x, rng.normal(0, 2, 1000), standard(1000), n_resamples=99)
    again = tk.remeasure(result, x, rng.normal(0, 2, 1000), tk.Normal(np.zeros(1000), std=2))
    assert again.sizes["region"] == result.sizes["region"]
