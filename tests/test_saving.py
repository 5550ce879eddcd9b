"""Results come back whole from netCDF, and files of format 1 open for good."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import trustkit as tk
from tests.saved.recipe import example, make_results
from trustkit.support.results import check_result

FORMAT_1 = Path(__file__).parent / "saved" / "format_1"


@pytest.fixture(scope="module")
def results():
    return make_results()


def test_every_result_returns_whole(results, tmp_path):
    for name, result in results.items():
        result.to_netcdf(tmp_path / f"{name}.nc")
        xr.testing.assert_identical(xr.load_dataset(tmp_path / f"{name}.nc"), result)


def test_there_is_a_format_1_file_of_each_kind(results):
    assert {path.stem for path in FORMAT_1.glob("*.nc")} == set(results)


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*.nc")), ids=lambda path: path.stem)
def test_format_1_still_works(path):
    saved, (x, y, prediction) = xr.load_dataset(path), example()
    kind = check_result(saved)
    assert saved.attrs["trustkit_format"] == 1
    if kind == "tessellation":
        assert tk.merge_regions(saved, np.ones(len(x))).n_samples.values.tolist() == [len(x)]
    elif kind == "recalibrator":
        maker = tk.LocalRecalibrator if path.stem.startswith("local") else tk.GlobalRecalibrator
        assert tk.nll(y, maker.from_dataset(saved).recalibrate(x, prediction)) < tk.nll(
            y, prediction
        )
    elif kind == "elce_test":
        assert tk.explore(saved).result.pvalue == saved.pvalue
    else:
        located = tk.locate(saved, x, prediction=prediction)
        np.testing.assert_array_equal(located, saved.sample_region)
        if kind != "regions":
            assert tk.describe(saved).startswith(f"Of {len(x)} rows")
            xr.testing.assert_equal(tk.explore(saved).result.verdict, saved.verdict)


@pytest.mark.parametrize(
    "index",
    [
        pd.MultiIndex.from_tuples([("a", 1), ("b", 2)]),
        pd.date_range("2020", periods=2, tz="Europe/Oslo"),
        pd.period_range("2020", periods=2),
        pd.CategoricalIndex(["ü", "é"]),
        pd.Index([1, "a"]),
        pd.Index([7, 7]),
        pd.Index([True, False]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_any_row_labels_can_be_saved(index, tmp_path):
    y = pd.Series([0.0, 1.0], index)
    scored = tk.score_regions(tk.group_regions(y), y, tk.Normal(y, std=1))
    scored.to_netcdf(tmp_path / "scored.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "scored.nc"), scored)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda r: r.assign_attrs(trustkit_format=2), "format 2.*Upgrade"),
        (lambda r: xr.Dataset({"a": 1}), "not a trustkit result"),
        (lambda r: r.isel(sample=slice(5)), "was cut.*'sample'"),
        (lambda r: r.isel(region=0), "was cut.*'region'"),
        (lambda r: r.isel(region=slice(None, None, -1)), "reordered"),
        (lambda r: r.isel(feature=slice(None, None, -1)), "reordered"),
        (lambda r: r.drop_vars("rule"), r"lost the variables \['rule'\]"),
    ],
)
def test_a_spoiled_result_gets_a_clear_error(results, spoil, message):
    with pytest.raises(ValueError, match=message):
        tk.locate(spoil(results["audit"]), example()[0])
