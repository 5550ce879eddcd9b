"""A scored region in words: where it lies, its verdict, and the reason for that."""

from typing import Any

import numpy as np
import xarray as xr

from trustkit.auditing.measurements import Measurement
from trustkit.predictions.aspects import Family, Role, column_with, saved_checks
from trustkit.predictions.stored import load_prediction
from trustkit.rows.features import Features
from trustkit.wording.faults import fault_sentence, head, impossible_sentence
from trustkit.wording.figures import describe_pvalue
from trustkit.wording.places import describe_span

_ROLES_WITHOUT_MEANS = (Role.SPREAD, Role.CONFIDENCE, Role.ZERO, Role.CORRELATION)
_WHY_NOT_TRUSTED = {
    "uneven": "it is uneven inside, with opposite errors that cancel in its mean",
    "skew": "its errors are skewed",
    "heavy tails": "its errors have heavy tails",
}


def ranked_regions(result: xr.Dataset) -> np.ndarray:
    """Findings in their own order; then the miscalibrated, the inconclusive and the trusted."""
    verdict = result["verdict"].values
    keys = [-result["n_samples"].values, result["pvalue"].values]
    keys += [verdict == "trusted", verdict != "miscalibrated"]
    if "is_finding" in result:
        keys.append(np.where(result["is_finding"].values, result["region"].values, len(verdict)))
    return np.lexsort(keys)


def region_sentence(result: xr.Dataset, region: int, verdict: str = "verdict") -> str:
    """`verdict` names the variable to go by."""
    own = {
        str(name): variable.values[region]
        for name, variable in result.variables.items()
        if variable.dims[:1] == ("region",)
    }
    if own.get("is_finding"):
        return str(own["description"])
    place, n_rows = own.get("place", own["description"]), own["n_samples"]
    if own[verdict] != "miscalibrated":
        why = _WHY_NOT_TRUSTED.get(own.get("reason", ""))
        return f"{head(place, n_rows)}: {own[verdict]}" + (f", as {why}" if why else "")
    if result.attrs["trustkit_partition"] in ("voronoi", "kdtree", "balltree"):
        inside, used = result["sample_region"].values == region, range(result.sizes["feature"])
        place += f" within {describe_span(Features.from_dataset(result), list(used), inside)}"
    if verdict == "coarse_verdict":  # the leaf's own numbers did not decide
        return f"{head(place, n_rows)}: its coarse region is miscalibrated"
    j = int(own.get("deciding_check", own["raw_pvalue"].argmin()))
    if own["n_impossible"] and (j < 0 or own["check_pvalue"][j] > result["alpha"]):
        return impossible_sentence(place, n_rows, own["n_impossible"])
    text = fault_sentence(place, n_rows, _claim(result, region, own, j), own["check_pvalue"][j])
    if verdict == "verdict":
        return text
    return f"{text}; over all thresholds, {describe_pvalue(own['pvalue_any_threshold'])}"


def _claim(result: xr.Dataset, region: int, own: dict[str, np.ndarray], j: int) -> Measurement:
    """Check `j` in a region, with the means behind it where the result holds them."""
    checks = saved_checks(result)
    check = checks[j]
    is_side_coverage = check.role is Role.COVERAGE and column_with(checks, Role.SPREAD) is not None
    predicted, observed = np.atleast_1d(own["predicted"], own["observed"])
    if (
        check.family is Family.SPREAD and "prediction_samples" in result
    ):  # a user's kind may be absent
        inside = result["sample_region"].values == region
        stated: Any = load_prediction(result, "prediction")[inside].expected_squared_error()
        weights = result["sample_weight"].values[inside] if "sample_weight" in result else None
        return Measurement(
            check, own["effect"][j], np.average(stated, weights=weights), float(own["mse"])
        )
    if check.role in _ROLES_WITHOUT_MEANS or is_side_coverage:
        return Measurement(check, own["effect"][j])
    return Measurement(check, own["effect"][j], predicted[check.output], observed[check.output])
