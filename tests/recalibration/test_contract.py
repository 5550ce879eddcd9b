"""What every recalibrator promises, for every kind of prediction."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from sklearn.exceptions import NotFittedError

import trustkit as tk
from benchmarks.simulations import cases
from tests.saved.recipe import SAVED, rows_of
from trustkit.predictions.aspects import residual_variance
from trustkit.predictions.stored import load_prediction

N = 1500


def faulty(kind, rng, n=N):
    """Rows of one kind, whose model reads its input too low in one city."""
    x = pd.DataFrame({"größe": rng.uniform(-1, 1, n), "城市": rng.choice(["北京", "Köln"], n)})
    a, b, wrong = x["größe"].to_numpy(), rng.uniform(-1, 1, n), (x["城市"] == "Köln").to_numpy()
    if kind == "normal":  # its mean is periodic in its input
        return x, rng.normal(a + wrong), tk.Normal(a, std=1)
    if kind == "two outputs":  # its second mean depends on b, which is not in x
        y, prediction, _ = cases.KINDS[kind](a, b, rng)
        return x, y + np.outer(wrong, [1, -1]), prediction
    y = cases.KINDS[kind](a + wrong, b, rng)[0]
    return x, y, cases.KINDS[kind](a, b, rng)[1]


KINDS = ["normal", "two outputs", "two classes", "three classes", "ensemble of 8", "interval"]
KINDS += ["gamma", "counts"]


@pytest.fixture(scope="module", params=KINDS)
def fitted(request):
    rng = np.random.default_rng(0)
    return tk.LocalRecalibrator().fit(*faulty(request.param, rng)), *faulty(request.param, rng)


def worst_score(x, y, prediction):
    """The largest mean residual of a city, in standard errors."""
    held_out = prediction.held_out()
    residuals = held_out.residuals(held_out.encode(y), np.random.default_rng(1))
    variance = residual_variance(held_out.aspects, held_out.chances())
    masks = [(x["城市"] == city).to_numpy() for city in ("北京", "Köln")]
    return max(np.abs(residuals[m].sum(0) / np.sqrt(variance[m].sum(0))).max() for m in masks)


def test_the_fault_is_gone_on_fresh_rows(fitted):
    fix, x, y, prediction = fitted
    repaired = fix.recalibrate(x, prediction)
    assert type(repaired) is type(prediction)
    assert worst_score(x, y, prediction) > 6
    assert worst_score(x, y, repaired) < 3 * np.sqrt(2)  # the fit is as noisy as the check


def test_a_group_has_the_mean_bias_of_its_rows(fitted):
    fix, x, _, prediction = fitted
    x, prediction = x[:80], prediction[:80]
    rows, groups = fix.bias(x, prediction), fix.group_bias(x, prediction, x["城市"])
    for city in groups.group.values:
        own, group = rows.isel(sample=(x["城市"] == city).to_numpy()), groups.sel(group=city)
        np.testing.assert_allclose(group.bias, own.bias.mean("sample"))
        assert group.n_samples == own.sizes["sample"]
        assert (group.upper - group.lower < (own.upper - own.lower).mean("sample")).all()
    assert ((rows.lower <= rows.bias) & (rows.bias <= rows.upper)).all()


def test_bias_is_what_recalibration_adds(fitted):
    fix, x, _, prediction = fitted
    x, before = x[:50], prediction[:50]
    after = fix.recalibrate(x, before)
    if isinstance(before, tk.Interval):
        added = ((after.upper - after.lower) - (before.upper - before.lower)) / 2
    else:
        added = (after.expected() - before.expected()).squeeze()
    np.testing.assert_allclose(fix.bias(x, before).bias, added, atol=1e-12)


def test_it_returns_whole_from_netcdf(fitted, tmp_path):
    fix, x, _, prediction = fitted
    x, prediction = x[:30], prediction[:30]
    fix.to_dataset().to_netcdf(tmp_path / "fix.nc")
    again = tk.LocalRecalibrator.from_dataset(xr.load_dataset(tmp_path / "fix.nc"))
    xr.testing.assert_identical(again.to_dataset(), fix.to_dataset())
    xr.testing.assert_allclose(again.bias(x, prediction), fix.bias(x, prediction))


def test_a_repaired_prediction_can_be_tested_and_saved(fitted, tmp_path):
    fix, x, y, prediction = fitted
    x, y, repaired = x[:100], y[:100], fix.recalibrate(x[:100], prediction[:100])
    tk.elce_test(x, y, repaired, n_resamples=19).to_netcdf(tmp_path / "test.nc")
    again = load_prediction(xr.load_dataset(tmp_path / "test.nc"), "prediction")
    np.testing.assert_array_equal(again.expected(), repaired.expected())


def test_omitted_rows_keep_their_place_and_labels(fitted):
    fix, x, _, prediction = fitted
    x, prediction = x[:4].set_axis([*"abcd"]), prediction[:4]
    whole = fix.bias(x, prediction)
    x.loc["b", "größe"] = np.nan
    with pytest.raises(ValueError, match="finite"):
        fix.recalibrate(x, prediction)
    with pytest.warns(UserWarning, match="Omitted 1 of 4"):
        repaired = fix.recalibrate(x, prediction, nan_policy="omit")
        bias = fix.bias(x, prediction, nan_policy="omit")
    assert repaired.missing().tolist() == [False, True, False, False]
    np.testing.assert_allclose(bias.bias, whole.bias.sel(sample=[*"acd"]), atol=1e-5)


@pytest.mark.parametrize("kind", cases.KINDS)
def test_a_calibrated_prediction_comes_back_unchanged(kind):
    case = cases.calibrated(kind, 600, np.random.default_rng(0))
    fix = tk.LocalRecalibrator().fit(case.x, case.y, case.prediction)
    repaired = fix.recalibrate(case.x, case.prediction)
    np.testing.assert_array_equal(repaired.expected(), case.prediction.expected())
    again = tk.LocalRecalibrator.from_dataset(fix.to_dataset())
    assert not again.bias(case.x[:5], case.prediction[:5]).bias.any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_rows", [1, 20])
def test_a_few_rows_and_a_constant_column_give_a_wide_band(kind, n_rows):
    x, y, prediction = faulty(kind, np.random.default_rng(0), n_rows)
    x["constant"] = 7.0
    bias = tk.LocalRecalibrator().fit(x, y, prediction).bias(x, prediction)
    assert np.isfinite(bias.to_dataarray()).all()
    assert (bias.upper - bias.lower).mean() > 0.2


def test_classes_are_matched_by_name():
    x, y, prediction = faulty("three classes", np.random.default_rng(0))
    table = pd.DataFrame(prediction.p, columns=["cat", "dog", "eel"])
    fix = tk.LocalRecalibrator().fit(x, table.columns[y], tk.Probabilities(table))
    straight = fix.recalibrate(x, tk.Probabilities(table))
    turned = fix.recalibrate(x[x.columns[::-1]], tk.Probabilities(table[["eel", "cat", "dog"]]))
    np.testing.assert_allclose(turned.p, straight.p[:, [2, 0, 1]])
    np.testing.assert_allclose(straight.p.sum(axis=1), 1)
    assert fix.bias(x, tk.Probabilities(table)).output.values.tolist() == ["cat", "dog", "eel"]


def test_two_classes_keep_the_shape_they_came_in():
    x, y, prediction = faulty("two classes", np.random.default_rng(0))
    fix, p = tk.LocalRecalibrator().fit(x, y, prediction), prediction.p
    repaired = fix.recalibrate(x, prediction).p
    for given, positive, expected in [
        (p[:, None], None, repaired[:, None]),
        (np.c_[1 - p, p], None, np.c_[1 - repaired, repaired]),
        (1 - p, 0, 1 - repaired),
    ]:
        found = fix.recalibrate(x, tk.Probabilities(given, positive=positive)).p
        assert found.shape == expected.shape
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_correlations_survive():
    x, y, prediction = faulty("two outputs", np.random.default_rng(0))
    repaired = tk.LocalRecalibrator().fit(x, 2 * y, prediction).recalibrate(x, prediction)
    before, after = (p.cov[:, 0, 1] / p.std.prod(axis=1) for p in (prediction, repaired))
    assert repaired.std.mean() > 1.5 * prediction.std.mean()
    np.testing.assert_allclose(after, before)


def test_what_does_not_match_the_fit_is_refused():
    x, y, half = [0.0, 1.0], [0, 1], tk.Probabilities([0.5, 0.5])
    with pytest.raises(NotFittedError):
        tk.LocalRecalibrator().recalibrate(x, half)
    fix = tk.LocalRecalibrator().fit(x, y, half)
    with pytest.raises(TypeError, match="kind that was fitted, Probabilities, but is Normal"):
        fix.recalibrate(x, tk.Normal(x, std=1))
    with pytest.raises(ValueError, match="classes must agree"):
        fix.recalibrate(x, tk.Probabilities([0.5, 0.5], classes=["no", "yes"]))
    with pytest.raises(ValueError, match="as many rows"):
        fix.group_bias(x, half, ["a", "b", "c"])
    with pytest.raises(ValueError, match="must have the columns"):
        fix.bias(np.eye(2), half)
    with pytest.raises(ValueError, match="holds a LocalRecalibrator"):
        tk.GlobalRecalibrator.from_dataset(fix.to_dataset())
    with pytest.raises(ValueError, match="was cut"):
        tk.LocalRecalibrator.from_dataset(fix.to_dataset().isel(band_term=[0]))
    fix = tk.LocalRecalibrator().fit(x, y, tk.Interval([0, 0], [2, 2], level=0.9))
    with pytest.raises(ValueError, match="level that was fitted"):
        fix.recalibrate(x, tk.Interval([0, 0], [2, 2], level=0.5))


@pytest.mark.parametrize(
    ("settings", "prediction", "message"),
    [
        ({"method": "ridge"}, tk.Interval([0, 0], [1, 1], level=0.9), "no meaning"),
        ({"method": "ridge"}, tk.Distribution(stats.poisson([1, 1])), "no meaning"),
        ({"method": "auto"}, None, r"was removed. Use the default, tk.LocalRecalibrator\(\)"),
        ({"bandwidth": 1}, None, 'bandwidth needs method="ridge"'),
        ({"shape": True}, tk.Normal(np.eye(2), std=1), "one number"),
        ({"strength": 1}, None, 'needs method="ridge"'),
        ({"bandwidth": 0}, None, "positive number"),
    ],
)
def test_what_has_no_meaning_says_why(settings, prediction, message):
    y = np.eye(2) if "shape" in settings else [0, 1]
    with pytest.raises(ValueError, match=message):
        tk.LocalRecalibrator(**settings).fit([0, 1], y, prediction)


def test_a_saved_auto_repair_can_be_saved_again_but_not_refitted():
    fix = tk.LocalRecalibrator.from_dataset(xr.load_dataset(SAVED / "format_1/local-normal.nc"))
    x, y, prediction = rows_of("local-normal")
    assert repr(fix) == "LocalRecalibrator(method='auto')"
    with pytest.raises(ValueError, match="was removed"):
        fix.fit(x, y, prediction)
    again = tk.LocalRecalibrator.from_dataset(fix.to_dataset())
    assert fix.bias(x, prediction).bias.any()
    xr.testing.assert_identical(again.bias(x, prediction), fix.bias(x, prediction))


@pytest.mark.parametrize("kind", ["three classes", "ensemble of 8"])
def test_a_ridge_fit_returns_from_netcdf_with_its_band_and_without_scores(kind, tmp_path):
    x, y, prediction = faulty(kind, np.random.default_rng(0), 400)
    fix = tk.LocalRecalibrator(method="ridge").fit(x, y, prediction)
    fix.to_dataset().to_netcdf(tmp_path / "fix.nc")
    again = tk.LocalRecalibrator.from_dataset(xr.load_dataset(tmp_path / "fix.nc"))
    xr.testing.assert_identical(again.to_dataset(), fix.to_dataset())
    xr.testing.assert_allclose(again.bias(x, prediction), fix.bias(x, prediction))
    with pytest.raises(ValueError, match="keeps no scores"):
        again.interval(x, prediction)
