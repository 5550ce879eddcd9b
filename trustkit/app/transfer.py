"""Files between the browser and the kernel.

ipywidgets' FileUpload sends whatever it is given, and a message over 10 MiB cuts the page off from
its kernel without a word. It has no download either.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import anywidget
import traitlets

MAX_BYTES = 10_000_000


class FileTransfer(anywidget.AnyWidget):
    """An upload button. `on_upload` gets a name and the content, or None if it was too large."""

    _esm = Path(__file__).with_name("transfer.js")
    _css = Path(__file__).with_name("app.css")
    accept = traitlets.Unicode().tag(sync=True)
    max_bytes = traitlets.Int(MAX_BYTES).tag(sync=True)

    def __init__(
        self, suffixes: Sequence[str], on_upload: Callable[[str, bytes | None], None]
    ) -> None:
        super().__init__(accept=",".join(suffixes))

        def receive(_widget: object, file: dict[str, Any], buffers: list[memoryview]) -> None:
            on_upload(file["name"], b"".join(buffers) if file["size"] <= MAX_BYTES else None)

        self.on_msg(receive)

    def download(self, name: str, content: bytes) -> None:
        self.send({"name": name}, [content])
