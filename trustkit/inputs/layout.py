"""Find the table among a file's lines: below any title, and with a name for each column."""

import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any

import pandas as pd

from trustkit.inputs.parsing import DATE_LIKE, NUMBER_LIKE, TEXT, is_missing, matches
from trustkit.support.checks import InputError

OPENING_LINES = 200  # enough to get past any title, and to see what the columns hold

Lines = dict[int, list[Any]]


@dataclass(frozen=True)
class Cells:
    """A table's cells, with line numbers for an index, and where in the file they came from."""

    text: pd.DataFrame
    is_typed: pd.DataFrame  # a workbook's own numbers and dates, which can be read in only one way
    header_line: int
    is_header_short: bool  # by the first field, as R writes it
    separator: str | None
    sheet: str | None

    @property
    def usual_decimal(self) -> str | None:
        return "." if self.separator in (None, ",") else None


def cut_out_table(
    lines: Lines, header_line: int | None, *, separator: str | None = None, sheet: str | None = None
) -> Cells:
    lines = {number: row for number, row in lines.items() if "".join(map(str, row)).strip()}
    if not lines:
        raise ValueError("The file is empty.")
    if header_line is None:
        header_line = _find_header(dict(islice(lines.items(), OPENING_LINES)))
    elif header_line not in lines:
        problem = f"The header is said to be on line {header_line!r}, but that line is empty."
        raise InputError(problem, "Change header_line=.", argument="header_line")
    body = {number: row for number, row in lines.items() if number > header_line}
    if not "".join(map(str, body.get(header_line + 1, []))).strip("- "):
        body.pop(header_line + 1, None)  # dashes that underline the names, or stand for no unit
    if not body:
        raise ValueError(f"The file has no rows below its header on line {header_line}.")
    names = _names([_text(name) for name in lines[header_line]], header_line, body)

    text = _as_frame(body)
    kept = [j for j in text.columns if (text[j] != "").any() or names[j : j + 1] not in ([], [""])]
    columns = pd.Index([names[j] or f"column {j + 1}" for j in kept])
    if columns.has_duplicates:
        raise InputError(
            f"Line {header_line} gives two columns the name {columns[columns.duplicated()][0]!r}.",
            "Rename one, or give header_line= if the column names are on another line.",
            argument="header_line",
        )
    text = text[kept].set_axis(columns, axis=1)
    _refuse_totals(text)
    typed = (
        [[not isinstance(row[j], str) for j in kept] for row in body.values()] if sheet else False
    )
    is_typed, is_short = (
        pd.DataFrame(typed, text.index, columns),
        len(names) > len(lines[header_line]),
    )
    return Cells(text, is_typed, header_line, is_short, separator, sheet)


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    # What cannot be seen must not tell two values apart.
    return unicodedata.normalize("NFC", str(cell)).replace("\xa0", " ").rstrip("\0").strip()


def _as_frame(lines: Lines) -> pd.DataFrame:
    columns = zip_longest(*lines.values(), fillvalue="")
    texts = {j: list(map(_text, column)) for j, column in enumerate(columns)}
    return pd.DataFrame(texts, index=list(lines), dtype=TEXT)


def _names(names: list[str], header_line: int, body: Lines) -> list[str]:
    """The header's names, once every line is known to fit them."""
    is_one_short = all(len(row) == len(names) + 1 for row in body.values())
    has_labels = len({row[0] for row in body.values()}) == len(body)
    if is_one_short and has_labels and any(row[-1].strip() for row in body.values()):
        names = ["", *names]  # R's write.table gives its row labels no field in the header
    named_width = max(position for position, name in enumerate(names, start=1) if name)
    for number, row in body.items():
        if len(row) < named_width or "".join(row[len(names) :]).strip():
            raise InputError(
                f"Line {number} has {len(row)} field{'s' * (len(row) > 1)}, but the header on "
                f"line {header_line} has {len(names)}.",
                "Mend the line, or give separator= or header_line=.",
                argument="separator",
            )
    return names


def _find_header(opening: Lines) -> int:
    """The first line that fills the table's width, as titles do not; unless that is data."""
    cells = _as_frame(opening)
    is_filled = cells != ""
    # Columns that are mostly empty say nothing, and pandas and R leave the row labels unnamed.
    needed = is_filled.loc[:, (is_filled.mean() >= 0.5) & (cells.columns > 0)]
    full = int(needed.all(axis=1).idxmax())

    is_value = cells.apply(matches, args=[f"{NUMBER_LIKE}|{DATE_LIKE}|(?i:true|false)"])
    is_word = ~is_value & ~cells.apply(is_missing)
    below = cells.index > full
    body = below if below.any() else cells.index == full  # which may be the only row of data
    has_values = is_value[body].sum() > is_word[body].sum()
    is_data = is_value.loc[:, has_values].any(axis=1) & ~is_word.loc[:, has_values].any(axis=1)
    above = cells.index[(cells.index < full) & ~is_data]
    width = Counter(is_filled.sum(axis=1)).most_common(1)[0][0]
    # A line that names most columns is a header with a gap, if data follows it.
    has_gap = len(above) > 0 and 2 * is_filled.loc[above[-1]].sum() > width
    if is_data[full] and has_gap:
        return int(above[-1])
    if is_data[full]:
        value = cells.loc[full][has_values & is_value.loc[full]].iloc[0]
        problem = f"Line {full} should name the columns, but it holds values such as {value!r}."
        if len(above):
            problem = f"Line {above[-1]} names too few columns, and line {full} holds {value!r}."
    elif has_gap and below.any() and not has_values.any():
        problem = f"The names of the columns could be on line {above[-1]} or on line {full}."
    else:
        return full
    remedy = "Give every column a name, or say where the names are with header_line=."
    raise InputError(problem, remedy, argument="header_line")


def _refuse_totals(text: pd.DataFrame) -> None:
    last = text.iloc[-1]
    for name in last.index[matches(last, "(?i:(grand )?(totals?|sum):?)")]:
        if (text[name] == last[name]).sum() == 1:
            raise ValueError(
                f"Line {last.name} says {last[name]!r}, so it seems to sum up the rows "
                "above it. Delete that line, or rename the value."
            )
