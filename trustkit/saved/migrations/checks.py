"""Formats 1 to 3 give a check only a label and a family. Its role is read from those."""

import re
from itertools import product
from typing import NamedTuple

import numpy as np
import xarray as xr

# The role of each side check, by its label and family.
_SIDE_CHECKS = {
    ("mean", "location"): "mean",
    ("coverage", "coverage"): "coverage",
    ("confidence", "event"): "confidence",
    ("zero", "event"): "zero",
}


class _Check(NamedTuple):
    """The fields of `trustkit.predictions.aspects.Aspect`, as a result stores them."""

    role: str
    output: int = 0
    subject: str = ""
    partner: str = ""
    level: float = np.nan


def with_check_roles(result: xr.Dataset) -> xr.Dataset:
    """Add `check_role`, `check_output`, `check_subject`, `check_partner` and `check_level`."""
    labels, families = result["check"].values.tolist(), result["check_family"].values.tolist()
    checks: list[_Check] = []
    for label, family in zip(labels, families, strict=True):
        checks.append(_check_labelled(label, family, earlier=checks))
    variables = {
        f"check_{field}": ("check", np.array([getattr(check, field) for check in checks]))
        for field in _Check._fields
    }
    return result.assign(variables)


def _check_labelled(label: str, family: str, earlier: list[_Check]) -> _Check:
    if (label, family) in _SIDE_CHECKS:
        return _Check(_SIDE_CHECKS[label, family])
    # Each check speaks of the next output, but a spread shares that of the location before it.
    output = sum(check.role != "spread" for check in earlier)
    if family == "location":
        return _Check("location", output, subject=label.partition(" of ")[2])
    if family == "spread":
        return _Check("spread", output - 1, subject=label.partition(" of ")[2])
    if quantile := re.fullmatch(r"below the ([-\d.e]+)% quantile", label):
        return _Check("below quantile", output, level=round(float(quantile[1]) / 100, 12))
    if label.startswith("class "):
        return _Check("class", output, subject=label.removeprefix("class "))
    # Each pair of outputs is tried, since their names may hold " and ".
    locations = [check for check in earlier if check.role == "location"]
    for first, second in product(locations, repeat=2):
        if label == f"correlation of {first.subject} and {second.subject}":
            return _Check("correlation", first.output, first.subject, second.subject)
    return _Check(family, output)
