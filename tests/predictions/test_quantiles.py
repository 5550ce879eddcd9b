"""Quantile forecasts and intervals: how they are read, judged and corrected."""

import numpy as np
import pytest
from scipy import stats

import trustkit as tk

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def standard(n):
    return tk.Quantiles(np.tile(stats.norm.ppf(LEVELS), (n, 1)), levels=LEVELS)


def test_crossing_rows_are_sorted_and_counted():
    with pytest.warns(UserWarning, match=r"cross in 1 of 2 rows \(first at row 1\)"):
        forecast = tk.Quantiles([[1, 2, 3], [5, 4, 6]], levels=[0.1, 0.5, 0.9])
    assert forecast.values.tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.filterwarnings("error")
def test_columns_follow_their_levels():
    forecast = tk.Quantiles([[9, 1]], levels=[0.9, 0.1])
    assert (forecast.values.tolist(), forecast.levels.tolist()) == ([[1, 9]], [0.1, 0.9])


@pytest.mark.parametrize(
    ("values", "levels", "message"),
    [
        ([[1, 2]], [10, 90], "between 0 and 1"),
        ([[1, 2]], [0.5, 0.5], "distinct"),
        ([[1, 2, 3]], [0.1, 0.9], r"shape \(n, 2\)"),
        ([[1, np.nan]], [0.1, 0.9], "finite"),
    ],
)
def test_bad_quantiles(values, levels, message):
    with pytest.raises(ValueError, match=message):
        tk.Quantiles(values, levels=levels)


def test_measures_by_hand():
    y, forecast = [0, 1.5, 2.5, 2.7], tk.Quantiles([[1, 2, 3]] * 4, levels=[0.1, 0.5, 0.9])
    assert tk.coverage(y, forecast) == tk.coverage(y, forecast, level=0.8) == 0.75
    assert tk.qce(y, forecast) == pytest.approx((0.15 + 0 + 0.1) / 3)
    assert tk.calibration_curve(y, forecast).observed.values.tolist() == [[0.25, 0.5, 1]]
    with pytest.raises(ValueError, match=r"says nothing of the one at 0\.025"):
        tk.coverage(y, forecast, level=0.95)


def test_a_fault_in_one_tail_is_found_there_alone():
    y = np.random.default_rng(0).normal(size=3000)
    y[y > 0.7] *= 2
    scored = tk.score_regions(tk.group_regions(np.zeros(3000)), y, standard(3000), rng=0)
    assert scored.verdict.item() == "miscalibrated"
    assert scored.check[scored.check_pvalue[0] < 0.01].item() == "below the 95% quantile"


def test_ties_neither_blame_right_quantiles_nor_hide_wrong_ones():
    rng, wet = np.random.default_rng(0), np.linspace(0.05, 0.85, 8000)
    y = rng.exponential(3, 8000) * (rng.random(8000) < wet)
    values, regions = (3 * np.log(wet[:, None] / (1 - LEVELS))).clip(0), tk.group_regions(wet > 0.3)
    right = tk.score_regions(regions, y, tk.Quantiles(values, levels=LEVELS), rng=0)
    assert (right.verdict == "trusted").all()
    values[:, 2] = values[:, 1]
    wrong = tk.score_regions(regions, y, tk.Quantiles(values, levels=LEVELS), rng=0)
    assert wrong.verdict.values.tolist() == ["trusted", "miscalibrated"]


def test_the_repair_meets_each_level_in_each_place_and_never_crosses():
    rng = np.random.default_rng(0)
    x, z = rng.random(16_000), rng.normal(size=16_000)
    y = z * np.where((z > 0) & (x > 0.5), 2.5, 1)
    fix = tk.LocalRecalibrator().fit(x[:4000], y[:4000], standard(4000), rng=0)
    values = fix.recalibrate(x, standard(16_000)).values
    assert (np.diff(values) >= 0).all()
    for side in (x < 0.45, x > 0.55):
        np.testing.assert_allclose((y[:, None] <= values)[side].mean(axis=0), LEVELS, atol=0.03)


def test_an_interval_that_is_off_centre_is_moved():
    rng = np.random.default_rng(0)
    x, y = rng.random(4000), rng.exponential(size=4000)
    stated = tk.Interval(np.full(4000, -0.3), 2.3, level=0.9)
    repaired = tk.LocalRecalibrator().fit(x, y, stated, rng=0).recalibrate(x, stated)
    misses = [(y < repaired.lower).mean(), (y > repaired.upper).mean()]
    np.testing.assert_allclose(misses, 0.05, atol=0.01)


def test_infinite_ends_are_kept():
    both = tk.Interval([-np.inf, 0], [np.inf, 1], level=0.5, nan_policy="omit")
    assert tk.coverage([0, 5], both, nan_policy="omit") == 0.5
    with pytest.raises(ValueError, match="lower must be finite"):
        tk.Interval([np.inf], [np.inf], level=0.5)


def test_a_one_sided_interval_gives_its_end_all_the_misses():
    rng = np.random.default_rng(0)
    x, y = rng.random(3000), rng.normal(size=3000)
    stated = tk.Interval(-np.inf, np.zeros(3000), level=0.9)
    repaired = tk.LocalRecalibrator().fit(x, y, stated).recalibrate(x, stated)
    assert (repaired.lower == -np.inf).all()
    assert repaired.upper.mean() == pytest.approx(stats.norm.ppf(0.9), abs=0.1)
