"""Files that earlier releases saved open for good, and give the answers that they gave."""

import json
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context

import numpy as np
import pytest
import xarray as xr

import trustkit as tk
from tests.saved.recipe import SAVED, answers, rows_of

FILES = sorted(SAVED.glob("format_*/*.nc"))
load = cache(xr.load_dataset)


@pytest.fixture(scope="module")
def same_arithmetic():
    """A process with the matrix routines that gave the frozen answers.

    Repairs multiply in float32, so another processor's routines change the sixth digit.
    """
    with (
        pytest.MonkeyPatch.context() as patch,
        ProcessPoolExecutor(1, get_context("spawn")) as process,
    ):
        patch.setenv("OPENBLAS_CORETYPE", "Haswell")
        yield process


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_result_still_works(path, tmp_path, same_arithmetic):
    name, saved = path.stem, load(path)
    kind = saved.attrs["trustkit_result"]
    found = same_arithmetic.submit(answers, name, saved).result()
    for what, expected in json.loads(path.with_name("answers.json").read_text())[name].items():
        np.testing.assert_allclose(found[what], expected, rtol=1e-6, atol=1e-9, err_msg=what)

    x, y, prediction = rows_of(name)
    if kind == "tessellation":
        assert tk.merge_regions(saved, np.ones(len(x))).n_samples.values.tolist() == [len(x)]
    if kind == "elce_comparison":
        assert saved.lower < saved.difference < saved.upper
    if kind == "elce_test":
        assert tk.explore(saved).result.pvalue == saved.pvalue
    if kind in ("scored", "audit"):
        assert f"{len(x):,} rows" in tk.describe(saved)
        np.testing.assert_array_equal(tk.explore(saved).result.verdict, saved.verdict)
    if kind == "audit":
        again = tk.remeasure(saved, x, y, prediction, rng=0)
        np.testing.assert_array_equal(again.sample_region, saved.sample_region)
        np.testing.assert_allclose(again.observed, saved.observed)
    if kind in ("scored", "audit", "comparison", "elce_test"):
        tk.report(saved, tmp_path / "report.html")
        assert f"{len(x):,} rows" in (tmp_path / "report.html").read_text("utf-8")


def test_format_1_has_a_file_for_every_condition():
    audits = (SAVED / "format_1").glob("audit*.nc")
    rules = "".join(rule for path in audits for rule in load(path).rule.values)
    for condition in ("OneOf", "Range", "Band", "Oval", "Patch", "Near", "Without", "Beside"):
        assert f'"condition": "{condition}"' in rules
    assert 0 < rules.count('"anchors": []') < rules.count('"anchors"')
