"""Results come back whole from netCDF, and a spoiled one is refused."""

import pandas as pd
import pytest
import xarray as xr

import trustkit as tk
from tests.saved.examples import example


def test_every_result_returns_whole(results, tmp_path):
    for name, result in results.items():
        result.to_netcdf(tmp_path / f"{name}.nc")
        xr.testing.assert_identical(xr.load_dataset(tmp_path / f"{name}.nc"), result)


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
        (lambda r: r.assign_attrs(trustkit_format=99), "format 99.*Upgrade"),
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
