"""How the states of an explorer reach a page.

What an explorer shows is the sum of a few *parts*, each of which depends on a few of its settings.
Python works out a part's changes once for each combination of those, and the page swaps them in.
A *parcel* is one message of such changes, which `store.js` unpacks.
"""

import gzip
import json
from base64 import b64encode
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha1
from itertools import product
from typing import Any

import numpy as np
from bokeh.core.json_encoder import serialize_json
from bokeh.document import Document

from trustkit.plots.changes import PAGE, ByRegion, Changes

#: The value of each of an explorer's settings.
State = dict[str, Any]

_LONGEST_INLINE = 8  # Entries of a list. A longer one is sent once, and then referred to.
_COMPRESSION = 2  # Of gzip's 9 levels. A parcel is packed while the user waits.


@dataclass(frozen=True)
class Part:
    """`draw` takes `needs` as keywords. A page can do without an optional part: it only refines."""

    draw: Callable[..., Changes]
    needs: tuple[str, ...]
    is_optional: bool = False

    def at(self, state: State) -> Changes:
        return self.draw(**{name: state[name] for name in self.needs})

    def for_script(self) -> dict[str, Any]:
        return {"needs": self.needs, "isOptional": self.is_optional}


class Packer:
    """Makes parcels for one page, leaving out all that earlier parcels held.

    Arrays and long lists are *blobs*: each is sent once, and referred to by its number.
    """

    def __init__(self, parts: Sequence[Part] = ()) -> None:
        self._parts = parts
        self._sent_keys: set[tuple[Any, ...]] = set()
        self._blob_numbers: dict[bytes, int] = {}  # by the digest of their contents
        self._unsent_arrays: dict[int, bytes] = {}
        self._unsent_lists: dict[int, list[Any]] = {}

    def pack(self, states: Iterable[State] = (), **more: Any) -> bytes:
        """Gzip of: the length of a JSON header in 4 bytes, the header, and its arrays' bytes.

        The header has a patch for each new key: a part's number and the settings that it needs.
        """
        patches = {}
        for state in states:
            for number, part in enumerate(self._parts):
                key = (number, *(state[name] for name in part.needs))
                if key not in self._sent_keys and key not in patches:
                    patches[key] = self._patch(part.at(state))
        self._sent_keys |= patches.keys()  # Only now, for a part may have failed.

        arrays, self._unsent_arrays = self._unsent_arrays, {}
        lists, self._unsent_lists = self._unsent_lists, {}
        contents = {
            "patches": list(patches.items()),
            "lists": lists,
            "arrays": [{"number": number, "size": len(blob)} for number, blob in arrays.items()],
            **more,
        }
        header = json.dumps(contents, separators=(",", ":"), default=_as_python).encode()
        whole = b"".join([len(header).to_bytes(4), header, *arrays.values()])
        return gzip.compress(whole, _COMPRESSION)

    def _patch(self, changes: Changes) -> list[tuple[str, str, Any]]:
        """For each change, the model's id, the property's name and the value."""
        return [
            (PAGE if model is PAGE else model.id, name, self._encoded(value))
            for (model, name), value in changes.items()
        ]

    def _encoded(self, value: Any) -> Any:
        """A value for JSON. The one key of a dictionary that this returns tells its type."""
        if isinstance(value, ByRegion):
            return {"byRegion": self._encoded_fields(vars(value))}
        if isinstance(value, dict):
            return {"fields": self._encoded_fields(value)}
        if isinstance(value, np.ndarray):
            blob = value.tobytes()
            number, is_new = self._number_of(blob)
            if is_new:
                self._unsent_arrays[number] = blob
            return {value.dtype.name: number}
        if isinstance(value, list) and len(value) > _LONGEST_INLINE:
            number, is_new = self._number_of(json.dumps(value).encode())
            if is_new:
                self._unsent_lists[number] = value
            return {"list": number}
        if isinstance(value, list):
            return [self._encoded(item) for item in value]
        return value

    def _encoded_fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: self._encoded(value) for name, value in fields.items()}

    def _number_of(self, contents: bytes) -> tuple[int, bool]:
        """A blob's number, and whether it is the first with these contents."""
        digest = sha1(contents, usedforsecurity=False).digest()
        is_new = digest not in self._blob_numbers
        return self._blob_numbers.setdefault(digest, len(self._blob_numbers)), is_new


def _as_python(value: np.generic) -> Any:
    return value.item()


def serialized(document: Document) -> str:
    return serialize_json(document.to_json(deferred=False))


def as_text(parcel: bytes) -> str:
    return b64encode(parcel).decode()


def varied(state: State, **options: Iterable[Any]) -> list[State]:
    """The state with each combination of some settings' values."""
    return [state | dict(zip(options, each, strict=True)) for each in product(*options.values())]
