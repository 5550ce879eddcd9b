"""The uploaded file again, in its own format, with new columns beside its own cells."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import openpyxl
import pandas as pd
import pyarrow.parquet

from trustkit.app.upload import Upload
from trustkit.inputs.files import read_sheet
from trustkit.inputs.layout import Cells
from trustkit.inputs.numbers import NUMBER_LIKE
from trustkit.inputs.splitting import records
from trustkit.support.text import counted

# Also after a semicolon, tab or line break, where some spreadsheets start a new cell.
_FORMULA_START = re.compile(r"""((?:^|[;\t\r\n])[\s"]*)([-=+@])""")
_HARMLESS = re.compile(rf"{NUMBER_LIKE}|-+|[-+]inf(inity)?", re.IGNORECASE)


class Download(NamedTuple):
    name: str
    content: bytes
    note: str = ""  # says which of the user's own cells were changed


def with_columns(upload: Upload, new: pd.DataFrame) -> Download:
    path = Path(upload.name)
    name = f"{path.stem} (audited){path.suffix}"
    if upload.cells is None:
        return Download(name, _parquet(upload.content, new))
    rows = [new.columns.tolist(), *new.astype(object).where(new.notna(), None).to_numpy().tolist()]
    added = dict(zip([upload.cells.header_line, *upload.cells.text.index], rows, strict=True))
    if upload.cells.separator:
        return Download(name, *_text(upload, upload.cells, upload.cells.separator, added))
    return Download(f"{Path(name).stem}.xlsx", *_workbook(upload, upload.cells, added))


def _parquet(content: bytes, new: pd.DataFrame) -> bytes:
    table, file = pyarrow.parquet.read_table(io.BytesIO(content)), io.BytesIO()
    for name, column in new.items():
        table = table.append_column(name, pyarrow.array(column))
    pyarrow.parquet.write_table(table, file)
    return file.getvalue()


def _text(
    upload: Upload, cells: Cells, separator: str, added: dict[int, list[Any]]
) -> tuple[bytes, str]:
    """Each record keeps its very characters, unless a spreadsheet would run one as a formula."""

    def joined(fields: list[str]) -> str:
        quoting: Any = csv.QUOTE_ALL if separator == " " else csv.QUOTE_MINIMAL
        line = io.StringIO()
        csv.writer(line, delimiter=separator, quoting=quoting).writerow(fields)
        return line.getvalue().removesuffix("\r\n")

    def written(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.10g}".replace(".", upload.decimal)
        return _defused(value or "")

    text = upload.content.decode(upload.encoding)
    lines, fields_at = (
        io.StringIO(text, newline="").readlines(),
        dict(records(text.encode(), separator)),
    )
    width = max(len(fields_at[line]) for line in added)
    pieces, changed = [], []
    for start, end in pairwise([*fields_at, len(lines) + 1]):
        whole, fields = "".join(lines[start - 1 : end - 1]), fields_at[start]
        record = whole.rstrip("\r\n")
        ending, safe = whole[len(record) :], list(map(_defused, fields))
        if safe != fields:
            changed += [start for a, b in zip(safe, fields, strict=True) if a != b]
            record = joined(safe)
        if start in added:
            n_blank = width - len(fields) - (start == cells.header_line and cells.is_header_short)
            record += separator + joined([""] * n_blank + list(map(written, added[start])))
        pieces.append(record + ending)
    has_mark = upload.content.startswith(codecs.BOM_UTF8)
    encoding = upload.encoding if has_mark else upload.encoding.removesuffix("-sig")
    note = changed and (
        f"An apostrophe was put into {counted(len(changed), 'cell')} that a spreadsheet would run "
        f"as a formula (first in line {changed[0]})."
    )
    return "".join(pieces).encode(encoding, errors="replace"), note or ""


def _defused(text: str) -> str:
    return text if _HARMLESS.fullmatch(text) else _FORMULA_START.sub(r"\1'\2", text)


def _workbook(upload: Upload, cells: Cells, added: dict[int, list[Any]]) -> tuple[bytes, str]:
    title, rows = read_sheet(upload.name, upload.content, cells.sheet)
    if upload.name.lower().endswith((".xlsx", ".xlsm")):
        book = openpyxl.load_workbook(io.BytesIO(upload.content))
        note = _replace_formulas(book, upload.content)
    else:
        book, note = openpyxl.Workbook(), "It is an Excel workbook with the table's sheet alone."
        book.active.title = title = title[:31]  # Excel's limit
        for row in rows:
            book.active.append([None if value == "" else value for value in row])
    for line, values in added.items():
        for column, value in enumerate(values, start=len(rows[0]) + 1):
            book[title].cell(line, column, None if value == "" else value)
    for cell in _all_cells(book):
        if cell.data_type == "f":  # by now only text that starts with "="
            cell.data_type = "s"
        elif isinstance(cell.value, float):  # openpyxl would round away the 17th digit
            cell.value, cell.data_type = repr(cell.value), "n"
    book.save(file := io.BytesIO())
    return file.getvalue(), note


def _replace_formulas(book: openpyxl.Workbook, content: bytes) -> str:
    """By their values, which openpyxl would drop; or by their text, if never calculated."""
    formulas = [cell for cell in _all_cells(book) if cell.data_type == "f"]
    if not formulas:
        return ""
    calculated = openpyxl.load_workbook(io.BytesIO(content), data_only=True)
    for cell in formulas:
        value = calculated[cell.parent.title][cell.coordinate].value
        cell.value = getattr(cell.value, "text", cell.value) if value is None else value
    return (
        f"In {counted(len(formulas), 'cell')} (first {formulas[0].coordinate}), a formula gave "
        "way to its value, or to plain text if it had none."
    )


def _all_cells(book: openpyxl.Workbook) -> Iterator[Any]:
    return (cell for sheet in book.worksheets for row in sheet.iter_rows() for cell in row)
