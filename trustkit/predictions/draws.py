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
    # `arviz.extract` has already stacked chain and draw into "sample".
    member_dims: list[str] = [dim for dim in ("chain", "draw") if dim in variable.dims]
    member_dims = member_dims or ["sample"]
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
    if isinstance(draws, xr.DataArray):
        return draws
    if not isinstance(draws, xr.Dataset):
        if not isinstance(draws, Mapping):
            raise TypeError(
                f"draws must come from ArviZ or xarray, but is a {type(draws).__name__}."
            )
        if not (isinstance(draws, xr.DataTree) and draws.is_leaf):
            if group not in draws:
                raise ValueError(
                    f"draws must have the group {group!r}, but has {list(draws)}. Draw from the "
                    "posterior predictive first: the posterior alone leaves out the noise."
                )
            draws = draws[group]
    names = list(draws.data_vars)
    name = names[0] if name is None and len(names) == 1 else name
    require_choice(name, "name", names)
    return draws[name]
