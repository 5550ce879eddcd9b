import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import trustkit as tk
from benchmarks.simulations.cases import KINDS, calibrated, clustered
from tests.levels import assert_level_holds
from trustkit.regions.merging import THRESHOLD_STOPS
from trustkit.regions.rescoring import Rescorer


def as_one_region(y, prediction, **options):
    return tk.score_regions(tk.group_regions([0] * len(y)), y, prediction, **options).isel(region=0)


def exact_scores(n, mean=0.0, std=1.0):
    return stats.norm.ppf((np.arange(n) + 0.5) / n, mean, std)


def test_the_tests_and_bounds_equal_scipy():
    z = np.random.default_rng(0).normal(0.2, 1.2, 80)
    scored = as_one_region(3 + 2 * z, tk.Normal(np.full(80, 3), std=2))
    covered = stats.binomtest(int((abs(z) < 1.959964).sum()), 80, 0.95, alternative="less")
    expected = [
        2 * stats.norm.sf(z.sum() / 80**0.5),
        2 * stats.chi2.sf(z @ z, 80),
        2 * covered.pvalue,
    ]
    np.testing.assert_allclose(scored.raw_pvalue, expected)
    assert scored.pvalue == pytest.approx(3 * min(expected))
    rate = stats.binomtest(covered.k, 80).proportion_ci(0.9)
    bounds = [
        stats.ttest_1samp(z, 0).confidence_interval(0.9),
        np.sqrt(z @ z / stats.chi2.ppf([0.95, 0.05], 80)),
        np.array(rate) - 0.95,
    ]
    np.testing.assert_allclose(np.c_[scored.effect_lower, scored.effect_upper], bounds)
    assert scored.bias == pytest.approx(2 * z.mean())


@pytest.mark.parametrize(
    ("n", "mean", "std", "verdict"),
    [
        (300, 0, 1, "trusted"),
        (20, 0, 1, "inconclusive"),
        (1, 0.5, 1, "inconclusive"),
        (300, 0.4, 1, "miscalibrated"),
        (300, 0, 0.7, "miscalibrated"),
        (20_000, 0.1, 1, "trusted"),  # significant, yet too small to matter
    ],
)
def test_verdicts(n, mean, std, verdict):
    scored = as_one_region(exact_scores(n, mean, std), tk.Normal(np.zeros(n), std=1))
    assert scored.verdict == verdict


def test_the_tolerance_can_be_tightened():
    y, prediction = exact_scores(20_000, 0.1), tk.Normal(np.zeros(20_000), std=1)
    assert as_one_region(y, prediction, tolerance={"bias": 0.05}).verdict == "miscalibrated"
    with pytest.raises(ValueError, match="key of tolerance"):
        as_one_region(y, prediction, tolerance={"bais": 0.05})


def test_a_rare_event_three_times_too_frequent_is_not_trusted():
    y = np.arange(5000) < 150
    assert as_one_region(y, tk.Probabilities(np.full(5000, 0.01))).verdict == "miscalibrated"


def test_overconfidence_that_cancels_in_the_mean_is_not_trusted():
    p, y = np.repeat([0.1, 0.9], 1000), np.r_[np.arange(1000) < 300, np.arange(1000) < 700]
    scored = as_one_region(y, tk.Probabilities(p))
    assert scored.bias == pytest.approx(0)
    assert scored.verdict == "miscalibrated"


def test_one_impossible_outcome_refutes_its_region():
    scored = as_one_region([1] + [0, 1] * 999, tk.Probabilities([0] + [0.5] * 1998))
    assert (scored.n_impossible, scored.pvalue, scored.verdict) == (1, 0, "miscalibrated")


@pytest.mark.parametrize("kind", KINDS)
def test_four_steps_one_call_and_the_slider_agree(kind):
    x, y, prediction, reference, _ = calibrated(kind, 300, np.random.default_rng(1))
    regions = tk.merge_regions(tk.tessellate(x), tk.distance(prediction, reference), quantile=0.3)
    stepwise = tk.score_regions(regions, y, prediction, rng=5)
    whole = tk.trust_regions(x, y, prediction, reference, quantile=0.3, rng=5)
    xr.testing.assert_equal(stepwise, whole[list(stepwise.data_vars)])
    slider = Rescorer(tk.trust_regions(x, y, prediction, reference, rng=5))
    xr.testing.assert_equal(slider.at(quantile=0.3), whole)
    swapped = tk.trust_regions(x, y, reference, prediction, quantile=0.3, rng=5)
    xr.testing.assert_allclose(slider.at(quantile=0.3, swapped=True), swapped)


@pytest.mark.parametrize("n_bins", [None, 3])
def test_each_region_has_the_measures_of_its_own_rows(n_bins):
    x, y, prediction, _, _ = calibrated("normal", 200, np.random.default_rng(2))
    scored = tk.score_regions(tk.group_regions(x.x1 > 0), y, prediction, n_bins=n_bins)
    rows = (x.x1 > 0).to_numpy()
    for name in ("uce", "ence", "qce", "anees", "coverage", "mse", "nll"):
        options = {"n_bins": n_bins} if n_bins and name.endswith("ce") else {}
        assert scored[name][1] == pytest.approx(
            getattr(tk, name)(y[rows], prediction[rows], **options)
        )


@pytest.mark.parametrize("kind", ["normal", "rare events", "ensemble of 8"])
def test_false_alarms_stay_at_their_level(kind):
    rng = np.random.default_rng(3)

    def raises_alarm():
        result = tk.trust_regions(*calibrated(kind, 300, rng)[:4], rng=rng)
        return "miscalibrated" in result.verdict.values

    assert_level_holds(raises_alarm)


def test_the_pvalue_over_all_thresholds_is_corrected_for_each_stop():
    x, y, prediction, reference, _ = calibrated("normal", 300, np.random.default_rng(3))
    result = tk.trust_regions(x, y + 0.5 * prediction.std, prediction, reference)
    assert 0 < result.pvalue_any_threshold.min() < 0.05
    expected = (len(THRESHOLD_STOPS) * result.pvalue).clip(max=1)
    np.testing.assert_allclose(result.pvalue_any_threshold, expected)


def test_regions_made_from_all_members_are_refused():
    x, y, prediction, reference, _ = calibrated("ensemble of 8", 50, np.random.default_rng(4))
    regions = tk.merge_regions(tk.tessellate(x), tk.distance(prediction, reference, members="all"))
    with pytest.raises(ValueError, match="leaves none"):
        tk.score_regions(regions, y, prediction)


def test_clusters_remove_false_alarms_and_keep_a_real_fault():
    rng = np.random.default_rng(5)

    def raises_alarm(shift=0, use_clusters=True):
        case, labels = clustered("normal", rng, shift=shift)
        regions = tk.group_regions(case.x.x1 > 0)
        clusters = labels if use_clusters else False
        scored = tk.score_regions(regions, case.y, case.prediction, clusters=clusters, rng=rng)
        return scored.pvalue.min().item() <= 0.05

    assert sum(raises_alarm(use_clusters=False) for _ in range(30)) >= 15
    assert sum(raises_alarm(shift=1) for _ in range(30)) >= 24
    assert_level_holds(raises_alarm)


def test_omitted_rows_keep_the_users_labels_through_separate_steps():
    index = list("abcdef")
    groups = pd.Series(["u", None, "u", "v", "w", "v"], index)
    y = pd.Series([1, 2, 3, 4, np.nan, 6], index)
    with pytest.warns(UserWarning, match="Omitted 1 of 6"):
        regions = tk.group_regions(groups, nan_policy="omit")
    with pytest.warns(UserWarning, match="Omitted 1 of 6"):
        scored = tk.score_regions(regions, y, tk.Normal(np.zeros(6), std=3), nan_policy="omit")
    assert scored.sample_region.to_series().to_dict() == {"a": 0, "c": 0, "d": 1, "f": 1}
    assert scored.n_omitted == 2
    assert scored.n_samples.values.tolist() == [2, 2, 0]
    np.testing.assert_array_equal(scored.observed, [2, 5, np.nan])
    assert scored.verdict[2] == "inconclusive"


def test_a_partition_and_outcomes_in_another_order_are_refused():
    y = pd.Series([1.0, 2.0, 3.0], list("abc"))
    with pytest.raises(ValueError, match="index of y"):
        tk.score_regions(tk.group_regions(y > 1), y[::-1], tk.Normal(np.zeros(3), std=1))


def test_scoring_again_leaves_nothing_of_the_first_model():
    x, y, prediction, reference, _ = calibrated("normal", 100, np.random.default_rng(6))
    first = tk.trust_regions(x, y, prediction, reference)
    second = tk.score_regions(first, y > 0, tk.Probabilities(np.full(100, 0.5)))
    assert "ece" in second
    assert not {"uce", "reference", "prediction_mean"} & set(second)
