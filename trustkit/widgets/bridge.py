"""Bokeh figures as one ipywidget.

The figures live in a Bokeh document in the kernel. No part of them is widget state: each view
on a page asks for the document as it stands, and for BokehJS from the installed package. So a
reloaded page is never stale, nothing is fetched from the network, and notebooks stay small.
Later changes travel as Bokeh's own patches, and taps and zooms come back the same way.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import anywidget
import bokeh
import traitlets
from bokeh.core.json_encoder import serialize_json
from bokeh.core.serialization import Serializer
from bokeh.document import Document
from bokeh.document.events import DocumentChangedEvent, DocumentPatchedEvent
from bokeh.embed.bundle import bundle_for_objs_and_resources
from bokeh.model import collect_models
from bokeh.models import Column, LayoutDOM, Plot, Row, Title
from bokeh.resources import Resources
from IPython.display import display

from trustkit.plots.style import document_of

_view_of_document: WeakValueDictionary[Document, "BokehView"] = WeakValueDictionary()


def asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


class BokehView(anywidget.AnyWidget):
    """Figures side by side, wrapping when the page is narrow, and kept in step with the kernel.

    `is_steered` says that the marks will often change, and the axes seldom.
    """

    _esm = asset("shortcuts.js") + asset("bridge.js")
    _css = asset("style.css")
    bokeh_version = traitlets.Unicode(bokeh.__version__).tag(sync=True)
    scripts = traitlets.List(traitlets.Unicode()).tag(sync=True)

    def __init__(
        self, figures: Sequence[LayoutDOM], *, columns: int | None = None, is_steered: bool = False
    ) -> None:
        bundle = bundle_for_objs_and_resources(list(figures), Resources(mode="absolute"))
        self._script_paths = {Path(str(url)).name: Path(str(url)) for url in bundle.js_files}
        super().__init__(scripts=list(self._script_paths))
        self.figures = list(figures)
        self._options = {"columns": columns, "isSteered": is_steered}
        # JupyterLab may deliver messages on another thread than the one that runs cells.
        self._lock = threading.RLock()
        self._held: list[DocumentPatchedEvent] | None = None
        self._frozen: bytes | None = None
        self._document = self._adopt(self.figures)
        self._document.on_change(self._changed)
        self.on_msg(self._received)

    def __repr__(self) -> str:
        """Text without a memory address, so that a notebook's saved output can be compared."""
        return f"<Figure: {'; '.join(map(_title, self.figures))}>"

    @contextmanager
    def updating(self) -> Iterator[None]:
        """Send all changes made inside the block as one message, which paints as one frame."""
        with self._lock:
            if self._held is not None:
                yield
                return
            self._held = []
            try:
                yield
            finally:
                events, self._held = self._held, None
                if events:
                    self._send_patch(events)

    def _adopt(self, figures: Sequence[LayoutDOM]) -> Document:
        """A model has one document, so a view that showed it before keeps a still picture."""
        for owner in {model.document for model in collect_models(*figures)} - {None}:
            if earlier := _view_of_document.pop(owner, None):
                earlier._freeze()
            owner.clear()  # Saving a figure leaves it in a document too.
        document = document_of(figures)
        _view_of_document[document] = self
        return document

    def _freeze(self) -> None:
        self._frozen = self._serialize()
        self._document.remove_on_change(self._changed)

    def _changed(self, event: DocumentChangedEvent) -> None:
        if isinstance(event, DocumentPatchedEvent) and event.setter is not self:
            with self.updating():
                assert self._held is not None
                self._held.append(event)

    def _send_patch(self, events: list[DocumentPatchedEvent]) -> None:
        serializer = Serializer(references=self._document.models.synced_references)
        patch = {"events": serializer.encode(events)}
        self._document.models.flush_synced()
        arrays = {array.id: array.to_bytes() for array in serializer.buffers}
        self.send(  # Jupyter spends time on each buffer, so the arrays share one.
            {"kind": "patch", "arrays": [(name, len(data)) for name, data in arrays.items()]},
            [serialize_json(patch).encode(), b"".join(arrays.values())],
        )

    def _serialize(self) -> bytes:
        return serialize_json(self._document.to_json(deferred=False)).encode()

    def _received(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        reply = {"kind": message["kind"], "view": message["view"]}
        with self._lock:
            if message["kind"] == "scripts":
                self.send(reply, [self._script_paths[n].read_bytes() for n in message["names"]])
            elif message["kind"] == "document":
                slots = [{"title": _title(f), "width": f.width} for f in self.figures]
                reply |= {**self._options, "slots": slots}
                self.send(reply, [self._frozen or self._serialize()])
            elif message["kind"] == "events":
                try:
                    if self._frozen is None:
                        with self.updating():
                            self._document.apply_json_patch(message["patch"], setter=self)
                finally:
                    self.send(reply)  # The page holds back further events until it hears this.


def _title(figure: LayoutDOM) -> str:
    if isinstance(figure, Row | Column):
        return "; ".join(map(_title, figure.children))
    title = figure.title if isinstance(figure, Plot) else None
    return str(title.text) if isinstance(title, Title) and title.text else "untitled"


def show(*figures: LayoutDOM, columns: int | None = None) -> None:
    """Display Bokeh figures in a notebook, with no network and no call to ``output_notebook``.

    Several figures stand side by side, at most ``columns`` to a row, and wrap when the page is
    narrow. They stay connected to the kernel, so a large map is drawn again when it is zoomed.
    Showing a figure again, or another that shares a range with it, leaves its first view still.

    >>> from bokeh.plotting import figure
    >>> show(figure(title="Left"), figure(title="Right"))
    <Figure: Left; Right>
    """
    if not figures or not all(isinstance(figure, LayoutDOM) for figure in figures):
        given = ", ".join(type(figure).__name__ for figure in figures) or "nothing"
        raise TypeError(
            f"show takes Bokeh figures, but got {given}. "
            "Draw a result with trustkit.plots first, and unpack a list as show(*figures)."
        )
    if columns is not None and columns < 1:
        raise ValueError(f"columns must be at least 1, but is {columns}.")
    display(BokehView(figures, columns=columns))
