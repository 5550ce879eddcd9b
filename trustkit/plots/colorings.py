"""What the regions of a result can be coloured by, and what their tooltips say."""

from itertools import cycle
from typing import NamedTuple

import numpy as np
import xarray as xr

from trustkit.measures.group_measures import MEASURES
from trustkit.plots.shading import word_shades
from trustkit.plots.style import COLORS, VERDICT_COLORS
from trustkit.support.checks import require_choice

_PVALUES = {  # of each kind of verdict
    "verdict": "pvalue",
    "verdict_any_threshold": "pvalue_any_threshold",
    "coarse_verdict": "coarse_pvalue",
}
_LABELS = {
    "sample_best": "better model",
    "verdict": "verdict",
    "verdict_any_threshold": "verdict at any threshold",
    "coarse_verdict": "verdict of the coarse region",
    "sample_error": "row's error, in tolerances",
    "sample_bias": "row's bias",
    "sample_spread": "row's spread ratio",
    **MEASURES,
    **{f"multiscale_{name}": f"multi-scale {label}" for name, label in MEASURES.items()},
    "bias": "bias",
    "distance": "distance",
    "region_distance": "mean distance",
    "pvalue": "adjusted p",
    "pvalue_any_threshold": "p at any threshold",
    "n_samples": "rows",
}
# What a calibrated model scores, where faults lie on both sides of it.
_CENTRES = {"bias": 0.0, "sample_bias": 0.0, "sample_spread": 1.0, "anees": 1.0}
_IN_TOOLTIPS = ["n_samples", "verdict", "reason", "pvalue", "predicted", "observed"]
_IN_TOOLTIPS += [*MEASURES, "region_distance"]

WORDS = {"verdict": list(VERDICT_COLORS), "outlier": ["no", "yes"]}


class Coloring(NamedTuple):
    label: str
    values: np.ndarray
    per: str = "region"  # or "cell", or "sample"
    centre: float | None = None
    words: dict[str, str] | None = None  # their colours, if the values are words
    is_usual: bool = True


def coloring(result: xr.Dataset, color: str) -> Coloring:
    choices = _colorings_by(result, color) or colorings(result)
    require_choice(color, "color", choices)
    return choices[color]


def colorings(result: xr.Dataset) -> dict[str, Coloring]:
    """By name: the usual choices first, and then every other number that the regions have."""
    names = dict.fromkeys([*_LABELS, *map(str, result.data_vars)])
    return {key: each for name in names for key, each in _colorings_by(result, name).items()}


def _colorings_by(result: xr.Dataset, name: str) -> dict[str, Coloring]:
    """Those of one variable: none, one, or one for each output."""
    is_of_cells = name == "distance" and "cell_distance" in result
    variable = result.variables.get("cell_distance" if is_of_cells else name)
    if variable is None or variable.dims[:1] not in [("region",), ("cell",), ("sample",)]:
        return {}
    values, per, centre = variable.values, str(variable.dims[0]), _CENTRES.get(name)
    if name not in _LABELS:
        is_number = variable.dims == ("region",) and values.dtype.kind in "fiu"
        return {name: Coloring(name, values, is_usual=False)} if is_number else {}
    if name == "sample_best":
        return {name: _by_winner(result)}
    if (name == "sample_spread" and (values == 1).all()) or (values.ndim > 1 and centre is None):
        return {}
    if values.ndim == 1:
        words = VERDICT_COLORS if name in _PVALUES else None
        return {name: Coloring(_LABELS[name], values, per, centre, words)}
    return {
        f"{name} of {output}": Coloring(f"{_LABELS[name]} of {output}", column, per, centre)
        for output, column in zip(result[variable.dims[1]].values, values.T, strict=True)
    }


def _by_winner(result: xr.Dataset) -> Coloring:
    """The leader is blue and the runner-up orange, as in every figure of a comparison."""
    winners = result["region_best"].values
    models = dict.fromkeys([result["leader"].item(), result["runner_up"].item(), *winners])
    better = "better" if result.sizes["model"] == 2 else "best"
    words = {name: f"{name} is {better}" for name in models if name}
    colors = dict(zip(words.values(), cycle(COLORS), strict=False))
    colors[tie := f"none shown {better}"] = VERDICT_COLORS["inconclusive"]
    return Coloring(f"{better} model", np.array([words.get(k, tie) for k in winners]), words=colors)


def verdict_under(color: str) -> str:
    """The kind of verdict that goes with a colouring, in tooltips and sentences."""
    return color if color in _PVALUES else "verdict"


def places(result: xr.Dataset) -> np.ndarray:
    """What each region is called."""
    return result.variables["place" if "place" in result else "description"].values


def tooltip_table(
    result: xr.Dataset, color: str = "verdict", min_rows: int = 1
) -> dict[str, np.ndarray]:
    """A value for each region, by the label of its line. Too small regions get no numbers."""
    variables, verdict = result.variables, verdict_under(color)
    if "is_outlier" in variables:  # Thousands of regions, whose descriptions are only numbers.
        table = {"region": variables["region"].values, "outlier": variables["is_outlier"].values}
    else:
        table = {"region": places(result)}
    if "region_best" in variables:
        table["result"] = _by_winner(result).values
    is_told = variables["n_samples"].values >= min_rows
    for name in _IN_TOOLTIPS:
        variable = variables.get({"verdict": verdict, "pvalue": _PVALUES[verdict]}.get(name, name))
        if variable is not None and variable.dims == ("region",):
            label, values = _LABELS.get(name, name), variable.values
            if label in WORDS:
                values = word_shades(values, WORDS[label])
            table[label] = np.where(is_told, values, np.nan) if values.dtype.kind == "f" else values
    return table
