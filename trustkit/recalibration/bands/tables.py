"""Lay out a band's limits as the Dataset that `bias` and `group_bias` return."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from trustkit.predictions.link import Link
from trustkit.recalibration.bands.band import Limits
from trustkit.rows.features import Features
from trustkit.support.checks import MAX_CATEGORIES, require_within


class _Names(NamedTuple):
    """Of the three variables that hold one effect, and the label that they share."""

    estimate: str
    lower: str
    upper: str
    long_name: str


def bias_table(limits: Limits, link: Link, dim: str, level: float) -> xr.Dataset:
    """Three variables for each effect, over `dim`, and over `output` if there are several."""
    n_names = len(link.names)
    n_effects = limits.estimate.shape[1] // n_names
    variables = {}
    for i, effect in enumerate(link.effect_names[:n_effects]):
        columns = slice(i * n_names, (i + 1) * n_names)
        names = _names_of(effect, link)
        attrs = {"long_name": names.long_name}
        variables[names.estimate] = (dim, "output"), limits.estimate[:, columns], attrs
        variables[names.lower] = (dim, "output"), limits.lower[:, columns], attrs
        variables[names.upper] = (dim, "output"), limits.upper[:, columns], attrs
    table = xr.Dataset(variables, {"output": class_labels(link.names), "level": level})
    return table.squeeze("output", drop=True) if n_names == 1 else table


def _names_of(effect: str, link: Link) -> _Names:
    if effect == "bias":
        return _Names("bias", "lower", "upper", link.bias_label)
    if effect == "spread":
        long_name = "true spread / predicted spread"
        return _Names("spread_ratio", "spread_lower", "spread_upper", long_name)
    return _Names(effect, f"{effect}_lower", f"{effect}_upper", effect)


def number_groups(members: Features) -> tuple[np.ndarray, list[str]]:
    """Each row's group, numbered from 0, and the groups' names.

    `members` has categorical columns only, and each combination that occurs is a group.
    """
    categories = members.columns.categories
    combinations, groups = np.unique(members.values.astype(int), axis=0, return_inverse=True)
    remedy = "Cut numeric columns into ranges first."
    require_within(len(combinations), MAX_CATEGORIES, "groups", remedy)
    names = []
    for codes in combinations:
        values = [column[code] for column, code in zip(categories, codes, strict=True)]
        names.append(", ".join(values))
    return groups.ravel(), names


def class_labels(names: Sequence[Any]) -> list[Any]:
    """The names as they are, or as text if their types differ, which no coordinate could hold."""
    if len({type(name) for name in names}) == 1:
        return list(names)
    return [str(name) for name in names]
