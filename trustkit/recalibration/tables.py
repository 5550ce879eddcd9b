"""Estimates of bias, labelled for the user."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from trustkit.predictions.link import Link
from trustkit.rows.features import Features
from trustkit.support.checks import MAX_CATEGORIES, require_within


def bias_table(effects: np.ndarray, link: Link, dim: str, level: float) -> xr.Dataset:
    """Label `effects`: the estimate and the two ends of its band, each of shape (dim, output)."""
    # A method may stray from where the band puts the truth; the band then reaches out to it.
    effects = np.stack([effects[0], effects.min(axis=0), effects.max(axis=0)])
    blocks = np.split(effects, range(len(link.names), effects.shape[2], len(link.names)), axis=2)
    special = {
        "bias": (("bias", "lower", "upper"), link.bias_label),
        "spread": (("spread_ratio", "spread_lower", "spread_upper"), "true spread / stated spread"),
    }
    variables = {}
    for effect, block in zip(link.effect_names, blocks, strict=False):
        names, label = special.get(effect, ((effect, f"{effect}_lower", f"{effect}_upper"), effect))
        for name, values in zip(names, block, strict=True):
            variables[name] = (dim, "output"), values, {"long_name": label}
    table = xr.Dataset(
        variables,
        {
            "output": class_labels(link.names),
            "level": level,
        },
    )
    return table.squeeze("output", drop=True) if len(link.names) == 1 else table


def group_codes(members: Features) -> tuple[np.ndarray, list[str]]:
    """Each row's group, numbered from 0, and the groups' names."""
    categories = members.columns.categories
    codes = np.zeros(len(members), dtype=int)
    for column, names in zip(members.values.T.astype(int), categories, strict=True):
        _, firsts, codes = np.unique(codes * len(names) + column, True, True)
    require_within(len(firsts), MAX_CATEGORIES, "groups", "Cut numeric columns into ranges first.")
    return codes, [
        ", ".join(names[int(code)] for names, code in zip(categories, row, strict=True))
        for row in members.values[firsts]
    ]


def class_labels(names: Sequence[Any]) -> list[Any]:
    """As they are, or as text if their types differ, which no coordinate could hold."""
    return list(names) if len({type(name) for name in names}) == 1 else list(map(str, names))
