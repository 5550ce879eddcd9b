"""The page that `make app` serves: from an uploaded table to a report and better predictions."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from trustkit.app.examples import examples_at_hand
from trustkit.app.upload import MAX_BYTES, MAX_ROWS, Choices
from trustkit.app.visit import TEMPLATES, Reply, Visit
from trustkit.inputs.files import SUFFIXES
from trustkit.support.checks import MAX_COLUMNS


class App(anywidget.AnyWidget):
    """A plain HTML form. Each request carries all its choices, so none can arrive too late."""

    _esm = Path(__file__).with_name("page.js")
    _css = Path(__file__).with_name("app.css")
    page = traitlets.Unicode().tag(sync=True)

    def __init__(self) -> None:
        page = TEMPLATES.get_template("page.html").render(
            max_bytes=MAX_BYTES,
            max_rows=MAX_ROWS,
            max_columns=MAX_COLUMNS,
            suffixes=SUFFIXES,
            examples=examples_at_hand(),
        )
        super().__init__(page=page)
        self._visit = Visit()
        self.on_msg(self._answer)

    def __repr__(self) -> str:
        return "<App: audit a table of predictions>"

    def _answer(self, _widget: object, request: dict[str, Any], buffers: list[memoryview]) -> None:
        """Each request gets one reply, even if it fails, since the page counts them."""
        choices, content = Choices(request["choices"]), b"".join(buffers)
        try:
            reply = self._visit.answer(request["action"], choices, request["name"], content)
        except Exception as error:  # Voila would show nothing at all.
            self._reply(Reply(f"That failed unexpectedly. {error!r}", is_error=True))
            raise
        self._reply(reply)

    def _reply(self, reply: Reply) -> None:
        fields = asdict(reply)
        content = fields.pop("content")
        self.send(fields, [content])
