"""The page that `make app` serves: from an uploaded table to a report and better predictions."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import anywidget
import jinja2
import traitlets
import xarray as xr

from trustkit.app.carrying import DEFAULT_LEVEL, carried_over
from trustkit.app.download import with_columns
from trustkit.app.examples import EXAMPLES, examples_at_hand
from trustkit.app.form import Form
from trustkit.app.job import Job
from trustkit.app.kinds import KINDS
from trustkit.app.messages import with_remedy
from trustkit.app.upload import MAX_BYTES, MAX_ROWS, Choices, Upload
from trustkit.inputs.files import SUFFIXES
from trustkit.reporting.document import report_html
from trustkit.support.checks import MAX_COLUMNS, InputError

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)


@dataclass
class Reply:
    """What changes on the page. A part that is None stays as it is."""

    message: str = ""
    is_error: bool = False
    can_insist: bool = False  # whether the user may ask for the result all the same
    form: str | None = None
    choices: Choices | None = None
    event: str | None = None  # the outcome that the data suggest for the probability
    report: str | None = None
    file_name: str | None = None
    content: bytes = b""


class App(anywidget.AnyWidget):
    """A plain HTML form. Each request carries all its choices, so none can arrive too late."""

    _esm = Path(__file__).with_name("page.js")
    _css = Path(__file__).with_name("app.css")
    page = traitlets.Unicode().tag(sync=True)

    def __init__(self) -> None:
        limits = {"max_bytes": MAX_BYTES, "max_rows": MAX_ROWS, "max_columns": MAX_COLUMNS}
        opening = _TEMPLATES.get_template("page.html")
        super().__init__(
            page=opening.render(limits, suffixes=SUFFIXES, examples=examples_at_hand())
        )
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


class Visit:
    """Each thing that the user does on the page, and the reply."""

    def __init__(self) -> None:
        self._file = "", b""
        self._upload: Upload | None = None
        self._done: tuple[Job, xr.Dataset, str] | None = None

    def answer(self, action: str, choices: Choices, name: str = "", content: bytes = b"") -> Reply:
        try:
            match action:
                case "upload":
                    return self._open(name, content, choices)
                case "example":
                    table, choices = EXAMPLES[name]()
                    return self._open(f"{name}.csv", table.to_csv(index=False).encode(), choices)
                case "read":
                    return self._read(choices)
                case "choose":
                    return Reply(event=self._suggested_event(choices))
                case "audit" | "compare":
                    return self._run(choices, ("first", "second")[: 1 + (action == "compare")])
                case _:
                    return self._download(action)
        except (ValueError, OSError) as error:
            return Reply(with_remedy(error), is_error=True)

    def _open(self, name: str, content: bytes, choices: Choices) -> Reply:
        last_name, _ = self._file
        self._file = name, content
        choices, note = carried_over(choices, is_same_name=name == last_name)
        reply = self._read(choices)
        reply.message = f"{reply.message} {note}".strip()
        return reply

    def _read(self, choices: Choices) -> Reply:
        self._upload = self._done = None
        reply, sheets = Reply(choices=choices, report=""), choices.get("sheets", [])
        try:
            self._upload = Upload.read(*self._file, choices)
        except ValueError as error:
            reply.message, reply.is_error = with_remedy(error), True
            if isinstance(error, InputError) and error.argument == "sheet":
                sheets = error.value
        reply.event = self._suggested_event(choices)
        form = _TEMPLATES.get_template("form.html")
        reply.form = form.render(
            upload=self._upload, kinds=KINDS, sheets=sheets, default_level=DEFAULT_LEVEL
        )
        return reply

    def _suggested_event(self, choices: Choices) -> str:
        with suppress(ValueError):  # until the form is filled in, there is none
            if self._upload and choices.one("kind") in ("", "event"):
                return Form(self._upload, choices).suggested_event()
        return ""

    def _run(self, choices: Choices, models: tuple[str, ...]) -> Reply:
        if self._upload is None:
            raise ValueError("Upload a table first.")
        job = Form(self._upload, choices).job(models)
        if (doubts := job.doubts()) and not choices.one("insist"):
            return Reply(" ".join(doubts), is_error=True, can_insist=True)
        result = job.run()
        by_line = result.assign_coords(position=result["sample"].variable)  # to name a row
        names = {"title": job.upload.name, "outcome": job.y.name, "prediction": job.in_words()}
        report = report_html(by_line, notes=job.remarks.notes, **names)
        self._done = job, result, report
        return Reply(report=report, choices=choices)

    def _download(self, what: str) -> Reply:
        if self._done is None:
            raise ValueError("Run the audit first.")
        job, result, report = self._done
        if what == "report":
            name = f"{Path(job.upload.name).stem} (report).html"
            return Reply(f"Saved as {name}.", file_name=name, content=report.encode())
        name, content, note = with_columns(job.upload, job.new_columns(result))
        return Reply(f"Saved as {name}. {note}".rstrip(), file_name=name, content=content)
