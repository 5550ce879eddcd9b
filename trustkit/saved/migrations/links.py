"""The settings that a saved link left to the defaults of its day, which its answers depend on."""

import json

import xarray as xr

_VARIABLES = ("link", "plain_link")
_FORMAT_1_REACH = 8.0  # the normal score at which a repaired distribution's quantiles stopped
_FORMAT_2_ZERO_CHANCE = 1e-5  # what a probability of exactly 0 stood for, once it was corrected


def with_link_settings(repair: xr.Dataset) -> xr.Dataset:
    """For a recalibrator, or the learned correction of an audit."""
    completed = {}
    for name in _VARIABLES:
        if name in repair:
            link = json.loads(repair[name].item())
            if link["kind"] in ("Distribution", "Rescaled"):
                link.setdefault("reach", _FORMAT_1_REACH)
            if link["kind"] == "Probabilities" and link.get("zero_chance") is None:
                link |= {"zero_chance": _FORMAT_2_ZERO_CHANCE, "moves_zeros": False}
            completed[name] = json.dumps(link)
    return repair.assign(completed)
