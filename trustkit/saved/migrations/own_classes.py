"""Formats 1 to 3 name a user's class with no prefix, unless it had the name of one of ours."""

import json

import xarray as xr

_OWN = "own "
_OUR_KINDS = {
    "Distribution",
    "Ensemble",
    "Interval",
    "Normal",
    "Probabilities",
    "Quantiles",
    "Rescaled",
}
_OUR_LINKS = _OUR_KINDS | {"Ensemble members", "Interval ends", "Residuals"}
# The variables whose JSON names a class, each with the names that were ours.
_OURS = {
    "prediction": _OUR_KINDS,
    "reference": _OUR_KINDS,
    "link": _OUR_LINKS,
    "plain_link": _OUR_LINKS,
    "repair_link": _OUR_LINKS,
    "repair_plain_link": _OUR_LINKS,
}


def with_own_classes_marked(result: xr.Dataset) -> xr.Dataset:
    """Put "own " before the name of each of the user's kinds and links."""
    marked = {}
    for name, ours in _OURS.items():
        if name in result:
            fields = json.loads(result[name].item())
            if fields["kind"] == "Rescaled" and "base" in fields:  # the kind that it wraps
                fields["base"] = _marked(fields["base"], _OUR_KINDS)
            fields["kind"] = _marked(fields["kind"], ours)
            marked[name] = json.dumps(fields)
    return result.assign(marked)


def _marked(name: str, ours: set[str]) -> str:
    return name if name in ours or name.startswith(_OWN) else _OWN + name
