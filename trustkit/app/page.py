"""The page that `make app` serves: from an uploaded table to a report and better predictions."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from tempfile import TemporaryDirectory

import ipywidgets
import pandas as pd
import xarray as xr

from trustkit.app.examples import EXAMPLES
from trustkit.app.forms import ColumnForm, ReadingForm, field, row
from trustkit.app.job import Job, spreadsheet_safe_csv
from trustkit.app.transfer import MAX_BYTES, FileTransfer
from trustkit.inputs.files import SUFFIXES, read_table
from trustkit.reporting.document import report_html
from trustkit.support.checks import InputWarning
from trustkit.support.limits import MAX_COLUMNS, require_within
from trustkit.widgets.dispatch import explore
from trustkit.widgets.frame import close_all

MAX_UPLOADED_ROWS = 100_000
_MEGABYTES = f"{MAX_BYTES / 1e6:.0f} MB"
_INTRODUCTION = f"""<h2>1. Choose a table</h2>
One row per case that the model was not trained on, with what happened, what the model predicted,
and any columns in which a fault might hide. CSV, TSV, Excel or Parquet, up to {_MEGABYTES},
{MAX_UPLOADED_ROWS:,} rows and {MAX_COLUMNS} columns.
It goes to the machine that serves this page."""


class Message(ipywidgets.HTML):
    """A line on the page that tells of the work under way, then of its error or warnings."""

    def say(self, text: str, role: str = "status") -> None:
        self.value = text and f'<div class="trustkit-message" role="{role}">{escape(text)}</div>'

    @contextmanager
    def during(self, activity: str) -> Iterator[None]:
        self.say(activity)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                yield
            except (ValueError, OSError) as error:
                self.say(str(error), "alert")
            except Exception as error:  # Voila would show nothing at all.
                self.say(f"That failed unexpectedly. {type(error).__name__}: {error}", "alert")
                raise
            else:
                notes = [str(note.message) for note in caught if note.category is InputWarning]
                self.say(" ".join(dict.fromkeys(notes)))


class App(ipywidgets.VBox):
    """Three steps. A change in one removes what followed from it, so nothing stale is shown."""

    def __init__(self) -> None:
        self._upload: tuple[str, bytes] | None = None
        self._transfer = FileTransfer(SUFFIXES, self.open_file)
        self.example = ipywidgets.Dropdown(options=[("(choose one)", None), *EXAMPLES.items()])
        self.example.observe(lambda _change: self._open_example(), "value")
        self.reading = ReadingForm(self._read_upload)
        self.table_message, self.audit_message = Message(), Message()
        self._columns_step, self._results_step = ipywidgets.VBox(), ipywidgets.VBox()
        super().__init__(
            [
                ipywidgets.HTML(_INTRODUCTION),
                row(self._transfer, field("or try an example", self.example)),
                self.reading,
                self.table_message,
                self._columns_step,
                self.audit_message,
                self._results_step,
            ]
        )
        self.add_class("trustkit-app")

    def __repr__(self) -> str:
        return "<App: audit a table of predictions>"

    def open_file(self, name: str, content: bytes | None) -> None:
        self.example.value = None
        earlier, self._upload = self._upload, None
        if earlier is None or earlier[0] != name:
            self.reading.reset()  # One file's options could silently misread the next.
        if content is not None:
            self._upload = name, content
            self._read_upload()
        else:
            self._forget_table()
            advice = "Upload a sample of its rows, save it as Parquet, or use tk.audit in Python."
            self.table_message.say(f"{name} is over the limit of {_MEGABYTES}. {advice}", "alert")

    def _read_upload(self) -> None:
        if self._upload is None:
            return
        name, content = self._upload
        self._forget_table()
        with self.table_message.during(f"Reading {name}…"), TemporaryDirectory() as folder:
            path = Path(folder, Path(name).name)
            path.write_bytes(content)
            self._offer(name, read_table(path, **self.reading.options()))

    def _open_example(self) -> None:
        if self.example.value is None:
            return
        self._upload = None
        self._forget_table()
        with self.table_message.during("Loading the example…"):
            job = self.example.value()
            self._offer(self.example.label, job.table)
            self.form.fill_in(job)

    def _offer(self, name: str, table: pd.DataFrame) -> None:
        remedy = "Upload a part of it, or use tk.audit in Python."
        require_within(len(table), MAX_UPLOADED_ROWS, "rows", remedy)
        require_within(table.shape[1], MAX_COLUMNS, "columns", remedy)
        # A Parquet file may keep a column as its index, and name its columns by numbers.
        has_plain_index = isinstance(table.index, pd.RangeIndex)
        table = table.reset_index(drop=has_plain_index).rename(columns=str)
        self.form = ColumnForm(table, self._forget_results)
        self.run = ipywidgets.Button(description="Audit", button_style="primary")
        self.run.on_click(lambda _button: self._audit())
        self._columns_step.children = [
            ipywidgets.HTML(f"<b>{escape(name)}</b>: {len(table):,} rows. The first of them:"),
            ipywidgets.HTML(table.head(4).to_html(index=False, border=0, na_rep="")).add_class(
                "trustkit-preview"
            ),
            ipywidgets.HTML("<h2>2. Say what its columns are</h2>"),
            self.form,
            row(self.run),
        ]

    def _audit(self) -> None:
        self._forget_results()
        with self.audit_message.during("Auditing…"):
            job = self.form.job()
            self._show(job, job.run_audit())

    def _show(self, job: Job, result: xr.Dataset) -> None:
        message = Message()
        report = ipywidgets.Button(description="Download the report")
        predictions = ipywidgets.Button(description="Download recalibrated predictions")

        @report.on_click
        def download_report(_button: object) -> None:
            with message.during("Writing the report…"):
                self._transfer.download("audit.html", report_html(result).encode())

        @predictions.on_click
        def download_predictions(_button: object) -> None:
            with message.during("Recalibrating…"):
                table = job.recalibrated(result)
                self._transfer.download("recalibrated.csv", spreadsheet_safe_csv(table))

        self._results_step.children = [
            ipywidgets.HTML("<h2>3. Read the audit</h2>"),
            explore(result),
            row(report, predictions),
            message,
        ]

    def _forget_table(self) -> None:
        self._forget_results()
        _empty(self._columns_step)

    def _forget_results(self) -> None:
        self.audit_message.say("")
        _empty(self._results_step)


def _empty(box: ipywidgets.Box) -> None:
    children, box.children = box.children, []
    close_all(children)
