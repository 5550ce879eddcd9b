"""Read numbers as people write them: with either decimal mark, grouped digits and percent signs."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trustkit.inputs.columns import FIRST_LOOK, Column, cast, matches

_GROUPING = " \u00a0\u202f'’"  # besides the other mark, these may separate thousands
_OTHER_MARK = {".": ",", ",": "."}
_MOST_DIGITS = 15  # a float holds every whole number of this length

# Wider than what we parse, so that "$12" or "(7)" draws an error and does not become a category.
NUMBER_LIKE = rf"[-+−($€£ ]*[.,]?[0-9][0-9.,{_GROUPING}]*([eE][-+]?[0-9]+)?[-)%$€£ \xa0]*"


@dataclass(frozen=True)
class DecimalMark:
    """A file's decimal mark, and the marks that stay in doubt in a number such as 1.250."""

    mark: str
    doubted: str = ""


def is_code(column: Column) -> bool:
    """Whether the cells are digits that, as numbers, would lose a leading zero or their end."""
    if not column.characters.isdigit():
        return False
    text = pa.array(column.text)
    lengths = np.asarray(pc.binary_length(text))
    has_leading_zero = np.asarray(pc.starts_with(text, "0")) & (lengths > 1)
    return bool(has_leading_zero.any() or lengths.max() > _MOST_DIGITS)


def plain_floats(column: Column) -> np.ndarray | None:
    """The numbers, if all are written as programs write them, such as -1.5e3 or -1,5e3.

    Arrow then parses them directly, and no pattern has to be matched.
    """
    mark = "," if column.holds_any(",") else "."
    other_characters = column.characters.translate(None, delete=f"0123456789-+eE{mark}".encode())
    if other_characters:
        return None
    text = pa.array(column.text)
    if mark == ",":
        text = _with_points(column)
    floats = cast(text, pa.float64())
    return None if floats is None else np.asarray(floats)


def _with_points(column: Column) -> pa.Array:
    """The cells with points for commas, replaced in all at once. No cell changes its length."""
    ends = np.asarray(pc.binary_length(pa.array(column.text))).cumsum(dtype=np.int64)
    offsets = pa.py_buffer(np.concatenate([[0], ends]))
    data = pa.py_buffer(column.characters.replace(b",", b"."))
    return pa.LargeStringArray.from_buffers(len(column), offsets, data)


def find_decimal(columns: list[Column], usual: str | None) -> DecimalMark:
    """From the numbers that only one mark can read. `usual` is what the file's format implies."""
    written = [column[~column.is_typed] for column in columns]
    shown = [mark for mark in ".," if any(_shows(column, mark) for column in written)]
    if usual in shown:
        mark = usual
    elif len(shown) == 2:
        mark = max(shown, key=lambda each: sum(_n_showing(c.text, each) for c in written))
    else:
        mark = shown[0] if shown else "."

    if shown == [mark] and usual in (None, mark):
        return DecimalMark(mark)
    return DecimalMark(mark, doubted=_OTHER_MARK[mark] if usual else ".,")


def _shows(column: Column, mark: str) -> bool:
    if not column.holds_any(mark):
        return False
    return _n_showing(column.text.iloc[:FIRST_LOOK], mark) > 0 or _n_showing(column.text, mark) > 0


def _n_showing(text: pd.Series, mark: str) -> int:
    """How many cells are numbers with this decimal mark, and not with the other."""
    with_other = matches(text, _number_pattern(_OTHER_MARK[mark]))
    return int((matches(text, _number_pattern(mark)) & ~with_other).sum())


def _number_pattern(mark: str) -> str:
    whole = rf"[0-9]+|[1-9][0-9]{{0,2}}([{_OTHER_MARK[mark]}{_GROUPING}][0-9]{{3}})+"
    unsigned = rf"({whole})([{mark}][0-9]*)?|[{mark}][0-9]+"
    return rf"[-+−]?(({unsigned})([eE][-+]?[0-9]+)?[ \xa0]?%?|[Ii]nf(inity)?)"


def as_numbers(column: Column, decimal: DecimalMark, plain: np.ndarray | None) -> pd.Series:
    """Integers if every cell is one, and otherwise floats. `plain` is from `plain_floats`."""
    if column.holds_any(decimal.doubted):
        _refuse_doubtful(column, decimal.doubted)
    if plain is not None and not column.holds_any(_OTHER_MARK[decimal.mark]):
        numbers = pd.Series(plain, column.text.index)
    else:
        numbers = _formatted_floats(column, decimal.mark)
    return numbers.astype("int64") if _are_integers(column) else numbers


def _refuse_doubtful(column: Column, marks: str) -> None:
    is_doubtful = column.matches(rf"[-+−]?[1-9][0-9]{{0,2}}[{marks}][0-9]{{3}} ?%?")
    problem = "could have a decimal mark or a thousands mark"
    remedy = "Give decimal='.' or decimal=','."
    column.refuse(is_doubtful & ~column.is_typed, problem, remedy, "decimal")


def _are_integers(column: Column) -> bool:
    """Whether every number is a sign and digits alone, few enough for a float to have held."""
    if column.holds_any(".,"):
        return False
    if not column.characters.translate(None, delete="-+−".encode()).isdigit():
        return False
    digits = pa.array(column.text)
    if column.holds_any("-+−"):
        digits = pc.utf8_ltrim(digits, "-+−")
    return pc.max(pc.binary_length(digits)).as_py() <= _MOST_DIGITS


def _formatted_floats(column: Column, mark: str) -> pd.Series:
    """Numbers that may have grouped digits, a typographic minus or a percent sign."""
    if column.is_typed.any():  # a workbook's own numbers always come with a point
        text = column.text.mask(column.is_typed, column.text.str.replace(".", mark))
        column = Column(column.name, text, column.is_typed)
    remedy = f"Mend or empty those cells, or give text_columns={[column.name]}."
    problem = f"are not plain numbers with the decimal mark {mark!r}"
    column.refuse(~column.matches(_number_pattern(mark)), problem, remedy, "text_columns")

    numbers = column.convert(partial(_without_formatting, mark=mark))
    if not column.holds_any("%"):
        return numbers
    is_percent = column.matches(".*%")
    others_are_fractions = is_percent.mean() < 0.5 and (numbers[~is_percent].abs() <= 1).all()
    if not others_are_fractions:
        lacks_sign = ~is_percent & (numbers.to_numpy() != 0)
        column.refuse(lacks_sign, "lack the % sign that others have", remedy, "text_columns")
    return numbers.mask(is_percent, numbers / 100)


def _without_formatting(text: pd.Series, mark: str) -> pd.Series:
    text = text.str.replace(f"[{_OTHER_MARK[mark]}{_GROUPING}%]|^[+]", "", regex=True)
    text = text.str.replace("−", "-").str.replace(",", ".")
    return text.astype("float64[pyarrow]").astype(float)
