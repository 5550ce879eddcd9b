"""What makes a Dataset one of ours, and the check on one that comes back."""

import json
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

FORMAT = 3  # raised by any change to a saved result but a new variable
_VERSION = version("trustkit-calibration")
_MAKERS = {
    "tessellation": "tessellate",
    "regions": "merge_regions or another partition",
    "scored": "score_regions or trust_regions",
    "audit": "audit",
    "comparison": "compare",
    "elce_test": "elce_test",
    "elce_comparison": "compare_elce",
    "recalibrator": "to_dataset",
}


def stamp(dataset: xr.Dataset, kind: str) -> xr.Dataset:
    """Mark a result that was just built with its kind, and with what a later cut would change."""
    dataset.attrs = dataset.attrs | {
        "trustkit_format": FORMAT,
        "trustkit_result": kind,
        "trustkit_version": _VERSION,
        "trustkit_sizes": json.dumps(dict(sorted(dataset.sizes.items()))),
        "trustkit_features": _feature_order(dataset),
        "trustkit_variables": json.dumps(sorted(map(str, dataset.data_vars))),
    }
    return dataset


def extended(dataset: xr.Dataset, variables: dict[str, Any], coords: dict[str, Any]) -> xr.Dataset:
    """`assign` and `assign_coords` in one step, without their costly aligning of indexes."""
    old = dataset.variables
    return xr.Dataset(
        {name: old[name] for name in dataset.data_vars} | variables,
        {name: old[name] for name in dataset.coords if name not in variables} | coords,
        dataset.attrs,
    )


def check_result(dataset: Any, *kinds: str) -> str:
    """Return the result's kind, having checked that it is whole and one of `kinds`."""
    wanted = " or ".join(_MAKERS.get(kind, kind) for kind in kinds) or "trustkit"
    if not isinstance(dataset, xr.Dataset):
        raise TypeError(f"Expected a Dataset from {wanted}, but got a {type(dataset).__name__}.")
    attrs = dataset.attrs
    if attrs.get("trustkit_format", FORMAT) > FORMAT:
        raise ValueError(
            f"This result has format {attrs['trustkit_format']}, newer than the format {FORMAT} "
            f"that trustkit {_VERSION} reads. Upgrade trustkit."
        )
    if not {"trustkit_format", "trustkit_result"} <= attrs.keys():
        raise ValueError(f"This Dataset is not a trustkit result. Pass one from {wanted}.")
    kind = str(attrs["trustkit_result"])
    if kinds and kind not in kinds:
        raise ValueError(f"Expected a result of {wanted}, but got one of {_MAKERS.get(kind)}.")
    _require_whole(dataset)
    return kind


def _require_whole(dataset: xr.Dataset) -> None:
    remedy = "Its parts refer to each other by position, so pass the whole result."
    for dim, size in json.loads(dataset.attrs["trustkit_sizes"]).items():
        if dataset.sizes.get(dim) != size:
            raise ValueError(
                f"This result was cut, as by isel or sel: {dim!r} had {size} entries "
                f"and has {dataset.sizes.get(dim, 'none')}. {remedy}"
            )
    for counter in ("region", "cell", "node", "step", "position"):
        if counter in dataset.coords and (np.diff(dataset[counter].values) <= 0).any():
            raise ValueError(f"This result was reordered along {counter!r}. {remedy}")
    if dataset.attrs["trustkit_features"] != _feature_order(dataset):
        raise ValueError(f"This result was reordered or renamed along 'feature'. {remedy}")
    if lost := set(json.loads(dataset.attrs["trustkit_variables"])) - set(dataset.variables):
        raise ValueError(f"This result has lost the variables {sorted(lost)}. {remedy}")


def _feature_order(dataset: xr.Dataset) -> str:
    return json.dumps(dataset["feature"].values.tolist() if "feature" in dataset.coords else [])


def joined(name: str, arrays: Iterable[np.ndarray]) -> dict[str, Any]:
    """A variable that holds arrays of any shapes, end to end."""
    return {name: (f"{name}_entry", np.concatenate([np.empty(0), *map(np.ravel, arrays)]))}


def parted(dataset: xr.Dataset, name: str, shapes: Sequence[Any] | np.ndarray) -> list[np.ndarray]:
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
