"""Split a text file or a sheet into a grid of text cells, before anything is interpreted."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from trustkit.inputs.columns import TEXT, as_text_series, joined_bytes

OPENING_LINES = 200  # enough to get past any title, and to see what the columns hold

_SEPARATORS = "\t;|,"  # the earlier one wins a tie, as commas are common within values
_QUOTE = b'"'
_ASCII_SPACES = "".join(filter(str.isspace, map(chr, range(128))))


@dataclass(frozen=True)
class Grid:
    """A file's records. Each table has a row for each, indexed by the line that it starts on.

    `text` has columns numbered from 0, and short records are padded with "". `is_typed` has the
    same shape, and marks a workbook's own numbers and dates, which can be read in only one way.
    """

    text: pd.DataFrame
    is_typed: pd.DataFrame
    n_fields: pd.Series

    def __getitem__(self, rows: Any) -> "Grid":
        return Grid(self.text[rows], self.is_typed[rows], self.n_fields[rows])


def split_sheet(rows: list[list[Any]]) -> Grid:
    """From the cells of a sheet, whose rows are all equally long."""
    lines = pd.RangeIndex(1, len(rows) + 1)
    text = _as_frame({line: list(map(_written, row)) for line, row in enumerate(rows, start=1)})
    is_typed = pd.DataFrame([[not isinstance(cell, str) for cell in row] for row in rows], lines)
    return Grid(_cleaned(text), is_typed, pd.Series(text.shape[1], lines))


def split_text(content: bytes, separator: str) -> Grid:
    """From UTF-8. The `csv` module splits the opening, which may hold titles, and Arrow the rest.

    Arrow is many times faster, but takes only records of one width, and is lax about quotes. So the
    `csv` module also splits a rest that is irregular.
    """
    remaining = records(content, separator)
    fields = dict(islice(remaining, OPENING_LINES))
    rest = None
    if len(fields) == OPENING_LINES:
        width = Counter(map(len, fields.values())).most_common(1)[0][0]
        rest = _split_regular(content, separator, first_line=max(fields), width=width)
    if rest is None:
        fields.update(remaining)
    else:
        fields.popitem()  # the rest begins with this record

    cells = _as_frame(fields)
    n_fields = pd.Series(list(map(len, fields.values())), cells.index, dtype=int)
    if rest is not None:
        n_fields = pd.concat([n_fields, pd.Series(rest.shape[1], rest.index)])
        padding = pd.DataFrame("", rest.index, cells.columns[rest.shape[1] :], dtype=TEXT)
        cells = pd.concat([cells, pd.concat([rest, padding], axis=1)])
    is_typed = pd.DataFrame(False, cells.index, cells.columns)
    return Grid(_cleaned(cells), is_typed, n_fields)


def records(
    content: bytes, separator: str, *, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """The line that each record of UTF-8 text starts on, and its fields."""
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    start = 1
    try:
        for fields in reader:
            yield start, fields
            start = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"Line {start} cannot be split ({error}). Check its quotes.") from error


def find_separator(text: str) -> str:
    """The one that gives most lines the same number of fields. `csv.Sniffer` trips on titles."""
    opening = text[: csv.field_size_limit()]

    def agreement(separator: str) -> float:
        """The share of lines with the commonest number of fields above one."""
        lines = islice(records(opening.encode(), separator, strict=False), OPENING_LINES)
        widths = Counter(len(fields) for _, fields in lines if "".join(fields).strip())
        return max((n / widths.total() for width, n in widths.items() if width > 1), default=0)

    candidates = list(_SEPARATORS)
    if opening.startswith('"'):
        candidates.append(" ")  # R puts spaces between quoted fields
    best = max(candidates, key=agreement)
    return best if agreement(best) >= 0.5 else ","


def _split_regular(
    content: bytes, separator: str, first_line: int, width: int
) -> pd.DataFrame | None:
    """The cells from `first_line` on, or None unless each record is empty or has `width` fields."""
    if width == 0 or not _is_split_alike(content, separator):
        return None
    names = [str(position) for position in range(width)]
    has_quotes = _QUOTE in content
    reading = pyarrow.csv.ReadOptions(
        skip_rows=first_line - 1, column_names=names, use_threads=False
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=separator, ignore_empty_lines=False, newlines_in_values=has_quotes
    )
    as_text = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
    )
    try:
        table = pyarrow.csv.read_csv(pa.BufferReader(content), reading, parsing, as_text)
    except pa.ArrowInvalid:
        return None
    longest = max(pc.max(pc.binary_length(column)).as_py() for column in table.columns)
    if longest > csv.field_size_limit():  # one limit holds, wherever in the file a cell stands
        return None

    n_lines = _lines_per_record(table) if has_quotes else np.ones(len(table), int)
    lines = pd.Index(first_line + n_lines.cumsum() - n_lines)
    return pd.DataFrame({j: as_text_series(table[j], lines) for j in range(width)})


def _is_split_alike(content: bytes, separator: str) -> bool:
    """Whether Arrow and the `csv` module agree, as they do if quotes only enclose whole fields."""
    if separator == " ":  # the `csv` module skips the spaces that begin a field
        if any(start + b" " in content for start in (b" ", b"\n", b"\r")):
            return False
    elif separator not in _SEPARATORS:
        return False
    if _QUOTE not in content:
        return True

    characters = np.frombuffer(content, np.uint8)
    quotes = np.flatnonzero(characters == ord(_QUOTE))
    if len(quotes) % 2:
        return False
    # A doubled quote within a field counts as an end and a new beginning. So does, by clipping, a
    # quote at either end of the file.
    before_opening = characters.take(quotes[0::2] - 1, mode="clip")
    after_closing = characters.take(quotes[1::2] + 1, mode="clip")
    neighbours = before_opening.tobytes() + after_closing.tobytes()
    return not neighbours.translate(None, delete=separator.encode() + b"\r\n" + _QUOTE)


def _lines_per_record(table: pa.Table) -> np.ndarray:
    """One, and one more for each line break within quotes."""
    n_lines = np.ones(len(table), int)
    for column in table.columns:
        characters = joined_bytes(column)
        if b"\n" in characters or b"\r" in characters:
            n_lines += np.asarray(pc.count_substring_regex(column, r"\r\n|\r|\n"))
    return n_lines


def _as_frame(fields: dict[int, list[str]]) -> pd.DataFrame:
    columns = zip_longest(*fields.values(), fillvalue="")
    return pd.DataFrame(dict(enumerate(columns)), index=list(fields), dtype=TEXT)


def _written(cell: Any) -> str:
    """A workbook's cell as text. Whole numbers are stored as floats."""
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _cleaned(cells: pd.DataFrame) -> pd.DataFrame:
    """Without the differences that cannot be seen, which must not tell two values apart."""
    return pd.DataFrame({j: _cleaned_column(column) for j, column in cells.items()}, cells.index)


def _cleaned_column(column: pd.Series) -> pd.Series:
    """`_cleaned_text` of each cell. ASCII without a NUL needs only trimming, if even that."""
    characters = joined_bytes(pa.array(column))
    if characters.isascii() and b"\0" not in characters:
        if not any(space.encode() in characters for space in _ASCII_SPACES):
            return column
        return as_text_series(pc.ascii_trim(pa.array(column), _ASCII_SPACES), column.index)
    codes, distinct = column.factorize()
    written = distinct.tolist()
    cleaned = [_cleaned_text(text) for text in written]
    if cleaned == written:
        return column
    return as_text_series(pa.array(cleaned).take(codes), column.index)


def _cleaned_text(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").rstrip("\0").strip()
