"""Parts of sentences, in the user's own columns and units."""

import numpy as np

from trustkit.rows.features import Columns, Features

# A sentence that lists more than these cannot be read at a glance.
_MOST_CATEGORIES = 6
_MOST_COLUMNS = 3  # likewise
_LEAST_SHARE = 1e-8  # nobody counts more zeros or nines than that


def describe_values(columns: Columns, j: int, values: np.ndarray) -> str:
    """Such as "age 18 to 23", or "city Oslo or Rome", for the values of column `j`."""
    name = columns.names[j]
    if columns.kinds[j] == "category":
        labels = [visible(columns.categories[j][int(code)]) for code in np.unique(values)]
        return f"{name} {_either(labels)}"
    low, high = values.min(), values.max()
    if notation := columns.notations.get(name):
        ends = notation.write_range(low, high)
    else:
        ends = [number(value, high - low) for value in (low, high)]
    return f"{name} {' to '.join(dict.fromkeys(ends))}"


def describe_extent(features: Features, used: list[int], inside: np.ndarray) -> str:
    """The range of some rows in the columns `used`, or in the three where it is narrowest."""
    table = features.values
    if len(used) > _MOST_COLUMNS:
        narrowness = [table[inside, j].std() / (table[:, j].std() or np.inf) or 1 for j in used]
        used = sorted(np.array(used)[np.argsort(narrowness)[:_MOST_COLUMNS]])
    return " and ".join(describe_values(features.columns, j, table[inside, j]) for j in used)


def visible(category: str) -> str:
    """A blank category in quotes, so that a sentence has no hole."""
    return category if category.strip() else f'"{category}"'


def _either(names: list[str]) -> str:
    if len(names) > _MOST_CATEGORIES:
        names = [*names[: _MOST_CATEGORIES - 1], f"one of {len(names) - _MOST_CATEGORIES + 1} more"]
    return listed(names, "or")


def listed(names: list[str], conjunction: str = "and") -> str:
    return f" {conjunction} ".join([", ".join(names[:-1]), names[-1]] if names[1:] else names)


def percentages(*shares: float) -> list[str]:
    """With enough digits to tell the shares from each other, and from none and all.

    >>> percentages(0.0004, 0.02), percentages(0.996, 0.9), percentages(0.51, 0.63)
    (['0.04%', '2%'], ['99.6%', '90%'], ['51%', '63%'])
    """

    def written(share: float) -> str:
        if 0 < min(share, 1 - share) < _LEAST_SHARE:
            return f"almost {share:.0%}"
        gaps = [abs(share - other) for other in shares] + [share / 10, (1 - share) / 10]
        smallest = min(gap for gap in gaps if gap > 1e-13)
        decimals = max(0, -int(np.floor(np.log10(100 * smallest) + 1e-9)))
        return np.format_float_positional(round(100 * share, decimals) + 0.0, trim="-") + "%"

    return [written(share) for share in shares]


def number(value: float, gap: float = 0) -> str:
    """`value`, with enough digits to show a `gap` to three figures."""
    size = abs(gap) or abs(value)
    if not (1e-7 < size < 1e15 and abs(value) < 1e15):
        return f"{value:.4g}"
    decimals = max(0, 2 - int(np.floor(np.log10(size))))
    text = f"{round(value, decimals) + 0.0:{',' if abs(value) >= 10_000 else ''}.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def roughly(value: float, gap: float) -> str:
    """With a figure fewer than `number`, for a gap that is itself an estimate."""
    return number(value, 10 * gap)


def with_bounds(value: float, lower: float, upper: float) -> list[str]:
    """All three, with no more digits than the interval's width can vouch for."""
    return [roughly(each, upper - lower) for each in (value, lower, upper)]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_pvalue(pvalue: float) -> str:
    return "p < 0.001" if pvalue < 0.001 else f"p = {pvalue:.2g}"


def percent(share: float) -> str:
    """Never rounded to none or all, unless it is."""
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 < share < 1 else f"{share:.0%}"
