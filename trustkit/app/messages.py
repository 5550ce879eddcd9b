"""The library's errors and warnings with the user's columns and lines, and the page's remedies."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from trustkit.app.upload import Upload
from trustkit.support.checks import Complaint, InputError, InputWarning
from trustkit.support.text import counted

_OPTIONS = "under 'Options for reading the file'"
_AS_TEXT = f"or keep the column as text, {_OPTIONS}"
_REMEDIES = {
    "separator": f"Mend the line, or choose the separator or the line of the names, {_OPTIONS}.",
    "header_line": f"Mend the names, or give the line that they are on, {_OPTIONS}.",
    "encoding": f"Choose its encoding {_OPTIONS}, or save it as 'CSV UTF-8'.",
    "sheet": f"Choose one {_OPTIONS}.",
    "decimal": f"Choose the decimal mark {_OPTIONS}.",
    "date_format": f"Choose the order of dates {_AS_TEXT}.",
    "text_columns": f"Do without the column, mend or empty those cells, {_AS_TEXT}.",
    "p": "Choose the column of probabilities. If it holds percentages, tick 'in percent'.",
    "The row sums of p": "Choose each outcome's own column, and check 'in percent'.",
    "upper": "Swap the two ends, or mend the cells.",
    "samples": "If these columns are quantiles, choose that under 'The model gave'.",
    "clusters": "Choose another column for rows that belong together, or none.",
    "x": "Untick it among the columns to search.",
}
_OTHERWISE = "Choose another column, or mend or empty those cells."

# After these an audit would be confident and wrong, so the page asks first.
_DOUBTS = {
    "not be reversed": "{subject} looks reversed: the higher it is, the less of the outcome there "
    "is. Check that it is the right column and, for a probability, which outcome it predicts.",
    "not be labels": "{subject} holds only 0 and 1, so it looks like a predicted label. Choose the "
    "column that holds the probability.",
    "not be swapped": "{mean} and {std} look swapped: {y} follows the second, not the first. "
    "Choose each for the other's part.",
    "not be variances": "{std} looks like a variance. If it is one, choose 'a mean and a variance' "
    "under 'The model gave'.",
    "not give the outcome away": "{column} gives {y} away, and every model looks wrong on rows "
    "that were picked by their outcome. Untick it among the columns to search.",
}


def quoted(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))


def with_remedy(error: Exception) -> str:
    """An error in reading a file, with the remedy that the page offers."""
    if isinstance(error, InputError):
        return f"{error.problem} {_REMEDIES.get(error.argument, '')}".rstrip()
    return str(error)


class Remarks:
    """What a reader should know of a table. The `doubts` are notes that question the choices."""

    def __init__(self, upload: Upload) -> None:
        self._upload, self.notes, self.doubts = upload, list[str](), list[str]()

    def note(self, text: str, *, is_doubt: bool = False) -> None:
        if text not in self.notes:
            self.notes.append(text)
            self.doubts += [text] * is_doubt

    @contextmanager
    def in_users_words(self, arguments: dict[str, list[str]], rows: np.ndarray) -> Iterator[None]:
        """Around a call to the library, which gets the `rows` of the `arguments`' columns."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", InputWarning)
            try:
                yield
            except InputError as error:
                remedy = _REMEDIES.get(error.argument, _OTHERWISE * bool(error.argument))
                raise ValueError(f"{self._problem(error, arguments, rows)} {remedy}") from error
        names = {argument: quoted(columns) for argument, columns in arguments.items()}
        names.setdefault("std", names.get("var", ""))
        for warning in (w.message for w in caught if isinstance(w.message, InputWarning)):
            if warning.rule in _DOUBTS:
                subject, column = (
                    names.get(warning.argument, "The prediction"),
                    repr(warning.column),
                )
                doubt = _DOUBTS[warning.rule].format(subject=subject, column=column, **names)
                self.note(doubt, is_doubt=True)
            elif warning.rule == "not cross":
                self.note(
                    f"{names['values']} cross in {self._where(rows[warning.rows])}, and were "
                    "sorted there. Check that each has the right level.",
                    is_doubt=2 * len(warning.rows) > len(rows),
                )
            else:
                self.note(self._problem(warning, arguments, rows))

    def _problem(self, complaint: Complaint, arguments: dict[str, list[str]], rows: Any) -> str:
        def named(text: str, pattern: str) -> str:
            return re.sub(pattern, lambda word: quoted(arguments.get(word[0], [])) or word[0], text)

        if not (complaint.rule and len(complaint.rows)):
            return named(complaint.problem, r"^\w+")
        subject = named(complaint.argument, r"\w+$")
        if isinstance(complaint.column, int) and complaint.argument in arguments:
            subject = repr(arguments[complaint.argument][complaint.column])
        value = "" if complaint.value is None else f": {complaint.value!r}".removesuffix(".0")
        where = self._where(rows[complaint.rows], value)
        return f"{subject} must {named(complaint.rule, 'lower$')}, but that fails in {where}."

    def _where(self, rows: np.ndarray, value: str = "") -> str:
        return f"{counted(len(rows), 'row')} (first in {self._upload.place(rows[0])}{value})"
