"""Repairs of formats 1 to 3, with every variable that format 4 always holds.

Each added value is the one under which today's code gives the numbers that the old release gave.
"""

import json

import numpy as np
import xarray as xr

from trustkit.saved.packing import prefixed

_CENTRE = "centre_"  # the prefix of the correction about which a band was fitted
_OWN_BAND_METHODS = ("stack", "auto")  # their bands were fitted about their own correction
_NOT_OF_A_CENTRE = ("band_", "ridge_", "map_", "conformal_")  # prefixes of variables
_SETTINGS = (
    "recalibrator",
    "n_samples",
    "n_omitted",
    "keeps_missing",
    "keeps_mean",
    "bandwidth",
    "strength",
    "n_bins",
)
_BAND_BEFORE_FORMAT_3 = {
    "band_margin": 0.0,  # it need not reach past the estimate
    "band_group_variance": 0.0,  # it allows nothing for a group that x does not reveal
    "band_fine_variance": np.inf,  # no term's detail cancels in a group
}


def with_recalibrator_settings(recalibrator: xr.Dataset) -> xr.Dataset:
    """A whole saved recalibrator."""
    result = with_correction_settings(recalibrator)
    method = result["method"].item()
    has_own_centre = method not in _OWN_BAND_METHODS
    if has_own_centre:
        result = _with_terms_as_centre(result)

    result = _with_defaults(result, _BAND_BEFORE_FORMAT_3)
    result["band_has_own_centre"] = int(has_own_centre)
    result["has_conformal"] = int("conformal_scores" in result)
    if "keeps_missing" not in result:
        result = result.assign_coords(keeps_missing=0)
    if result["recalibrator"].item() == "LocalRecalibrator":
        result = _with_defaults(result, {"learns_shape": 0})
    if method == "variance":  # format 1 stretched a distribution about its median
        result = _with_defaults(result, {"keeps_mean": 0})
    return result


def with_correction_settings(repair: xr.Dataset) -> xr.Dataset:
    """The correction of a recalibrator, or the one that an audit holds."""
    repair = _with_defaults(repair, {"has_temperature": 0})
    if "conformal_scores" in repair:  # their bounds made no allowance for clusters
        repair = _with_defaults(repair, {"conformal_design_effect": 1.0})
    if "local_parts" not in repair:
        return repair
    repair = _with_defaults(repair, {"has_caution": 0})
    parts = json.loads(repair["local_parts"].item())
    parts.setdefault("narrowing_margins", [])  # format 2 narrowed a spread without a margin
    return repair.assign(local_parts=((), np.array(json.dumps(parts), dtype=object)))


def _with_terms_as_centre(recalibrator: xr.Dataset) -> xr.Dataset:
    """Ridge and global repairs held a fit of `method="auto"`, about which their band was fitted.

    It shared their columns and link, so the centre gets a copy of those.
    """
    names = [str(name) for name in recalibrator.variables]
    others = [name for name in names if name.startswith(_NOT_OF_A_CENTRE) or name in _SETTINGS]
    centre = recalibrator.drop_vars(others).assign_coords(method="auto")
    terms = [name for name in names if name.startswith("correction_")]
    return recalibrator.drop_vars(terms).assign(prefixed(centre, _CENTRE))


def _with_defaults(dataset: xr.Dataset, defaults: dict[str, float]) -> xr.Dataset:
    return dataset.assign({name: value for name, value in defaults.items() if name not in dataset})
