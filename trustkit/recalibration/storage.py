"""Corrections as Dataset variables. Terms differ in size, so their arrays lie end to end."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from trustkit.recalibration.space import TermSpace
from trustkit.recalibration.terms import Correction, Term
from trustkit.rows.basis import KernelBasis


def correction_variables(correction: Correction, space: TermSpace, name: str) -> dict[str, Any]:
    terms, dim = correction.terms, f"{name}_term"
    bases = [term.basis for term in terms if term.basis is not None]
    uses = [[column in term.columns for column in range(space.n_columns)] for term in terms]
    return {
        f"{name}_output": (dim, np.array([term.output for term in terms], dtype=int)),
        f"{name}_uses": ((dim, "column"), np.reshape(uses, (-1, space.n_columns)) > 0),
        f"{name}_bandwidth": (dim, [t.basis.bandwidth if t.basis else np.inf for t in terms]),
        f"{name}_kernel_error": (dim, [t.basis.error if t.basis else 0.0 for t in terms]),
        f"{name}_variance": (dim, [term.variance for term in terms]),
        f"{name}_rank": (dim, np.array(correction.ranks, dtype=int)),
        **joined(f"{name}_coefficients", correction.coefficients),
        **joined(f"{name}_landmarks", (basis.landmarks for basis in bases)),
        **joined(f"{name}_whiteners", (basis.whitener for basis in bases)),
    }


def read_correction(dataset: xr.Dataset, space: TermSpace, name: str) -> Correction:
    outputs, uses, bandwidths, errors, variances, ranks = (
        dataset[f"{name}_{part}"].values
        for part in ("output", "uses", "bandwidth", "kernel_error", "variance", "rank")
    )
    landmarks = parted(dataset, f"{name}_landmarks", np.c_[ranks, uses.sum(axis=1)])
    whiteners = parted(dataset, f"{name}_whiteners", np.c_[ranks, ranks * uses.any(axis=1)])
    terms = []
    for i, flags in enumerate(uses):
        columns = tuple(np.flatnonzero(flags).tolist())
        basis = KernelBasis(
            landmarks[i], whiteners[i], bandwidths[i], errors[i], space.n_coded(columns)
        )
        terms.append(Term(int(outputs[i]), columns, basis if columns else None, variances[i]))
    coefficients = parted(dataset, f"{name}_coefficients", ranks[:, None])
    return Correction(space.link.n_outputs, tuple(terms), tuple(coefficients))


def joined(name: str, arrays: Iterable[np.ndarray]) -> dict[str, Any]:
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
