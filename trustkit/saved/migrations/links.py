"""The settings that a saved link left to the defaults of its day, which its answers depend on."""

import json

import xarray as xr

_VARIABLES = ("link", "plain_link")
_FORMAT_1_REACH = 8.0  # the normal score at which a repaired distribution's quantiles stopped


def with_link_settings(repair: xr.Dataset) -> xr.Dataset:
    """For a recalibrator, or the learned correction of an audit."""
    completed = {}
    for name in _VARIABLES:
        if name in repair:
            link = json.loads(repair[name].item())
            if link["kind"] in ("Distribution", "Rescaled"):
                link.setdefault("reach", _FORMAT_1_REACH)
            completed[name] = json.dumps(link)
    return repair.assign(completed)
