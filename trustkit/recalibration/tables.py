"""Estimates of bias, labelled for the user."""

import numpy as np
import xarray as xr

from trustkit.predictions.link import Link
from trustkit.rows.features import Features
from trustkit.support.limits import MAX_CATEGORIES, require_within


def bias_table(effects: np.ndarray, link: Link, dim: str, level: float) -> xr.Dataset:
    """Label `effects`: the estimate and the two ends of its band, each of shape (dim, output)."""
    # A method may stray from where the band puts the truth; the band then reaches out to it.
    effects = np.stack([effects[0], effects.min(axis=0), effects.max(axis=0)])
    differences, ratios = np.split(effects, [len(link.names)], axis=2)
    quantities = {
        ("bias", "lower", "upper"): (differences, link.bias_label),
        ("spread_ratio", "spread_lower", "spread_upper"): (ratios, "true spread / stated spread"),
    }
    table = xr.Dataset(
        {
            name: ((dim, "output"), values, {"long_name": label})
            for names, (estimates, label) in quantities.items()
            for name, values in zip(names, estimates, strict=True)
            if values.size
        },
        {
            "output": link.names if _alike(link.names) else list(map(str, link.names)),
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


def _alike(names: list[object]) -> bool:
    return len({type(name) for name in names}) == 1
