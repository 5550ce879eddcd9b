"""Find the table in a CSV, TSV, Excel or Parquet file."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Collection
from itertools import islice
from os import PathLike
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

from trustkit.inputs.parsing import TEXT, looks_like_numbers, parse_columns
from trustkit.support.progress import clock

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
SUFFIXES = TEXT_SUFFIXES + EXCEL_SUFFIXES + PARQUET_SUFFIXES
MAX_MEGABYTES = 200

# On a tie the earlier one wins: commas turn up inside values far more often than the others.
_SEPARATORS = "\t;|,"
_OPENING_LINES = 200


@clock("Reading")
def read_table(
    path: str | PathLike[str],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    header_line: int | None = None,
    text_columns: Collection[str] = (),
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file as people save them.

    Semicolons, decimal commas, a byte-order mark, blank rows and a title above the header need no
    option. Where a file can be read in two ways, a ValueError names the line, the value and the
    option that settles it. Text and Excel files may have up to 200 MB. Parquet carries its own
    types, so it has no limit and the options do not apply to it.

    Parameters
    ----------
    path
        The file. Its suffix gives the format.
    separator
        The character between fields. By default a comma, semicolon, tab or bar, as the file shows.
    decimal
        "." or ",". By default whichever the file's numbers show.
    date_format
        For dates that do not start with the year, such as "%d/%m/%Y".
    header_line
        The line or spreadsheet row of the column names, from 1. By default the first full one.
    text_columns
        Columns to keep as text, however much they look like numbers or dates.
    sheet
        The sheet's name, if several sheets of a workbook hold something.
    encoding
        Of a text file.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = Path(folder, "rain.csv")
    ...     _ = path.write_text("Forecasts\\n\\ncity;p\\nBern;0,25\\nGraz;0,5\\n")
    ...     read_table(path)
       city     p
    0  Bern  0.25
    1  Graz  0.50
    """
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise ValueError(f"{path.name} must end in one of {', '.join(SUFFIXES)}.")
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', but it is {decimal!r}.")
    if separator is not None and len(separator) != 1:
        raise ValueError(f"separator must be one character, but it is {separator!r}.")
    if suffix in PARQUET_SUFFIXES:
        return _read_parquet(path)
    if (megabytes := path.stat().st_size / 1e6) > MAX_MEGABYTES:
        raise ValueError(
            f"{path.name} has {megabytes:.0f} MB, over the limit of {MAX_MEGABYTES} MB for text "
            "and Excel files. Save it as Parquet."
        )

    if suffix in EXCEL_SUFFIXES:
        lines = _read_sheet(path, sheet, decimal or ".")
    else:
        text = _read_text(path, encoding)
        separator = separator or _find_separator(text)
        lines = _split_text(text, separator)
    cells = _cut_out_table(lines, header_line)
    usual_decimal = "." if suffix in EXCEL_SUFFIXES or separator == "," else None
    table = parse_columns(cells, decimal, usual_decimal, date_format, text_columns)
    return table.reset_index(drop=True)


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        return pd.read_parquet(path)
    except ValueError as error:
        raise ValueError(f"{path.name} is not a readable Parquet file ({error})") from error


def _read_text(path: Path, encoding: str) -> str:
    try:
        return unicodedata.normalize("NFC", path.read_text(encoding=encoding))
    except UnicodeError as error:
        raise ValueError(
            f"{path.name} is not {encoding.removesuffix('-sig')} text. Save it as 'CSV UTF-8', or "
            "give its encoding, such as encoding='cp1252' or encoding='utf-16'."
        ) from error


def _find_separator(text: str) -> str:
    """The separator that gives the most lines the same number of fields, and more than one."""
    opening = list(islice(io.StringIO(text[:1_000_000]), _OPENING_LINES))

    def agreement(separator: str) -> int:
        try:
            rows = list(csv.reader(opening, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            return 0
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    is_one_column = 2 * agreement(best) < sum(bool(line.strip()) for line in opening)
    return "," if is_one_column else best


def _split_text(text: str, separator: str) -> dict[int, list[str]]:
    """The fields of each record, by the line that it starts on."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    lines, start = {}, 1
    try:
        for fields in reader:
            lines[start], start = fields, reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"Line {start} cannot be split ({error}). Check its quotes.") from error
    return lines


def _read_sheet(path: Path, sheet: str | None, decimal: str) -> dict[int, list[str]]:
    """The cells of each row as text, so that spreadsheets and text files pass the same checks."""

    def as_text(cell: object) -> str:
        if isinstance(cell, float):
            return str(cell).removesuffix(".0").replace(".", decimal)
        return unicodedata.normalize("NFC", str(cell))

    try:
        with CalamineWorkbook.from_path(path) as workbook:
            sheets = {name: workbook.get_sheet_by_name(name) for name in workbook.sheet_names}
    except CalamineError as error:
        raise ValueError(f"{path.name} is not a readable workbook ({error}).") from error
    filled = [name for name, content in sheets.items() if content.height]
    if not filled:
        return {}
    if sheet not in filled and (sheet is not None or len(filled) > 1):
        raise ValueError(f"{path.name} has the sheets {filled}. Choose one with sheet=.")
    rows = sheets[sheet or filled[0]].to_python(skip_empty_area=False)
    return {number: [as_text(cell) for cell in row] for number, row in enumerate(rows, start=1)}


def _cut_out_table(lines: dict[int, list[str]], header_line: int | None) -> pd.DataFrame:
    """The cells below the header, as text, with line numbers for an index."""
    lines = {number: fields for number, fields in lines.items() if "".join(fields).strip()}
    is_guess = header_line is None
    if header_line is None:
        header_line = _find_header(lines)
    elif header_line not in lines:
        raise ValueError(f"header_line is {header_line!r}, but there is nothing on that line.")
    names = [name.strip() for name in lines[header_line]]
    body = {number: fields for number, fields in lines.items() if number > header_line}
    if not body:
        raise ValueError(f"The file has no rows below its header on line {header_line}.")

    named_width = max(position for position, name in enumerate(names, start=1) if name)
    for number, fields in body.items():
        if len(fields) < named_width or "".join(fields[len(names) :]).strip():
            raise ValueError(
                f"Line {number} has {len(fields)} fields, but the header on line {header_line} "
                f"has {len(names)}. Mend the line, or give separator= or header_line=."
            )
        fields[len(names) :] = []
    cells = pd.DataFrame(list(body.values()), index=list(body), dtype=TEXT)
    cells = cells.fillna("").apply(lambda column: column.str.strip())
    cells = cells[[i for i in cells.columns if names[i] or (cells[i] != "").any()]]
    cells.columns = [names[i] or f"column {i + 1}" for i in cells.columns]

    if cells.columns.has_duplicates:
        name = cells.columns[cells.columns.duplicated()][0]
        raise ValueError(
            f"Line {header_line} gives two columns the name {name!r}. Rename one, or give "
            "header_line= if the column names are on another line."
        )
    if is_guess:
        _refuse_data_as_header(cells, header_line)
    _refuse_totals(cells)
    return cells


def _find_header(lines: dict[int, list[str]]) -> int:
    """The first line that fills the table's width. Titles are narrower."""
    if not lines:
        raise ValueError("The file is empty.")
    filled = {
        number: {position for position, field in enumerate(fields) if field.strip()}
        for number, fields in islice(lines.items(), _OPENING_LINES)
    }
    # Columns that are mostly empty say nothing, and pandas and R leave the row labels unnamed.
    counts = Counter(position for positions in filled.values() for position in positions)
    needed = {position for position, count in counts.items() if 2 * count >= len(filled)} - {0}
    return next((number for number in filled if needed <= filled[number]), min(filled))


def _refuse_data_as_header(cells: pd.DataFrame, header_line: int) -> None:
    opening = cells.head(_OPENING_LINES)
    names = pd.Series([name for name in cells if looks_like_numbers(opening[name])], dtype=TEXT)
    if len(names) and all(looks_like_numbers(names[[i]]) for i in names.index):
        raise ValueError(
            f"Line {header_line} should name the columns, but it holds numbers such as "
            f"{names[0]!r}. Give every column a name, or say where the names are with header_line=."
        )


def _refuse_totals(cells: pd.DataFrame) -> None:
    last = cells.iloc[-1]
    for name in last.index[last.str.fullmatch(r"(grand )?(totals?|sum):?", case=False)]:
        if (cells[name] == last[name]).sum() == 1:
            raise ValueError(
                f"Line {last.name} says {last[name]!r}, so it seems to sum up the rows "
                "above it. Delete that line, or rename the value."
            )
