import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats

import trustkit as tk
from benchmarks import cases
from benchmarks.cases import flagged, overlap


def run(case, **options):
    return tk.audit(*case[:4], **{"n_resamples": 199, "rng": 0, **options})


def standard(n):
    return tk.Normal(np.zeros(n), std=1)


@pytest.mark.parametrize("kind", ["normal", "rare events", "ensemble of 8"])
def test_false_alarms(kind):
    rng = np.random.default_rng(0)
    results = [run(cases.calibrated(kind, 200, rng), n_resamples=99, rng=rng) for _ in range(40)]
    assert sum(bool(r.is_finding.any()) for r in results) <= stats.binom.ppf(0.99, 40, 0.05)
    assert 0.35 < np.mean([r.overall_pvalue for r in results]) < 0.75  # nor far too cautious


@pytest.mark.parametrize(
    ("shape", "least"), [("disc", 0.75), ("slanted band", 0.6), ("ring", 0.6), ("wave", 0.6)]
)
def test_a_shape_is_outlined_and_the_rest_trusted(shape, least):
    case = cases.noisy_shape(shape, np.random.default_rng(1))
    result = run(case)
    trusted = flagged(result, "trusted")
    assert overlap(flagged(result), case.faulty) >= least
    assert trusted[~case.faulty].mean() >= 0.5
    assert case.faulty[trusted].mean() <= 0.02
    assert "overconfident" in result.description.values[0]
    assert f"the edge of {result.place.values[0]}" in result.place.values
    located = tk.locate(result, case.x, case.prediction)
    assert (located.values == result.sample_region.values).all()


def test_irrelevant_columns_are_not_named():
    result = run(cases.noisy_shape("disc", np.random.default_rng(2), n_columns=20), n_resamples=39)
    assert result.feature[result.uses_feature[0]].values.tolist() == ["x1", "x2"]


def test_a_finding_is_a_true_sentence():
    case = cases.subgroup(np.random.default_rng(3))
    result = run(case)
    form = r"age (\d+) to (\d+) and city C \((\d+) rows\): "
    form += r"predicted (\d+%), observed (\d+%) \(too low, p < 0.001\)"
    low, high, n, predicted, observed = re.fullmatch(form, result.description.values[0]).groups()
    rows = (case.x.age.between(int(low), int(high)) & (case.x.city == "C")).to_numpy()
    assert (rows == flagged(result)).all()
    assert (int(n), predicted, observed) == (
        rows.sum(),
        f"{case.prediction.p[rows].mean():.0%}",
        f"{case.y[rows].mean():.0%}",
    )
    assert overlap(rows, case.faulty) >= 0.7
    assert "run high" in tk.describe(result)


def test_opposite_biases_do_not_cancel_into_trust():
    rng = np.random.default_rng(4)
    x = cases.inputs(4000, rng)
    stripes = np.where(np.floor(8 * x.x1) % 2, 0.8, -0.8)
    result = tk.audit(x, rng.normal(stripes, 0.6), standard(4000), max_findings=2, rng=0)
    assert not (result.verdict == "trusted").any()
    assert "raise max_findings" in tk.describe(result)


def test_a_local_fault_shows_inside_a_global_one():
    rng = np.random.default_rng(5)
    x = cases.inputs(4000, rng)
    pocket = ((x.x1 > 0.5) & (x.x2 > 0.6)).to_numpy()
    result = tk.audit(x, rng.normal(np.where(pocket, 2, 0.7)), standard(4000), rng=0)
    region = result.sample_region.values
    assert max(overlap(region == k, pocket) for k in result.region.values) > 0.8
    assert flagged(result).mean() > 0.95


def test_a_fault_too_small_to_matter_neither_alarms_nor_hides_a_real_one():
    rng = np.random.default_rng(6)
    x = cases.inputs(40_000, rng)
    pocket = ((x.x1 > 0.8) & (x.x2 > 0.8)).to_numpy()
    slight = tk.audit(x, rng.normal(0.1, size=40_000), standard(40_000), n_resamples=39, rng=0)
    assert slight.overall_pvalue < 0.001
    assert not slight.is_finding.any()
    assert "no place stands out" in tk.describe(slight)
    both = tk.audit(
        x, rng.normal(np.where(pocket, -0.6, 0.1)), standard(40_000), n_resamples=39, rng=0
    )
    assert overlap(flagged(both), pocket) > 0.7


def test_a_fault_along_the_prediction_needs_the_prediction_to_locate():
    rng = np.random.default_rng(7)
    x, logit = cases.inputs(4000, rng), rng.normal(size=4000)
    prediction = tk.Probabilities(special.expit(2 * logit))
    result = tk.audit(x, rng.random(4000) < special.expit(logit), prediction, rng=0)
    assert result.uses_prediction[:2].all()
    assert result.description.values[0].startswith("predicted probability")
    assert (tk.locate(result, x, prediction=prediction).values == result.sample_region.values).all()
    with pytest.raises(ValueError, match="defined by the prediction"):
        tk.locate(result, x)


def test_a_reference_lends_its_regions():
    rng = np.random.default_rng(8)
    x = cases.inputs(3000, rng)
    faulty = (abs(x.x2 - 0.7 * np.sin(6 * x.x1)) < 0.25).to_numpy()
    reference = tk.Normal(np.where(faulty, 0.6, rng.uniform(0.05, 0.06, 3000)), std=1)
    result = tk.audit(x, rng.normal(0.6 * faulty), standard(3000), reference, rng=0)
    assert overlap(flagged(result), faulty) > 0.9
    assert (tk.locate(result, x).values == result.sample_region.values).all()


def test_a_reference_that_cannot_be_used_is_reported():
    case = cases.noisy_shape("disc", np.random.default_rng(9), n=60, n_columns=4)
    with pytest.warns(UserWarning, match="reference is not used"):
        tk.audit(case.x, case.y, case.prediction, case.prediction, n_resamples=19)


def test_three_categories_combine_and_dates_read_as_dates():
    rng = np.random.default_rng(10)
    x = pd.DataFrame({name: rng.choice(list("abc"), 4000) for name in "uvw"})
    x["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 100, 4000), unit="D")
    shift = 1.5 * (x.u + x.v + x.w == "abc") - 1.0 * (x.day >= "2024-04-01")
    result = tk.audit(x, rng.normal(shift), standard(4000), n_resamples=99, rng=0)
    places = " | ".join(result.place.values[result.is_finding])
    assert "u a and v b and w c" in places
    assert "day 2024-04-01 to 2024-04-09" in places
    assert tk.locate(result, x[:1].assign(u="new")).item() == -1


def test_an_impossible_outcome_is_a_finding():
    p = np.r_[np.zeros(5), np.full(995, 0.5)]
    y = np.r_[1, 0, 0, 0, 0, np.arange(995) % 2]
    result = tk.audit(np.random.default_rng(11).random(1000), y, tk.Probabilities(p), rng=0)
    assert result.overall_pvalue == 0
    assert result.description.values[0].startswith("predicted probability 0 (5 rows)")


@pytest.mark.parametrize("n", [1, 2, 20])
@pytest.mark.parametrize("kind", cases.KINDS)
def test_few_rows_are_inconclusive(kind, n):
    result = run(cases.calibrated(kind, n, np.random.default_rng(12))[:3], alpha=0.01)
    assert result.verdict.values.tolist() == ["inconclusive"]
    assert "no proof of calibration" in tk.describe(result)


def test_constant_columns_and_a_single_class():
    x = pd.DataFrame({"a": np.ones(100), "b": "same"})
    wrong = tk.audit(x, np.zeros(100), tk.Probabilities(np.full(100, 0.3)), rng=0)
    assert wrong.description.values.tolist() == [
        "all rows (100 rows): predicted 30%, observed 0% (too high, p < 0.001)"
    ]
    plausible = tk.audit(x, np.zeros(100), tk.Probabilities(np.full(100, 0.001)), rng=0)
    assert plausible.verdict.values.tolist() == ["inconclusive"]
    assert tk.locate(wrong, x[:1]).item() == 0


def test_the_seed_that_made_the_data_may_also_be_the_audits():
    x = np.random.default_rng(0).random(2000)
    y = np.random.default_rng(1).poisson(0.2, 2000)
    prediction = tk.Distribution(stats.poisson(np.full(2000, 0.2)))
    assert tk.audit(x, y, prediction, n_resamples=99, rng=0).overall_pvalue > 0.001
    assert tk.score_regions(tk.group_regions(x > 0.5), y, prediction, rng=0).pvalue.min() > 0.001


def test_the_seed_in_a_result_repeats_it():
    case = cases.calibrated("counts", 100, np.random.default_rng(13))
    first = run(case, rng=None)
    xr.testing.assert_identical(first, run(case, rng=int(first.seed)))


def test_remeasuring_scores_the_same_regions_on_fresh_rows():
    case = cases.subgroup(np.random.default_rng(14), n=16_000)
    result = tk.audit(case.x[:8000], case.y[:8000], case.prediction[:8000], n_resamples=39, rng=0)
    x, y, prediction = case.x[8000:].copy(), case.y[8000:], case.prediction[8000:]
    x.loc[8000, "city"] = "unheard of"
    again = tk.remeasure(result, x, y, prediction)
    inside = tk.locate(result, x, prediction=prediction).values == 0
    assert again.bias[0] == pytest.approx((y - prediction.p)[inside].mean())
    assert again.verdict[0] == "miscalibrated"
    assert again.place.values[again.sample_region[0]] == "rows unlike any that were audited"
    assert again.description.values[0] in tk.describe(again)


def test_clusters_remove_false_alarms_and_keep_a_real_fault():
    rng = np.random.default_rng(15)

    def alarms(shift, use_clusters):
        drawn = [cases.clustered("normal", rng, shift=shift) for _ in range(10)]
        results = [
            run(c, clusters=labels if use_clusters else None, max_findings=1, n_resamples=99)
            for c, labels in drawn
        ]
        return sum(bool(result.is_finding.any()) for result in results)

    assert alarms(0, False) >= 8
    assert alarms(0, True) <= stats.binom.ppf(0.99, 10, 0.05)
    assert alarms(1.5, True) >= 8


@pytest.mark.parametrize(
    ("n_columns", "options", "message"),
    [
        (51, {}, "limit is 50 columns"),
        (1, {"n_resamples": 10**6}, "limit is 100,000 resamples"),
        (1, {"alpha": 5}, "between 0 and 1"),
        (1, {"clusters": np.arange(30) % 3}, "at least 10 clusters"),
    ],
)
def test_bad_settings(n_columns, options, message):
    with pytest.raises(ValueError, match=message):
        tk.audit(np.ones((30, n_columns)), np.ones(30), standard(30), **options)
