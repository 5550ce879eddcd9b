"""Predictions from ArviZ's posterior-predictive draws."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import xarray as xr

from trustkit.inputs.arrays import with_row_labels
from trustkit.predictions.ensemble import Ensemble
from trustkit.support.checks import require_choice


def from_arviz(
    draws: Any, name: str | None = None, *, group: str = "posterior_predictive"
) -> Ensemble:
    """Posterior-predictive draws as an `Ensemble`, with one member for each chain and draw.

    Parameters
    ----------
    draws : InferenceData, DataTree, Dataset or DataArray
        The variable's one dimension besides `chain` and `draw` is the rows, and that dimension's
        coordinate labels them.
    name : str, optional
        The variable, if there are several.
    group : str
        The group of an `InferenceData` or `DataTree` that holds it.

    Returns
    -------
    Ensemble

    Examples
    --------
    >>> import numpy as np
    >>> draws = xr.DataArray(np.ones((4, 100, 30)), dims=["chain", "draw", "patient"])
    >>> from_arviz(draws).samples.shape
    (30, 400)
    """
    variable = _variable(draws, name, group)
    member_dims: list[str] = [dim for dim in ("chain", "draw") if dim in variable.dims]
    if not member_dims:  # `arviz.extract` has already stacked them
        member_dims = ["sample"]
    row_dims = [dim for dim in variable.dims if dim not in member_dims]
    if len(row_dims) != 1 or variable.ndim < 2:
        raise ValueError(
            f"The draws must have the dimensions chain and draw, and one for the rows, but have "
            f"{list(variable.dims)}. Select or stack the others."
        )
    samples = variable.transpose(*row_dims, *member_dims).to_numpy()
    index = variable.indexes.get(row_dims[0])
    if index is not None and index.equals(pd.RangeIndex(len(index))):
        index = None  # ArviZ numbers the rows that it was given no labels for
    return Ensemble(with_row_labels(samples.reshape(len(samples), -1), index))


def _variable(draws: Any, name: str | None, group: str) -> xr.DataArray:
    """The variable called `name`, or else the only one."""
    if isinstance(draws, xr.DataArray):
        return draws
    variables = _group(draws, group)
    names = list(variables.data_vars)
    if name is None and len(names) == 1:
        [name] = names
    require_choice(name, "name", names)
    return variables[name]


def _group(draws: Any, group: str) -> Any:
    """The `group` of the draws, unless they are a single group already."""
    if isinstance(draws, xr.Dataset) or (isinstance(draws, xr.DataTree) and draws.is_leaf):
        return draws
    if not isinstance(draws, Mapping):
        raise TypeError(f"draws must come from ArviZ or xarray, but is a {type(draws).__name__}.")
    if group not in draws:
        raise ValueError(
            f"draws must have the group {group!r}, but has {list(draws)}. Draw from the "
            "posterior predictive first: the posterior alone leaves out the noise."
        )
    return draws[group]
