"""Quick, seeded versions of the arena's studies, and the cases that break simpler fits."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import trustkit as tk
from benchmarks.simulations import recalibration as problems


def fit(sample):
    return tk.LocalRecalibrator().fit(sample.x, sample.y, sample.prediction)


@pytest.mark.parametrize(
    ("fault", "n_columns", "target"),
    [("missing input", 2, 3e-4), ("bump", 2, 8e-4), ("calibrated", 2, 1e-4), ("bump", 12, 8e-4)],
)
def test_distance_to_the_true_probability(fault, n_columns, target):
    distances = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        fitted, fresh = (problems.classification(fault, 5000, rng, n_columns) for _ in range(2))
        distances.append(problems.squared_distance(fit(fitted), fresh))
    assert np.mean(distances) <= target


def test_coverage_is_restored_in_a_noisy_disc():
    coverages = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        fitted, fresh = (problems.noisy_disc(n, rng) for n in (3000, 50_000))
        repaired = fit(fitted).recalibrate(fresh.x, fresh.prediction)
        coverages.append(problems.disc_coverage(repaired, fresh))
    inside, outside = np.mean(coverages, axis=0)
    assert inside >= 0.88
    assert 0.93 <= outside <= 0.97


@pytest.fixture(scope="module")
def missing_input():
    return fit(problems.classification("missing input", 3000, np.random.default_rng(0)))


def test_the_correction_falls_back_along_a_column_that_it_uses_and_the_band_widens(missing_input):
    bias = missing_input.bias([[0, 2], [0, 9], [9, 2], [0, -1e12]], tk.Probabilities([0.5] * 4))
    assert bias.bias[0] > 0.3
    np.testing.assert_allclose(bias.bias[[1, 3]], 0, atol=1e-3)
    assert bias.bias[2] == pytest.approx(bias.bias[0].item(), abs=0.01)  # x1 is not used
    assert (bias.upper - bias.lower)[1:].min() > 4 * (bias.upper - bias.lower)[0]


def test_bands_hold_the_true_bias(missing_input):
    fresh = problems.classification("missing input", 3000, np.random.default_rng(1))
    truth = fresh.truth - fresh.prediction.p
    held = {}
    for level in (0.2, 0.95):
        band = missing_input.bias(fresh.x, fresh.prediction, level=level)
        held[level] = ((band.lower <= truth) & (truth <= band.upper)).mean()
    assert held[0.2] < 0.6 and held[0.95] > 0.9


def test_a_small_group_gets_a_band_that_holds_a_fault_too_faint_to_correct():
    groups = np.repeat(["many", "few"], [990, 11])
    truth, original = np.where(groups == "few", 0.62, 0.5), tk.Probabilities(np.full(1001, 0.5))
    held, rng = [], np.random.default_rng(0)
    for _ in range(40):
        fix = tk.LocalRecalibrator().fit(groups, rng.random(1001) < truth, original)
        band = fix.group_bias(groups, original, groups)
        held.append((band.lower <= [0.12, 0]) & (band.upper >= [0.12, 0]))
    assert (np.mean(held, axis=0) >= 0.85).all()
    # Where rows are plenty, the band is the textbook one.
    width = float((band.upper - band.lower).sel(group="many"))
    assert width == pytest.approx(2 * 1.96 * np.sqrt(0.25 / 990), rel=0.05)


def test_an_unseen_category_gets_what_the_others_share():
    rng = np.random.default_rng(0)
    x = pd.DataFrame({"dose": rng.normal(size=3000), "site": rng.choice([*"abcd"], 3000)})
    y = rng.normal(x.dose + x.site.map({"a": 1, "b": -1, "c": 0.5, "d": -0.5}))
    fix = tk.LocalRecalibrator().fit(x, y, tk.Normal(np.zeros(3000), std=1))
    new = pd.DataFrame({"dose": 1.0, "site": ["a", "new", "newer"]})
    bias = fix.bias(new, tk.Normal(np.zeros(3), std=1))
    np.testing.assert_allclose(bias.bias, [2, 1, 1], atol=0.25)
    assert bias.bias[1] == bias.bias[2]
    assert bias.lower[1] < 0.5 and bias.upper[1] > 1.5


def test_exact_zeros_and_ones_that_are_often_wrong():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(4000, 2))
    p = (0.5 + 0.6 * x[:, 0]).clip(0, 1).round(2)
    truth = np.select([p == 0, p == 1], [0.2, 0.7], special.expit(special.logit(p) / 3))
    fix = tk.LocalRecalibrator().fit(x, rng.random(4000) < truth, tk.Probabilities(p))
    repaired = fix.recalibrate(x, tk.Probabilities(p)).p
    assert np.mean((repaired - truth) ** 2) < 0.001


def test_an_overconfident_model_of_several_classes():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(3000, 4))
    truth, original = special.softmax(logits, axis=1), special.softmax(8 * logits, axis=1)
    x, y = rng.normal(size=(3000, 2)), rng.multinomial(1, truth)
    fix = tk.LocalRecalibrator().fit(x, y, tk.Probabilities(original))
    assert np.mean((fix.recalibrate(x, tk.Probabilities(original)).p - truth) ** 2) < 0.001


@pytest.mark.parametrize(("shift", "noise"), [(0, 1000), (0, 0.001), (1e4, 1), (-30, 5)])
def test_a_normal_that_is_wrong_by_orders_of_magnitude(shift, noise):
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    y, original = rng.normal(x + shift, noise), tk.Normal(x, var=1)
    y[0] += 1e6 * noise  # and one outcome is a typing error
    repaired = tk.LocalRecalibrator().fit(x, y, original).recalibrate(x, original)
    assert np.median(repaired.std) == pytest.approx(noise, rel=0.1)
    assert np.median(np.abs(repaired.mean - x - shift)) < 0.15 * noise


def test_overdispersed_counts_stay_counts():
    rng = np.random.default_rng(0)
    x = rng.uniform(size=3000)
    y, original = (
        rng.poisson(rng.gamma(4, (5 + 5 * x) / 4)),
        tk.Distribution(stats.poisson(5 + 5 * x)),
    )
    repaired = tk.LocalRecalibrator().fit(x, y, original).recalibrate(x, original)
    assert repaired.is_discrete
    assert tk.coverage(y, original, rng=0) < 0.8
    assert tk.coverage(y, repaired, rng=0) == pytest.approx(0.95, abs=0.02)


def test_all_rows_count_and_dask_gives_the_same():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=20_000), "c": rng.choice([*"pq"], 20_000), "p": 0.5})
    table["y"] = rng.random(20_000) < 0.5 + 0.04 * (table.c == "q")
    fixes = [
        tk.LocalRecalibrator().fit(rows[["a", "c"]], rows.y, tk.Probabilities(rows.p))
        for rows in (table[:300], table, dd.from_pandas(table, npartitions=3))
    ]
    new = pd.DataFrame({"a": 0.0, "c": [*"pq"]}), tk.Probabilities([0.5, 0.5])
    sample, memory, chunked = (fix.bias(*new) for fix in fixes)
    assert not sample.bias.any()
    np.testing.assert_allclose(memory.bias, [0, 0.04], atol=0.012)
    np.testing.assert_allclose(chunked.to_dataarray(), memory.to_dataarray(), atol=1e-5)


def test_ridge_takes_its_size_and_its_band_from_all_rows_on_dask_too():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"c": rng.choice([*"pq"], 40_000), "p": 0.5})
    table["y"] = rng.random(40_000) < 0.5 + 0.2 * (table.c == "q")
    new = pd.DataFrame({"c": [*"pq"]}), tk.Probabilities([0.5, 0.5])
    memory, chunked = (
        tk.LocalRecalibrator(method="ridge")
        .fit(rows[["c"]], rows.y, tk.Probabilities(rows.p))
        .bias(*new)
        for rows in (table, dd.from_pandas(table, npartitions=3))
    )
    groups = table.groupby("c").y
    np.testing.assert_allclose(memory.bias, groups.mean() - 0.5, atol=0.002)
    np.testing.assert_allclose(memory.upper - memory.lower, 2 * 1.96 * groups.sem(), rtol=0.1)
    np.testing.assert_allclose(chunked.to_dataarray(), memory.to_dataarray(), atol=1e-5)


@pytest.mark.parametrize("fault", ["missing input", "ripple", "box"])
def test_the_band_of_a_ridge_fit_holds_the_true_bias(fault):
    held = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        fitted, fresh = (problems.classification(fault, n, rng) for n in (2500, 1000))
        fix = tk.LocalRecalibrator(method="ridge").fit(*fitted[:3])
        band, truth = fix.bias(fresh.x, fresh.prediction), fresh.truth - fresh.prediction.p
        held.append(((band.lower <= truth) & (truth <= band.upper)).mean())
    assert np.mean(held) > 0.9


def test_the_band_of_platt_scaling_holds_a_curve_that_its_line_cannot_follow():
    rng, held, widths = np.random.default_rng(0), [], []
    for _ in range(10):
        logit = rng.normal(0, 1.5, 3000)
        given = tk.Probabilities(special.expit(logit))
        truth = special.expit(logit + 0.8 * np.sin(2 * logit))
        fix = tk.GlobalRecalibrator(method="platt").fit(None, rng.random(3000) < truth, given)
        band = fix.bias(None, given)
        held.append(((band.lower <= truth - given.p) & (truth - given.p <= band.upper)).mean())
        widths.append((band.upper - band.lower).mean())
    assert np.mean(held) > 0.9
    assert np.mean(widths) < 0.25


def test_copies_in_different_chunks_count_once():
    rng = np.random.default_rng(0)
    once = pd.DataFrame({"a": rng.normal(size=200), "y": rng.normal(size=200), "m": 0.0})
    rows = dd.from_pandas(pd.concat([once, once], ignore_index=True), npartitions=2)
    arguments = rows[["a"]], rows.y, tk.Normal(rows.m, std=1)
    fix = tk.LocalRecalibrator().fit(*arguments)
    assert fix.n_independent_ == pytest.approx(200, rel=0.2)
    assert fix.gain_.lower <= 0
    assert tk.LocalRecalibrator().fit(*arguments, clusters=False).dependence_ == "none"
