"""Format 1 has no dimension `finding`: its findings are the regions that `is_finding` marks."""

import numpy as np
import xarray as xr


def with_regions_as_findings(scored: xr.Dataset) -> xr.Dataset:
    """Add a finding for each marked region, with that region's own numbers and sentence.

    There is no `finding_rule`, since such a region may take several rules and exclude others.
    """
    regions = np.flatnonzero(scored["is_finding"].values)
    checks = scored["finding_check"].values[regions]

    def of_region(name: str) -> tuple[str, np.ndarray]:
        return "finding", scored[name].values[regions]

    def of_check(name: str) -> tuple[str, np.ndarray]:
        return "finding", scored[name].values[regions, checks]

    is_inside = scored["sample_region"].values[:, None] == regions
    variables = {
        "finding": ("finding", np.arange(len(regions))),
        "in_finding": (("sample", "finding"), is_inside),
        "finding_text": of_region("description"),
        "finding_place": of_region("place"),
        "finding_aspect": ("finding", scored["check"].values[checks]),
        "finding_pvalue": of_region("pvalue"),
        "finding_effect": of_check("effect"),
        "finding_lower": of_check("effect_lower"),
        "finding_upper": of_check("effect_upper"),
    }
    if "uses_feature" in scored:
        uses = scored["uses_feature"].values[regions]
        variables["finding_uses"] = (("finding", "feature"), uses)
    return scored.assign(variables)
