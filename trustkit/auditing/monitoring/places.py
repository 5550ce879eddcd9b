"""The sets of rows that are watched, each with a share of alpha that no outcome has decided."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from trustkit.auditing.conditions import round_cuts
from trustkit.auditing.monitoring.history import History
from trustkit.regions.rules import Between, Condition, Missing, OneOf, Rule, follows
from trustkit.rows.notation import Notation

_ALL_ROWS_SHARE = 1 / 2
_CELLS_SHARE = 3 / 8
_BOXES_SHARE = 1 / 8
_N_BINS = 8  # of a numeric column
_RUN_LENGTHS = (1, 2, 4)  # in bins; any range of an eighth or more then has a close match
_MOST_CATEGORIES = 30  # of a column, the commonest and the earliest; the box search sees them all


class Place(NamedTuple):
    """Rows that are bet on from the batch `opens` on."""

    rule: Rule
    share: float
    opens: int
    penalty: float  # for having chosen this rule among all, as in `auditing.multiplicity`
    stake: float = 0.0  # the prior chance that its fault holds as soon as it opens

    @classmethod
    def of_box(cls, rule: Rule, penalty: float, n_earlier: int, opens: int) -> "Place":
        """A box that a search of earlier batches found. The k-th gets 1 / k (k + 1) of a share."""
        share = _BOXES_SHARE / (n_earlier + 1) / (n_earlier + 2)
        return cls(rule, share, opens, penalty, stake=0.5)


def fixed_places(history: History) -> list[Place]:
    """All rows, and then the cells of each column, which open once the first rows are past."""
    features = history.rows.x
    if not features.columns.names:
        return [Place((), share=1.0, opens=0, penalty=0.0)]
    places = [Place((), _ALL_ROWS_SHARE, opens=0, penalty=0.0)]
    after_first = int(np.searchsorted(history.batch_rows, history.n_first))
    for j in range(len(features.columns.names)):
        cells, n_most = _cells(history, j)
        share = _CELLS_SHARE / len(features.columns.names) / n_most
        for cell in cells:
            inside = follows((cell,), features.values)
            if inside.any():
                arrival = int(np.searchsorted(history.batch_rows, inside.argmax(), "right")) - 1
                places.append(Place((cell,), share, max(after_first, arrival), -np.log(share)))
    return places


def _cells(history: History, j: int) -> tuple[list[Condition], int]:
    """The cells of column `j`, and the most that it can ever have."""
    columns = history.rows.x.columns
    first_values = history.rows.x.values[: history.n_first, j]
    first_values = first_values[~np.isnan(first_values)]
    cells: list[Condition] = [Missing((j,))]
    if not len(first_values):
        return cells, 1
    if columns.is_category[j]:
        n_watched = min(len(columns.categories[j]), _MOST_CATEGORIES)
        return cells + [OneOf((j,), (code,)) for code in range(n_watched)], _MOST_CATEGORIES + 1
    if not columns.is_embedded[j]:  # an embedding's coordinates mean nothing to a reader
        cells += _ranges(j, first_values, columns.notations.get(columns.names[j]))
    return cells, len(cells)


def _ranges(j: int, values: np.ndarray, notation: Notation | None) -> Iterator[Condition]:
    """Runs of neighbouring bins, between the round cuts that lie next above the eighths."""
    cuts = round_cuts(values, notation)
    if not len(cuts):
        return
    eighths = np.quantile(values, np.arange(1, _N_BINS) / _N_BINS, method="lower")
    chosen = np.searchsorted(cuts, eighths, side="right").clip(max=len(cuts) - 1)
    edges = [-np.inf, *np.unique(cuts[chosen]).tolist(), np.inf]
    for length in _RUN_LENGTHS:
        if length < len(edges) - 1:
            for low, high in zip(edges, edges[length:], strict=False):
                yield Between((j,), low, high)


def membership(rules: Sequence[Rule], table: np.ndarray, edges: np.ndarray) -> csr_array:
    """Shape (rule × stretch, row): 1 where a row follows a rule, and lies between two `edges`."""
    members = [np.flatnonzero(follows(rule, table[: edges[-1]])) for rule in rules]
    counts = np.concatenate([np.diff(np.searchsorted(rows, edges)) for rows in members])
    rows = np.concatenate([rows[rows >= edges[0]] for rows in members])
    starts = np.r_[0, counts.cumsum()]
    return csr_array((np.ones(len(rows)), rows, starts), (len(counts), len(table)))
