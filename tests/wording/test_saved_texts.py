"""Searches give numbers and rules, from which alone the saved sentences are written."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import trustkit as tk
from trustkit.wording.audit_texts import with_audit_texts
from trustkit.wording.audits import finding_heads, finding_sentences
from trustkit.wording.comparison_texts import with_comparison_texts
from trustkit.wording.regions import region_head, region_sentence

PLACES = ["finding_text", "finding_place", "place", "description"]
FAULTS = ["global_fault", "global_fault_subject", "class_summary", "category_fault"]
N = 3000
X = pd.DataFrame({"age": np.arange(N) % 50 + 15, "shop": [f"s{k % 29}" for k in range(N)]})
WEIGHTS = 1 + np.arange(N) % 3
STANDARD = tk.Normal(np.zeros(N), std=1)
Y = np.random.default_rng(0).normal(0.6 + 1.0 * (X.age >= 55) + 1.5 * (X.shop == "s3"))


@pytest.fixture(scope="module")
def result():
    return tk.audit(X, Y, STANDARD, weights=WEIGHTS, n_resamples=19)


def reloaded_without(names, result, folder):
    result.drop_vars(names).to_netcdf(folder / "numbers.nc")
    return xr.load_dataset(folder / "numbers.nc")


def test_an_audits_sentences_follow_from_its_saved_numbers(result, tmp_path):
    assert result.sizes["finding"] and result.global_fault.item() and result.category_fault[1]
    written = with_audit_texts(reloaded_without(PLACES + FAULTS, result, tmp_path))
    for name in PLACES + FAULTS:
        assert written[name].values.tolist() == result[name].values.tolist()


def test_a_comparisons_sentences_follow_from_its_saved_numbers(tmp_path):
    models = {"old": STANDARD, "new": tk.Normal(np.where(X.age < 25, 3.0, 0.8), std=1)}
    result = tk.compare(X, Y, models, audit=False)
    assert result.sizes["finding"]
    written = with_comparison_texts(reloaded_without([*PLACES, "loss_remark"], result, tmp_path))
    for name in PLACES:
        assert written[name].values.tolist() == result[name].values.tolist()


def test_a_finding_holds_the_weighted_means_of_its_rows(result):
    other_y = Y[::-1] + 1.0 * (X.age >= 55).to_numpy()
    again = tk.remeasure(result, X, other_y, STANDARD, weights=WEIGHTS)
    for scored, y in ((result, Y), (again, other_y)):
        k = scored.finding_place.values.tolist().index("age >= 55")
        inside = (X.age >= 55).to_numpy()
        assert scored.finding_n_samples[k] == inside.sum()
        assert scored.finding_predicted[k] == 0
        observed = np.average(y[inside], weights=WEIGHTS[inside])
        assert float(scored.finding_observed[k]) == pytest.approx(observed)


def test_a_head_is_the_start_of_its_sentence(result):
    for start, sentence in zip(finding_heads(result), finding_sentences(result), strict=True):
        assert sentence.startswith(f"{start}: ")
    leaves = tk.score_regions(tk.kdtree_regions(X[["age"]], leaf_size=500), Y, STANDARD)
    for scored in (result, leaves):
        for region in scored.region.values:
            assert region_sentence(scored, region).startswith(f"{region_head(scored, region)}: ")
