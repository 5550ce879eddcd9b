"""The page that `make app` serves: from an uploaded table to a report and better predictions."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from trustkit.app.upload import Choices
from trustkit.app.visit import Reply, Visit, opening_page


class App(anywidget.AnyWidget):
    """A plain HTML form. Each request carries all its choices, so none can arrive too late."""

    _esm = Path(__file__).with_name("page.js")
    _css = Path(__file__).with_name("app.css")
    page = traitlets.Unicode().tag(sync=True)

    def __init__(self) -> None:
        super().__init__(page=opening_page())
        self._visit = Visit()
        self.on_msg(self._answer)

    def __repr__(self) -> str:
        return "<App: audit a table of predictions>"

    def _answer(self, _widget: object, request: dict[str, Any], buffers: list[memoryview]) -> None:
        action, choices, name = request["action"], Choices(request["choices"]), request["name"]
        try:
            reply = self._visit.answer(action, choices, name, b"".join(buffers))
        except Exception as error:  # Voila would show nothing at all.
            reply = Reply(f"That failed unexpectedly. {error!r}", is_error=True)
            raise
        finally:
            parts = asdict(reply)
            self.send(parts, [parts.pop("content")])
