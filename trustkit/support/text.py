"""Numbers, counts and lists as plain text."""

import numpy as np

_SMALLEST_POSITIONAL = 1e-7  # smaller numbers are easier to read with an exponent
_LARGEST_POSITIONAL = 1e15  # larger ones have more digits than a float holds
_SMALLEST_GROUPED = 10_000  # gets a comma between thousands; a year does not


def number(value: float, gap: float = 0) -> str:
    """`value` to three figures, or with enough decimals to show a `gap` to three figures.

    >>> number(3.14159), number(12345.678, gap=10)
    ('3.14', '12,345.7')
    """
    size = abs(gap) or abs(value)
    is_readable = _SMALLEST_POSITIONAL < size < _LARGEST_POSITIONAL
    if not (is_readable and abs(value) < _LARGEST_POSITIONAL):
        return f"{value:.4g}"
    decimals = max(0, 2 - int(np.floor(np.log10(size))))
    rounded = round(value, decimals) + 0.0  # turns -0.0 into 0.0
    separator = "," if abs(value) >= _SMALLEST_GROUPED else ""
    text = f"{rounded:{separator}.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "2,500 rows"."""
    plural = "" if count == 1 else "s"
    return f"{count:,} {noun}{plural}"


def listed(names: list[str], conjunction: str = "and") -> str:
    """Such as "a, b and c"."""
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} {conjunction} {names[-1]}"
