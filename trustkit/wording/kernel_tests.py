"""ELCE tests and comparisons in words."""

import xarray as xr

from trustkit.support.text import counted
from trustkit.wording.figures import describe_pvalue, with_bounds


def verdict(test: xr.Dataset) -> str:
    figures = f"{describe_pvalue(float(test['pvalue']))}, {counted(int(test['n_rows']), 'row')}"
    if test["pvalue"] <= _alpha(test):
        return f"The model is not locally calibrated ({figures})."
    return f"The test found no local miscalibration ({figures})."


def notes(test: xr.Dataset) -> list[str]:
    if test["pvalue"] <= _alpha(test):
        return ["The test does not say how much that matters, or where: an audit does."]
    if 0 < (n_resamples := test.sizes["resample"]) < 1 / _alpha(test) - 1:
        return [f"With {counted(n_resamples, 'resample')} it never could: raise n_resamples."]
    return ["That is no proof of calibration: a fault may be too small to show here."]


def comparison(result: xr.Dataset) -> str:
    gap, lower, upper = (float(result[name]) for name in ("difference", "lower", "upper"))
    better = "The prediction is" if upper < 0 else "The reference is" if lower > 0 else ""
    claim = f"{better or 'Neither model is shown to be'} closer to locally calibrated"
    size, low, high = with_bounds(gap, lower, upper)
    return f"{claim}: the prediction's ELCE^2 less the reference's is {size} ({low} to {high})."


def _alpha(test: xr.Dataset) -> float:
    return float(test.get("alpha", 0.05))  # files of format 1 state none
