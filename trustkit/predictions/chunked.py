"""The arguments of a prediction whose numbers are on Dask. It is built one chunk at a time."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Any, Self, TypeVar, cast

from trustkit.inputs.arrays import gather, is_chunked

Initialiser = TypeVar("Initialiser", bound=Callable[..., None])


@dataclass(frozen=True, repr=False, eq=False)
class ChunkedArguments:
    """A call such as `tk.Normal(mean, std=std)`, kept for later because an argument is on Dask."""

    kind: type
    in_memory: dict[str, Any]
    on_dask: dict[str, Any]

    def compute(self) -> Any:
        """The prediction of all rows, in memory."""
        return self.build({name: gather(values) for name, values in self.on_dask.items()})

    def build(self, chunk: dict[str, Any]) -> Any:
        """The prediction of one chunk, which holds a part of each argument that is on Dask."""
        return self.kind(**self.in_memory, **{name: chunk[name] for name in self.on_dask})

    def without_chunks(self) -> Self:
        """A copy that can still `build`, and is small enough to send with every task."""
        return replace(self, on_dask=dict.fromkeys(self.on_dask))


def accepts_dask(initialise: Initialiser) -> Initialiser:
    """Decorate a kind's `__init__`, so that it waits if any argument is backed by Dask.

    The prediction then holds only its `chunked` arguments, and each chunk is checked when it is
    read.
    """
    signature = inspect.signature(initialise)

    @wraps(initialise)
    def initialise_or_wait(self: Any, *args: Any, **kwargs: Any) -> None:
        if not any(map(is_chunked, [*args, *kwargs.values()])):
            initialise(self, *args, **kwargs)
            return
        given = signature.bind(self, *args, **kwargs).arguments
        del given["self"]
        on_dask = {name: value for name, value in given.items() if is_chunked(value)}
        in_memory = {name: value for name, value in given.items() if name not in on_dask}
        self.chunked = ChunkedArguments(type(self), in_memory, on_dask)

    return cast(Initialiser, initialise_or_wait)
