"""Dask collections, cut into chunks of the same rows. Dask is imported only once one is seen."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from math import ceil
from typing import Any

import numpy as np
import xarray as xr

from trustkit.inputs.arrays import is_chunked, row_labels
from trustkit.support.computing import Sums, add_up, bar_options, progress

_FAN_IN = 4  # sums that one task adds; few, so that a worker holds little
_PROGRESS_STEPS = 8  # each costs a round trip to the scheduler


def is_empty(chunk: Any) -> bool:
    return 0 in (chunk.sizes.values() if isinstance(chunk, xr.Dataset) else chunk.shape[:1])


def aligned_chunks(arguments: Mapping[str, Any]) -> list[dict[str, Any]]:
    """For each chunk of rows, every argument's delayed part. Arrays are cut as the first one is.

    The graphs are not optimised, so that arguments from one source share each reading of it.
    Optimising would also join small files into partitions that differ from column to column.
    """
    for name, values in arguments.items():
        if not is_chunked(values):
            raise ValueError(
                f"{name} must be backed by Dask, as other arguments are, but is a "
                f"{type(values).__name__} in memory. Chunk it, or call .compute() on the others."
            )
    frames = {name: v for name, v in arguments.items() if hasattr(v, "map_partitions")}
    arrays = {name: v for name, v in arguments.items() if name not in frames}
    parts = {name: frame.to_delayed(optimize_graph=False) for name, frame in frames.items()}
    if arrays:
        row_labels(arrays)
        sizes = _shared_sizes(arrays)
        parts |= {name: _cut(array, sizes) for name, array in arrays.items()}
    counts = {name: len(chunks) for name, chunks in parts.items()}
    if len(set(counts.values())) > 1:
        raise ValueError(
            f"The arguments must have the same chunks of rows, but their numbers are {counts}. "
            "Take them all from one DataFrame or Dataset."
        )
    return [dict(zip(parts, chunk, strict=True)) for chunk in zip(*parts.values(), strict=True)]


def _shared_sizes(arrays: Mapping[str, Any]) -> tuple[int, ...]:
    """The first array's chunks of rows, once all are known to be equally long."""
    sizes = {name: _row_chunks(array) for name, array in arrays.items()}
    lengths = {name: sum(chunks) for name, chunks in sizes.items()}
    if len(set(lengths.values())) > 1 or np.isnan(list(lengths.values())).any():
        raise ValueError(
            f"The arguments must have the same, known number of rows, but have {lengths}. "
            "If it is unknown, call .compute_chunk_sizes()."
        )
    return next(iter(sizes.values()))


def _row_chunks(array: Any) -> tuple[int, ...]:
    if isinstance(array, xr.Dataset):
        return array.unify_chunks().chunksizes[next(iter(array.sizes))]
    return array.chunks[0]


def _cut(array: Any, sizes: tuple[int, ...]) -> list[Any]:
    """Delayed runs of whole rows. Those of xarray objects keep their columns' names."""
    if not isinstance(array, xr.Dataset | xr.DataArray):
        whole_rows = array.rechunk((sizes, *array.shape[1:]))
        return whole_rows.to_delayed(optimize_graph=False).ravel().tolist()
    dim = next(iter(array.sizes))
    array = array.drop_vars([dim], errors="ignore").reset_coords(drop=True)
    if isinstance(array, xr.DataArray):
        label = delay(partial(xr.DataArray, dims=array.dims, coords=array.coords, name=array.name))
        return [label(block) for block in _cut(array.data, sizes)]
    columns = [_cut(column, sizes) for column in array.chunk({dim: sizes}).values()]
    join = delay(partial(_as_dataset, list(array)))
    return [join(*parts) for parts in zip(*columns, strict=True)]


def _as_dataset(names: list[Any], *columns: xr.DataArray) -> xr.Dataset:
    return xr.Dataset(dict(zip(names, columns, strict=True)))


def join_chunks(chunks: Sequence[Any], sizes: Sequence[int], dtype: type) -> Any:
    """Delayed columns as one Dask array. Unlike `concatenate`, this keeps the empty chunks."""
    import dask.array as da
    from dask.base import tokenize
    from dask.highlevelgraph import HighLevelGraph

    name = "joined-" + tokenize([chunk.key for chunk in chunks])
    layer: dict[Any, Any] = {(name, number): chunk.key for number, chunk in enumerate(chunks)}
    graph = HighLevelGraph.from_collections(name, layer, dependencies=chunks)
    return da.Array(graph, name, (tuple(sizes),), dtype=dtype)


def add_up_delayed(parts: Sequence[Any], description: str) -> Sums | None:
    """Add in a tree fixed by the number of chunks, so that no worker's timing moves a digit."""
    import dask

    while len(parts) > _FAN_IN**2:
        starts = range(0, len(parts), _FAN_IN)
        parts = [dask.delayed(add_up)(parts[start : start + _FAN_IN]) for start in starts]
    return add_up(results_of(parts, description))


def start_tasks(tasks: Sequence[Any], description: str) -> Sequence[Any]:
    """Delayed tasks whose results are kept. A cluster returns at once, and works meanwhile."""
    import dask
    from tqdm import tqdm
    from tqdm.dask import TqdmCallback

    with TqdmCallback(tqdm_class=tqdm, desc=description, **bar_options()):
        return dask.persist(*tasks)


def results_of(tasks: Sequence[Any], description: str) -> Iterator[Any]:
    """Run delayed tasks all at once on the current scheduler, and yield their results in order."""
    import dask

    started = start_tasks(tasks, description)
    step = ceil(len(started) / _PROGRESS_STEPS)
    for first in progress(range(0, len(started), step), description):
        yield from dask.compute(*started[first : first + step])


def delay(function: Callable[..., Any]) -> Callable[..., Any]:
    import dask

    return dask.delayed(function)
