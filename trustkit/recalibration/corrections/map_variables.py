"""How the global methods save their parameters: a table of two rows for each output of the link."""

from typing import Any

import numpy as np
import xarray as xr

from trustkit.saved.packing import joined, parted


def tables_to_variables(tables: list[np.ndarray]) -> dict[str, Any]:
    """`tables` have shape (2, length), and the length may differ between outputs."""
    lengths = [table.shape[1] for table in tables]
    return {"map_length": ("link_output", lengths), **joined("map_parameters", tables)}


def tables_from_dataset(dataset: xr.Dataset) -> list[np.ndarray]:
    shapes = [(2, length) for length in dataset["map_length"].values]
    return parted(dataset, "map_parameters", shapes)


def lines_to_variables(intercepts: np.ndarray, slopes: np.ndarray) -> dict[str, Any]:
    """A line is saved as a table of one column: its intercept above its slope."""
    lines = zip(intercepts, slopes, strict=True)
    return tables_to_variables([np.array([[intercept], [slope]]) for intercept, slope in lines])


def lines_from_dataset(dataset: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The intercepts and the slopes, each of shape (output,)."""
    intercepts, slopes = np.hstack(tables_from_dataset(dataset))
    return intercepts, slopes
