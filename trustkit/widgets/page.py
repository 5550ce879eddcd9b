"""The three homes of figures and explorers: a live widget, a saved notebook, and a file.

Nothing that the widget shows is widget state. BokehJS comes from the installed package, and the
figures as messages, so nothing is fetched from the network and notebooks stay small.
"""

import json
import threading
from collections.abc import Callable, Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import anywidget
import bokeh
import ipywidgets
import traitlets
from bokeh.document import Document
from bokeh.models import LayoutDOM
from bokeh.resources import Resources
from IPython.display import display

_SCRIPTS = {Path(path).name: Path(path) for path in Resources(mode="absolute").js_files}
_offered: set[str] = set()

# A widget without its kernel shows an error, and a live one needs no still picture after it.
_EITHER_LIVE_OR_STILL = """<style>
.jp-OutputArea-child:has(+ * .trustkit-caption):not(:has(.trustkit)),
.jp-OutputArea-child:has(.trustkit[data-state=drawn]) + :has(.trustkit-caption),
.jp-OutputArea-child:has(.trustkit[data-state=drawn]) + :has(.trustkit-caption) + *
{ display: none !important }</style>"""


def _assets(*names: str) -> str:
    return "".join(Path(__file__).with_name(name).read_text(encoding="utf-8") for name in names)


_SCRIPT = _assets("shortcuts.js", "layout.js", "store.js", "explorer.js")
_CSS = _assets("style.css")


def document_of(figures: Iterable[LayoutDOM]) -> Document:
    document = Document()
    with document.models.freeze():  # Else Bokeh walks all earlier figures again for each new one.
        for root in figures:
            document.add_root(root)
    return document


class Page(anywidget.AnyWidget):
    """Hands the page's messages to `receive`, one at a time."""

    _esm = _SCRIPT + _assets("bridge.js")
    _css = _CSS
    bokeh_version = traitlets.Unicode(bokeh.__version__).tag(sync=True)
    scripts = traitlets.List(traitlets.Unicode(), ["bokeh.min.js"]).tag(sync=True)
    is_explorer = traitlets.Bool(True).tag(sync=True)

    def __init__(self, receive: Callable[[dict[str, Any]], None], **traits: Any) -> None:
        super().__init__(**traits)
        # JupyterLab may deliver messages on another thread than the one that runs cells.
        self.lock = threading.RLock()
        self._receive = receive
        self.on_msg(self._received)
        if unsent := [name for name in self.scripts if name not in _offered]:
            _offered.update(unsent)
            self._send_scripts(unsent)  # The page loads them while Python builds the figures.

    def _send_scripts(self, names: list[str]) -> None:
        self.send({"kind": "scripts", "names": names}, [_SCRIPTS[n].read_bytes() for n in names])

    def _received(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        if message["kind"] == "scripts":
            self._send_scripts(message["names"])
        else:
            with self.lock:
                self._receive(message)


def display_live(widget: ipywidgets.Widget) -> None:
    display(ipywidgets.Widget._repr_mimebundle_(widget), raw=True)


def display_still(
    blocks: Sequence[Sequence[Any]], caption: Sequence[str], per_row: int | None = None
) -> None:
    """The outputs after a live one, which stand in for it wherever it cannot be live."""
    from trustkit.plots.still import still_output  # Slow, so only now that the page has its work.

    picture, metadata = still_output(*blocks, columns=per_row)
    note, *paragraphs = (escape(line, quote=False) for line in caption)
    words = "".join(f"<p>{line}</p>" for line in [f"<small>{note}</small>", *paragraphs])
    html = f'<div class="trustkit-caption tex2jax_ignore mathjax_ignore">{words}</div>'
    display({"text/html": html + _EITHER_LIVE_OR_STILL, "text/plain": "\n".join(caption)}, raw=True)
    display(picture, metadata=metadata, raw=True)


def fragment(parcels: Iterable[str]) -> str:
    """HTML that needs no kernel, for a page that has loaded BokehJS. The parcels are in base 64."""
    return (
        f"<style>{_CSS}</style><div><noscript>These figures need JavaScript.</noscript></div>"
        f"<script>{{\n{_SCRIPT}\nopenOffline(document.currentScript.previousElementSibling, "
        f"{json.dumps(list(parcels))})}}</script>"
    )


def inline_bokeh() -> str:
    return Resources(mode="inline", components=["bokeh"]).render_js()


def whole_page(title: str, body: str) -> str:
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<title>{escape(title)}</title><link rel="icon" href="data:,">{inline_bokeh()}</head>'
        '<body style="max-width: 1000px; margin: 1em auto; font: 15px system-ui, sans-serif">'
        f"{body}</body></html>"
    )
