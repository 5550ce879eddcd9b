"""Ways to put arrays into a Dataset that netCDF can hold, and to take them out again."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xarray as xr


def extended(dataset: xr.Dataset, variables: dict[str, Any], coords: dict[str, Any]) -> xr.Dataset:
    """`assign` and `assign_coords` in one step, without their costly aligning of indexes."""
    old = dataset.variables
    return xr.Dataset(
        {name: old[name] for name in dataset.data_vars} | variables,
        {name: old[name] for name in dataset.coords if name not in variables} | coords,
        dataset.attrs,
    )


def joined(name: str, arrays: Iterable[np.ndarray]) -> dict[str, Any]:
    """A variable that holds arrays of any shapes, end to end."""
    entries = np.concatenate([np.empty(0), *map(np.ravel, arrays)])
    return {name: (f"{name}_entry", entries)}


def parted(dataset: xr.Dataset, name: str, shapes: Sequence[Any] | np.ndarray) -> list[np.ndarray]:
    """The inverse of `joined`, given the shape of each array."""
    ends = np.cumsum([np.prod(shape) for shape in shapes], dtype=int)
    parts = np.split(dataset[name].values, ends)
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=False)]


def prefixed(dataset: xr.Dataset, prefix: str) -> dict[str, Any]:
    """All variables under names and dimensions of their own, to be held by another Dataset."""
    return {
        f"{prefix}{name}": ([f"{prefix}{dim}_axis" for dim in part.dims], part.values)
        for name, part in dataset.variables.items()
    }


def embedded(holder: xr.Dataset, prefix: str) -> xr.Dataset:
    """The inverse of `prefixed`."""
    variables = {}
    for name, part in holder.variables.items():
        if str(name).startswith(prefix):
            dims = [str(dim).removeprefix(prefix).removesuffix("_axis") for dim in part.dims]
            variables[str(name).removeprefix(prefix)] = dims, part.values
    return xr.Dataset(variables)
