"""How the states of an explorer reach a page.

What an explorer shows is the sum of a few *parts*, each of which depends on a few of its settings.
Python works out a part's changes once for each combination of those, and the page swaps them in.
"""

import gzip
import json
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from hashlib import sha1
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from bokeh.core.json_encoder import serialize_json
from bokeh.document import Document
from bokeh.models import LayoutDOM

from trustkit.plots.changes import PAGE, ByRegion, Changes
from trustkit.plots.style import title_of

State = dict[str, Any]
_LONGEST_INLINE = 8  # Entries of a list. A longer one is sent once, and then referred to.


class Part(NamedTuple):
    """`draw` takes `needs` as keywords. A page can do without an optional part: it only refines."""

    draw: Callable[..., Changes]
    needs: tuple[str, ...]
    is_optional: bool = False

    def at(self, state: State) -> Changes:
        return self.draw(**{name: state[name] for name in self.needs})


class Packer:
    """Makes parcels for one page, leaving out all that earlier parcels held."""

    def __init__(self, parts: Sequence[Part] = ()) -> None:
        self._parts = parts
        self._packed: set[tuple[Any, ...]] = set()
        self._numbers: dict[bytes, int] = {}
        self._new: dict[int, bytes | list[Any]] = {}

    def pack(self, states: Iterable[State] = (), **more: Any) -> bytes:
        """Gzip of: the length of a JSON header, the header, and the arrays that it describes."""
        patches = {}
        for state in states:
            for number, part in enumerate(self._parts):
                key = (number, *(state[name] for name in part.needs))
                if key not in self._packed and key not in patches:
                    patches[key] = [
                        (model if model is PAGE else model.id, name, self._encode(value))
                        for (model, name), value in part.at(state).items()
                    ]
        self._packed |= patches.keys()  # Only now, for a part may have failed.
        new, self._new = self._new, {}
        arrays = {number: blob for number, blob in new.items() if isinstance(blob, bytes)}
        contents = {
            "patches": list(patches.items()),
            "lists": {number: blob for number, blob in new.items() if number not in arrays},
            "arrays": [(number, len(blob)) for number, blob in arrays.items()],
        }
        header = json.dumps(contents | more, separators=(",", ":"), default=_plain).encode()
        return gzip.compress(b"".join([len(header).to_bytes(4), header, *arrays.values()]), 2)

    def _encode(self, value: Any) -> Any:
        if isinstance(value, ByRegion):
            return {"byRegion": [self._encode(item) for item in value]}
        if isinstance(value, np.ndarray):
            blob = value.tobytes()
            return {"array": self._number(blob, blob), "of": value.dtype.name}
        if isinstance(value, list) and len(value) > _LONGEST_INLINE:
            return {"list": self._number(value, json.dumps(value).encode())}
        return [self._encode(item) for item in value] if isinstance(value, list) else value

    def _number(self, blob: bytes | list[Any], content: bytes) -> int:
        digest = sha1(content, usedforsecurity=False).digest()
        if digest not in self._numbers:
            self._numbers[digest] = len(self._numbers)
            self._new[self._numbers[digest]] = blob
        return self._numbers[digest]


def _plain(value: LayoutDOM | np.generic) -> Any:
    """Of a figure, a page's blocks need only the slot that it is drawn into."""
    if isinstance(value, LayoutDOM):
        return {"id": value.id, "title": title_of(value), "width": value.width}
    return value.item()


def serialized(document: Document) -> str:
    return serialize_json(document.to_json(deferred=False))


def as_text(parcel: bytes) -> str:
    return b64encode(parcel).decode()


def varied(state: State, **options: Iterable[Any]) -> list[State]:
    """The state with each combination of some settings' values."""
    return [state | dict(zip(options, each, strict=True)) for each in product(*options.values())]
