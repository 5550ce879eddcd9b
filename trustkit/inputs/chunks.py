"""Dask collections, cut into chunks of the same rows. Dask is imported only once one is seen."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr

from trustkit.inputs.arrays import row_labels
from trustkit.inputs.progress import progress
from trustkit.inputs.sums import Sums, add_up

_FAN_IN = 4
_PROGRESS_STEPS = 8


def is_chunked(values: Any) -> bool:
    """Whether `values` is a Dask array or DataFrame, or an xarray object backed by one."""
    graph = getattr(type(values), "__dask_graph__", None)
    return graph is not None and graph(values) is not None


def gather(values: Any) -> Any:
    return values.compute() if is_chunked(values) else values


def is_empty(chunk: Any) -> bool:
    return 0 in (chunk.sizes.values() if isinstance(chunk, xr.Dataset) else chunk.shape[:1])


def aligned_chunks(arguments: Mapping[str, Any]) -> list[dict[str, Any]]:
    """For each chunk of rows, every argument's delayed part. Arrays are cut as the first one is."""
    import dask

    for name, values in arguments.items():
        if not is_chunked(values):
            raise ValueError(
                f"{name} must be backed by Dask, as other arguments are, but is a "
                f"{type(values).__name__} in memory. Chunk it, or call .compute() on the others."
            )
    frames = {name: v for name, v in arguments.items() if hasattr(v, "map_partitions")}
    arrays = {name: v for name, v in arguments.items() if name not in frames}
    # Optimising would join small files into partitions that differ from column to column.
    parts = {name: frame.to_delayed(optimize_graph=False) for name, frame in frames.items()}
    if arrays:
        row_labels(arrays)
        edges = _shared_edges(arrays)
        for name, array in arrays.items():
            parts[name] = [dask.delayed(_cut(array, slice(*ends))) for ends in pairwise(edges)]
    counts = {name: len(chunks) for name, chunks in parts.items()}
    if len(set(counts.values())) > 1:
        raise ValueError(
            f"The arguments must have the same chunks of rows, but their numbers are {counts}. "
            "Take them all from one DataFrame or Dataset."
        )
    return [dict(zip(parts, chunk, strict=True)) for chunk in zip(*parts.values(), strict=True)]


def _shared_edges(arrays: Mapping[str, Any]) -> list[int]:
    sizes = {name: _row_chunks(array) for name, array in arrays.items()}
    lengths = {name: sum(chunks) for name, chunks in sizes.items()}
    if len(set(lengths.values())) > 1 or np.isnan(list(lengths.values())).any():
        raise ValueError(
            f"The arguments must have the same, known number of rows, but have {lengths}. "
            "If it is unknown, call .compute_chunk_sizes()."
        )
    return np.cumsum([0, *next(iter(sizes.values()))]).tolist()


def _row_chunks(array: Any) -> tuple[int, ...]:
    if isinstance(array, xr.Dataset):
        return array.unify_chunks().chunksizes[next(iter(array.sizes))]
    return array.chunks[0]


def _cut(array: Any, rows: slice) -> Any:
    if not isinstance(array, xr.Dataset | xr.DataArray):
        return array[rows]
    dim = next(iter(array.sizes))
    return array.drop_vars([dim], errors="ignore").isel({dim: rows})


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

    with TqdmCallback(tqdm_class=tqdm, desc=description, delay=2, leave=False):
        return dask.persist(*tasks)


def results_of(tasks: Sequence[Any], description: str) -> Iterator[Any]:
    """Run delayed tasks all at once on the current scheduler, and yield their results in order."""
    import dask

    started = start_tasks(tasks, description)
    step = -(-len(started) // _PROGRESS_STEPS)
    for first in progress(range(0, len(started), step), description):
        yield from dask.compute(*started[first : first + step])


def delay(function: Callable[..., Any]) -> Callable[..., Any]:
    import dask

    return dask.delayed(function)
