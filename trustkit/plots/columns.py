"""Where a column's values lie on an axis: numbers, dates or categories, skewed or missing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trustkit.plots.axes import Axis
from trustkit.plots.style import tick_label
from trustkit.rows.columns import Columns
from trustkit.support.checks import require_choice

MAX_PILES = 150  # Whole numbers of a smaller range would hide each other.
PILE_WIDTH = 0.8  # Such rows are spread so widely, which leaves a gap to the next pile.
MANY_CATEGORIES = 30  # Beyond this, an axis is read as a whole and not name by name.
MIN_BULK = 0.08  # The middle half of the rows gets at least this much of an evenly spaced axis.
N_PARTS = 20  # The length of an axis that is spaced by rank.
KNOTS_PER_PART = 10  # With fewer, the rows of the last part would still pile up.
MISSING_STRIP = 0.08  # Of the axis: about as wide as the word "missing".

Names = tuple[str, ...]


def drawn_as(columns: Columns, name: str) -> tuple[str, float, str]:
    """A column's axis: its label, its units for each of the column's, and the rule of its ticks."""
    if (notation := columns.notations.get(name)) is None:
        return name, 1, "number"
    return *notation.axis(name), "date" if notation.is_calendar else "number"


class ColumnAxis:
    """Numbers or dates, evenly spaced. Missing values get a strip of their own, at the low end."""

    is_category = False
    categories: Names = ()

    def __init__(self, columns: Columns, index: int, values: np.ndarray) -> None:
        self._values, self._seed = values, index
        self.name, self.unit, self._rule = drawn_as(columns, columns.names[index])
        self._is_piled = self.is_category or self._is_count(values[~np.isnan(values)])
        low, high = self._span = self._known_span()
        pile = 1 if self.is_category else 1.3 * self._is_piled  # A count stands a little apart.
        self._strip = max(MISSING_STRIP * (high - low), pile)
        self._missing = low - self._strip / 2

    def axis(self, favoured: Any = slice(None)) -> Axis:
        """Where categories' labels would overprint, those of most `favoured` rows are kept."""
        axis = self._known_axis(favoured)._replace(first=self._span[0])
        if not np.isnan(self._values).any():
            return axis
        span = (self._span[0] - self._strip, self._span[1])
        return axis._replace(span=span, named={self._missing: "missing", **axis.named})

    def place(self, values: np.ndarray | None = None) -> np.ndarray:
        """Positions for some values, or for the rows' own."""
        values = self._values if values is None else values
        return np.where(np.isnan(values), self._missing, self._positions(values))

    def scatter(self, *, counts_too: bool = True) -> np.ndarray:
        """Positions for the rows. Those that would pile up on one value are spread about it."""
        in_strip = 0.6 * self._strip * self._noise()
        is_exact = self._is_piled and not (counts_too or self.is_category)
        return self.place() + np.where(
            np.isnan(self._values), in_strip, 0 if is_exact else self._jitter()
        )

    def _noise(self) -> np.ndarray:
        return np.random.default_rng([self._seed, 1]).uniform(-0.5, 0.5, len(self._values))

    def _is_count(self, known: np.ndarray) -> bool:
        is_whole = self.unit == 1 and len(known) > MAX_PILES and not (known % 1).any()
        return is_whole and np.ptp(known) <= MAX_PILES

    def _positions(self, values: np.ndarray) -> np.ndarray:
        return values * self.unit

    def _jitter(self) -> np.ndarray:
        return PILE_WIDTH * self._noise() * self._is_piled

    def _known_span(self) -> tuple[float, float]:
        return Axis.around("", self._positions(self._values) + self._jitter()).span

    def _known_axis(self, favoured: Any) -> Axis:
        return Axis(self.name, self._span, self._rule)


class RankAxis(ColumnAxis):
    """Numbers with a long tail, spaced so that each stretch holds equally many rows."""

    def __init__(self, columns: Columns, index: int, values: np.ndarray) -> None:
        least, shares = np.nanmin(values), np.linspace(0, 1, N_PARTS * KNOTS_PER_PART + 1)[1:]
        self._knots = np.unique([least, *np.quantile(values[values > least], shares)])
        super().__init__(columns, index, values)

    def _positions(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values, self._knots, np.linspace(0, N_PARTS, len(self._knots)))

    def _jitter(self) -> np.ndarray:
        """A mass at the least value, which is zero as a rule, gets two parts below the others."""
        is_least = self._values == self._knots[0]
        return 2 * (self._noise() - 0.5) * is_least * (is_least.mean() > 1 / N_PARTS)

    def _known_axis(self, favoured: Any) -> Axis:
        """The roundest ticks come first, and so are kept."""
        knots = self._knots * self.unit
        some = knots[:: max(1, len(knots) // N_PARTS)]
        rounded = [float(f"{knot:.1g}") for knot in knots]
        rounded += [float(f"{knot:.{digits}g}") for digits in (2, 3, 6) for knot in some]
        inside = (tick for tick in rounded if knots[0] <= tick <= knots[-1])
        named = {float(self._positions(np.divide(t, self.unit))): tick_label(t) for t in inside}
        return Axis(f"{self.name} (spaced by rank)", self._span, "", named)


class CategoryAxis(ColumnAxis):
    """Many categories are ordered by their mean of `errors`, which has a number for each row."""

    is_category = True

    def __init__(self, columns: Columns, index: int, values: np.ndarray, errors: Any) -> None:
        names, is_known = columns.categories[index], ~np.isnan(values)
        self._is_sorted = errors is not None and len(names) > MANY_CATEGORIES
        order = np.arange(len(names))
        if self._is_sorted:
            codes = values[is_known].astype(int)
            sums = np.bincount(codes, errors[is_known], len(names))
            order = np.argsort(sums / np.bincount(codes, minlength=len(names)).clip(1))
        self.categories, self._places = tuple(names[code] for code in order), np.argsort(order)
        super().__init__(columns, index, values)

    def _positions(self, values: np.ndarray) -> np.ndarray:
        if not self._is_sorted:
            return values
        return np.interp(values, np.arange(len(self._places)), self._places)

    def _known_span(self) -> tuple[float, float]:
        return -0.5, len(self.categories) - 0.5

    def _known_axis(self, favoured: Any) -> Axis:
        places = self._positions(self._values[favoured])
        counts = np.bincount(places[places >= 0].astype(int), minlength=len(self.categories))
        name = f"{self.name} (ordered by error)" if self._is_sorted else self.name
        return Axis.of_categories(name, self.categories, np.argsort(-counts, kind="stable"))


def column_axis(
    columns: Columns, name: str, values: np.ndarray, by_rank: bool, errors: Any = None
) -> ColumnAxis:
    index = columns.names.index(name)
    if columns.kinds[index] == "category":
        return CategoryAxis(columns, index, values, errors if by_rank else None)
    is_ranked = by_rank and columns.kinds[index] == "number" and _has_long_tail(values)
    return (RankAxis if is_ranked else ColumnAxis)(columns, index, values)


def _has_long_tail(values: np.ndarray) -> bool:
    known = values[~np.isnan(values)]
    if len(np.unique(known)) <= N_PARTS:
        return False
    return np.ptp(np.quantile(known, [0.25, 0.75])) < MIN_BULK * np.ptp(known)


def checked_columns(columns: Columns, chosen: str | Sequence[str]) -> Names:
    """The one or two columns that a figure is to be drawn over."""
    names = [chosen] if isinstance(chosen, str) else [str(name) for name in chosen]
    if len(names) not in (1, 2) or len(set(names)) < len(names):
        raise ValueError(f"columns must name one column or two different ones, but is {names}.")
    for name in names:
        require_choice(name, "Each of columns", columns.names)
    return tuple(names)
