"""A prediction whose numbers are on Dask, and so is built one chunk at a time."""

import inspect
from dataclasses import dataclass
from typing import Any

from trustkit.inputs.arrays import gather, is_chunked


@dataclass(frozen=True, repr=False, eq=False)
class ChunkedPrediction:
    """What `tk.Normal(...)` or any other kind returns when an argument is backed by Dask."""

    kind: type
    settings: dict[str, Any]
    chunked_arguments: dict[str, Any]

    @classmethod
    def of(cls, kind: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> "ChunkedPrediction":
        """`kind(*args, **kwargs)`, for later."""
        given = inspect.signature(kind.__init__).bind(None, *args, **kwargs).arguments
        del given["self"]
        chunked = {name: value for name, value in given.items() if is_chunked(value)}
        return cls(kind, {n: v for n, v in given.items() if n not in chunked}, chunked)

    def __repr__(self) -> str:
        return f"{self.kind.__name__}(on Dask)"

    def compute(self) -> Any:
        """The same prediction in memory."""
        return self.build({name: gather(v) for name, v in self.chunked_arguments.items()})

    def build(self, numbers: dict[str, Any]) -> Any:
        return self.kind(**self.settings, **{n: numbers[n] for n in self.chunked_arguments})

    def without_chunks(self) -> "ChunkedPrediction":
        """A copy that is light enough to send with every task."""
        return ChunkedPrediction(self.kind, self.settings, dict.fromkeys(self.chunked_arguments))
