"""The fast formulas against scikit-learn, SciPy and plain dense algebra."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.kernel_ridge import KernelRidge

import trustkit as tk
from trustkit.predictions.warping import family_named
from trustkit.recalibration.grid_ridge import GridRidge
from trustkit.rows.checked import check_rows
from trustkit.support.computing import stream


def table_and_points(n, rng):
    x = pd.DataFrame(
        {"a": rng.normal(50, 9, n), "b": rng.normal(size=n), "c": rng.choice([*"pqr"], n)}
    )
    numbers = stats.zscore(x[["a", "b"]].to_numpy())
    return x, np.hstack([numbers, pd.get_dummies(x.c)])


@pytest.mark.parametrize(("exact_rows", "tolerance"), [(5000, 1e-9), (599, 1e-3)])
def test_ridge_is_kernel_ridge(exact_rows, tolerance, monkeypatch):
    monkeypatch.setattr("trustkit.recalibration.corrections.ridge.EXACT_ROWS", exact_rows)
    rng = np.random.default_rng(0)
    x, points = table_and_points(600, rng)
    p = special.expit(4 * points[:, 0])
    y, original = rng.random(600) < special.expit(points[:, 1]), tk.Probabilities(p)
    fix = tk.LocalRecalibrator(method="ridge", bandwidth=0.8, strength=3).fit(x, y, original)
    fix = tk.LocalRecalibrator.from_dataset(fix.to_dataset())
    oracle = (
        KernelRidge(alpha=3, kernel="rbf", gamma=0.5 / 0.8**2).fit(points, y - p).predict(points)
    )
    np.testing.assert_allclose(fix.bias(x, original).bias, oracle, atol=tolerance)
    assert (p + oracle > 1).any()
    np.testing.assert_allclose(
        fix.recalibrate(x, original).p, (p + oracle).clip(1e-5, 1 - 1e-5), atol=tolerance
    )
    by_group = pd.Series(oracle).groupby(x.c).mean()
    np.testing.assert_allclose(fix.group_bias(x, original, x.c).bias, by_group, atol=tolerance)


@pytest.mark.parametrize(("exact_rows", "tolerance"), [(5000, 1e-9), (599, 1e-3)])
def test_weighted_ridge_is_kernel_ridge_with_weights_of_mean_one(
    exact_rows, tolerance, monkeypatch
):
    monkeypatch.setattr("trustkit.recalibration.corrections.ridge.EXACT_ROWS", exact_rows)
    rng = np.random.default_rng(0)
    x, points = table_and_points(600, rng)
    y, original = rng.random(600) < 0.5, tk.Probabilities(np.full(600, 0.1))
    weights = np.where(y, 1, 9.0)
    fix = tk.LocalRecalibrator(method="ridge", bandwidth=0.8, strength=3)
    fix.fit(x, y, original, weights=weights)
    oracle = KernelRidge(alpha=3, kernel="rbf", gamma=0.5 / 0.8**2)
    oracle.fit(points, y - 0.1, sample_weight=weights / weights.mean())
    np.testing.assert_allclose(fix.bias(x, original).bias, oracle.predict(points), atol=tolerance)


def test_ridge_moves_the_mean_of_a_normal_and_leaves_its_spread():
    rng = np.random.default_rng(0)
    x, points = table_and_points(200, rng)
    y, original = rng.normal(points[:, 1]), tk.Normal(np.zeros(200), var=rng.uniform(1, 2, 200))
    repaired = tk.LocalRecalibrator(method="ridge").fit(x, y, original).recalibrate(x, original)
    oracle = KernelRidge(kernel="rbf", gamma=0.5).fit(points, y).predict(points)
    np.testing.assert_allclose(repaired.mean, oracle)
    np.testing.assert_array_equal(repaired.std, original.std)


@pytest.mark.parametrize(("exact_rows", "tolerance"), [(5000, 1e-9), (299, 1e-3)])
def test_ridge_takes_a_gap_as_a_value_below_all_others(exact_rows, tolerance, monkeypatch):
    monkeypatch.setattr("trustkit.recalibration.corrections.ridge.EXACT_ROWS", exact_rows)
    rng = np.random.default_rng(0)
    x, is_gap = rng.normal(size=300), np.arange(300) < 60
    y, given = rng.normal(2 * is_gap), tk.Normal(np.zeros(300), std=1)
    seen, with_gaps = x[~is_gap], np.where(is_gap, np.nan, x)
    points = np.where(is_gap, seen.min() - seen.std(), x)[:, None] / seen.std()
    fix = tk.LocalRecalibrator(method="ridge").fit(with_gaps, y, given, nan_policy="keep")
    oracle = KernelRidge(kernel="rbf", gamma=0.5).fit(points, y).predict(points)
    np.testing.assert_allclose(fix.recalibrate(with_gaps, given).mean, oracle, atol=tolerance)


@pytest.mark.parametrize("columns", [["a"], ["a", "b"], ["c", "b"]])
def test_the_grid_ridge_is_a_gaussian_process_on_the_rows_moved_to_their_cells(columns):
    rng = np.random.default_rng(0)
    x, points = table_and_points(400, rng)
    y = rng.random(400) < special.expit(points.sum(axis=1))
    ridge = GridRidge(check_rows(x, y, tk.Probabilities(np.full(400, 0.5))), columns, seed=1)
    view = ridge.at(bandwidth=0.9, penalty=4)

    cells, snapped = [], []
    for name, axis in zip(columns, ridge.axes, strict=True):
        values = pd.Categorical(x.c).codes if name == "c" else x[name].to_numpy()
        cells.append(np.abs(values[:, None] - axis).argmin(axis=1))
        snapped.append(points[:, 2:] if name == "c" else axis[cells[-1], None] / values.std())
    snapped, errors = np.hstack(snapped), y - 0.5
    fitted, held_out = np.split(stream(1).permutation(400), 2)
    process = GaussianProcessRegressor(RBF(0.9), alpha=4, optimizer=None)
    mean, std = process.fit(snapped[fitted], errors[fitted]).predict(snapped, return_std=True)
    np.testing.assert_allclose(view.bias[0][*cells], mean, atol=1e-3)
    np.testing.assert_allclose(view.margin[0][*cells], 1.96 * 0.5 * std / np.sqrt(4), atol=1e-3)
    assert view.error_after[0] == pytest.approx(np.mean((errors - mean)[held_out] ** 2), abs=1e-4)
    np.testing.assert_allclose(view.after.p, (0.5 + mean[held_out]).clip(0, 1), atol=1e-3)


@pytest.mark.parametrize("heavy", ["non-events", "one side"])
def test_the_weighted_grid_ridge_has_the_band_of_repeated_samples(heavy):
    """The model is calibrated under the weights, so the estimate scatters about zero."""
    rng, x = np.random.default_rng(0), np.arange(2000) % 2 == 0
    chance = 0.5 if heavy == "non-events" else 0.1
    fits = []
    for seed in range(200):
        y = rng.random(2000) < chance
        weights = np.where(~y if heavy == "non-events" else x, 9.0, 1)
        rows = check_rows({"side": x}, y, tk.Probabilities(np.full(2000, 0.1)), weights=weights)
        fits.append(GridRidge(rows, ["side"], seed).at(bandwidth=0.1, penalty=0.1))
    bias, margin = np.array([(fit.bias[0], fit.margin[0]) for fit in fits]).swapaxes(0, 1)
    np.testing.assert_allclose(bias.mean(axis=0), 0, atol=0.003)
    np.testing.assert_allclose(margin.mean(axis=0), 1.96 * bias.std(axis=0), rtol=0.15)
    assert np.mean([fit.error_before for fit in fits]) == pytest.approx(0.1 * 0.9, abs=0.002)


def test_the_grid_ridge_of_clusters_has_the_band_that_is_worked_by_hand():
    """Each of 100 people lies on one side, and shares half of the variance of their errors."""
    rng, person = np.random.default_rng(0), np.arange(2000) // 20
    given = tk.Normal(np.zeros(2000), std=1)
    fits = []
    for seed in range(50):
        y = (rng.normal(size=100)[person] + rng.normal(size=2000)) / np.sqrt(2)
        rows = check_rows({"side": person % 2 == 0}, y, given, clusters=person)
        fits.append(GridRidge(rows, ["side"], seed).at(bandwidth=0.1, penalty=0.1))
    error = np.sqrt(0.5 / 25 + 0.5 / 500)  # a side of the fitted half has 25 people and 500 rows
    margin = np.mean([fit.margin[0] for fit in fits], axis=0)
    np.testing.assert_allclose(margin, 1.96 * error, rtol=0.1)
    assert fits[0].design.n_units == 50


def test_a_warped_normal_is_a_normal():
    warped, oracle = family_named("warped_norm")(0.5, 2, loc=1, scale=3), stats.norm(2.5, 6)
    y = np.array([-20, 0, 3, 30])
    for method in ("cdf", "sf", "logpdf"):
        np.testing.assert_allclose(getattr(warped, method)(y), getattr(oracle, method)(y))
    np.testing.assert_allclose(warped.ppf([0.01, 0.7]), oracle.ppf([0.01, 0.7]))
    np.testing.assert_allclose(warped.stats(), oracle.stats(), rtol=1e-3)


def test_a_warped_density_has_the_moments_that_it_states():
    warped = family_named("warped_gamma")(2, 0.4, 1.3, scale=2)
    moments = [integrate.quad(lambda y, k=k: y**k * warped.pdf(y), 0, 300)[0] for k in range(3)]
    expected = [1, warped.mean(), warped.var() + warped.mean() ** 2]
    np.testing.assert_allclose(moments, expected, rtol=1e-4)


@pytest.mark.parametrize("rate", [0.05, 3, 2000])
def test_warped_counts_have_the_moments_that_they_state(rate):
    warped, counts = family_named("warped_poisson")(rate, -0.3, 1.5), np.arange(3000)
    masses = warped.pmf(counts)
    np.testing.assert_allclose(masses.cumsum(), warped.cdf(counts), atol=1e-9)
    assert warped.mean() == pytest.approx(masses @ counts, rel=1e-4)
    assert warped.var() == pytest.approx(masses @ (counts - masses @ counts) ** 2, rel=0.01)
    assert warped.ppf(0.9) == counts[masses.cumsum() >= 0.9][0]


def test_no_mean_is_made_up_for_heavy_tails():
    assert np.isnan(family_named("warped_cauchy")(0.1, 1).mean())


def test_the_band_of_a_wide_table_watches_the_column_that_looks_worst():
    """The fault is on the last of 40 columns, and too faint to be corrected with certainty."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 40))
    y, given = rng.normal(0.12 * np.sin(2 * x[:, -1])), tk.Normal(np.zeros(3000), std=1)
    saved = tk.LocalRecalibrator().fit(x, y, given).to_dataset()
    watched = saved.band_uses.values[:, :40].any(axis=0)
    assert watched[-1]
    assert watched.sum() < 30
