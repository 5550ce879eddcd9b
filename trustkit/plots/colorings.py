"""What the regions of a result can be coloured by, and what their tooltips say."""

from typing import NamedTuple

import numpy as np
import xarray as xr

from trustkit.measures.summary import MEASURES
from trustkit.plots.shading import verdict_shades
from trustkit.plots.style import VERDICT_COLORS

_LABELS = {
    "verdict": "verdict",
    "verdict_any_threshold": "verdict at any threshold",
    "coarse_verdict": "verdict of the coarse region",
    **MEASURES,
    **{f"multiscale_{name}": f"multi-scale {label}" for name, label in MEASURES.items()},
    "bias": "bias",
    "region_distance": "mean distance",
    "pvalue": "adjusted p",
    "pvalue_any_threshold": "p at any threshold",
    "n_samples": "rows",
}
_CENTRES = {"bias": 0.0, "anees": 1.0}
_IN_TOOLTIPS = ["n_samples", "verdict", "coarse_verdict", "pvalue", "pvalue_any_threshold"]
_IN_TOOLTIPS += ["predicted", "observed", *MEASURES, "region_distance"]

WORDS = {
    **{label: list(VERDICT_COLORS) for name, label in _LABELS.items() if "verdict" in name},
    "outlier": ["no", "yes"],
}


class Coloring(NamedTuple):
    label: str
    values: np.ndarray
    per: str = "region"  # or "cell", or "sample"
    centre: float | None = None  # the value of a calibrated model, if faults lie on both sides


def colorings(result: xr.Dataset) -> dict[str, Coloring]:
    """By name: the usual choices first, and then every other number that the regions have."""
    variables = result.variables
    found = {}
    for name in dict.fromkeys([*_LABELS, *map(str, result.data_vars)]):
        variable = variables.get(name)
        if variable is not None and variable.dims == ("region",):
            if name in _LABELS or variable.dtype.kind in "fiu":
                label = _LABELS.get(name, name)
                found[name] = Coloring(label, variable.values, centre=_CENTRES.get(name))
        elif variable is not None and name == "bias":
            for output, values in zip(variables["output"].values, variable.values.T, strict=True):
                found[f"bias of {output}"] = Coloring(f"bias of {output}", values, centre=0.0)
        if name == "bias" and "cell_distance" in variables:
            found["distance"] = Coloring("distance", variables["cell_distance"].values, "cell")
        elif name == "bias" and "distance" in variables:
            found["distance"] = Coloring("distance", variables["distance"].values, "sample")
    return found


def color_menu(result: xr.Dataset) -> dict[str, str]:
    """The usual choices, from label to name."""
    return {
        coloring.label: name
        for name, coloring in colorings(result).items()
        if name in _LABELS or name.startswith(("bias of ", "distance"))
    }


def tooltip_table(result: xr.Dataset) -> dict[str, np.ndarray]:
    variables = result.variables
    if "is_outlier" in variables:  # Thousands of regions, whose descriptions are only numbers.
        table = {"region": variables["region"].values, "outlier": variables["is_outlier"].values}
    else:
        table = {"region": variables["description"].values}
    for name in _IN_TOOLTIPS:
        if name in variables and variables[name].dims == ("region",):
            label, values = _LABELS.get(name, name), variables[name].values
            table[label] = verdict_shades(values) if label in WORDS else values
    return table
