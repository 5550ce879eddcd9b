"""Simple subgroups that must earn trust by their own bounds, and cannot inherit it from the rest.

The rows with little estimated error are tested together, so a small subgroup that the learner
missed can hide among them. Withholding trust flags nothing, and so needs less evidence than a
finding does. The levels below limit the share of a calibrated model's rows that lose it.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.conditions import Column, searchable_columns
from trustkit.auditing.multiplicity import MIN_ROWS
from trustkit.auditing.scan import cells_of_bins
from trustkit.measures.evidence import Evidence
from trustkit.measures.verdicts import Verdicts, group_verdicts
from trustkit.regions.rules import Rule, follows

# The tests' levels add up to this over the partitions, and again over the boxes. A cell that fails
# costs only its own rows, so the expected share of rows lost is far smaller.
_TOTAL_LEVEL = 0.1
_MOST_RARE = 0.25  # of the rows; where more lie in rare categories, such rows are the usual kind


class Candidates(NamedTuple):
    """Masks over the rows."""

    trustable: np.ndarray  # the rows that would be trusted together
    unexplained: np.ndarray  # those, and all others that lie in no region with a fault


def unproven_subgroups(
    audited: AuditedRows, candidates: Candidates, findings: list[Rule]
) -> list[Rule]:
    """The subgroups whose trustable rows are not to be trusted.

    A subgroup is in doubt if it is one of the `findings`, if its outcomes contradict the
    prediction, or if it is a rare category. It is then unproven, unless the bounds of its own
    trustable rows lie within the tolerance.
    """
    values = audited.rows.x.values
    unproven = []
    for rule in dict.fromkeys([*findings, *_contradicted_boxes(audited, candidates)]):
        cell = np.where(follows(rule, values), 0, 1)
        if _is_unproven(audited, cell, 2, candidates.trustable)[0]:
            unproven.append(rule)

    columns = searchable_columns(audited.rows.x)
    for column in columns:
        unproven += _unproven_cells(audited, column, candidates, _TOTAL_LEVEL / len(columns))
    return list(dict.fromkeys(unproven))


def _contradicted_boxes(audited: AuditedRows, candidates: Candidates) -> Iterator[Rule]:
    """Of the search's best boxes. Unlike a finding, one need not differ from the other rows."""
    for _, box in audited.boxes:
        cell = np.where(follows(box.rule, audited.rows.x.values), 0, 1)
        verdicts = _cell_verdicts(audited, audited.searched, cell, 2, candidates.unexplained)
        if _is_contradicted(verdicts, _TOTAL_LEVEL * np.exp(-box.penalty))[0]:
            yield box.rule


def _unproven_cells(
    audited: AuditedRows, column: Column, candidates: Candidates, level: float
) -> Iterator[Rule]:
    """Among a column's categories, or its halves, quarters and sixteenths, which share `level`."""
    partitions = cells_of_bins(column)
    for cell_of_bin in partitions:
        cell, n_cells = cell_of_bin[column.bins], cell_of_bin.max() + 1
        verdicts = _cell_verdicts(audited, audited.searched, cell, n_cells, candidates.unexplained)
        is_doubted = _is_contradicted(verdicts, level / len(partitions))
        is_doubted |= _is_rare(verdicts, cell_of_bin[column.category_bins])
        if is_doubted.any():
            is_doubted[:n_cells] &= _is_unproven(audited, cell, n_cells, candidates.trustable)
            is_chosen = is_doubted[cell_of_bin]
            yield from ((condition,) for condition in column.conditions_for(is_chosen))


def _cell_verdicts(
    audited: AuditedRows, evidence: Evidence, cell: np.ndarray, n_cells: int, rows: np.ndarray
) -> Verdicts:
    """On each cell's part of some `rows`. One more group, the last, holds all other rows."""
    return group_verdicts(evidence, np.where(rows, cell, n_cells), n_cells + 1, audited.settings)


def _is_unproven(
    audited: AuditedRows, cell: np.ndarray, n_cells: int, trustable: np.ndarray
) -> np.ndarray:
    """Shape (cell,): it has trustable rows, which would not be trusted by themselves."""
    verdicts = _cell_verdicts(audited, audited.evidence, cell, n_cells, trustable)
    return ((verdicts.totals["count"] > 0) & ~verdicts.is_trusted)[:n_cells]


def _is_contradicted(verdicts: Verdicts, level: float) -> np.ndarray:
    """Shape (group,): an effect is outside the tolerance, and significant at `level`."""
    is_significant = verdicts.effects.pvalue * verdicts.n_aspects <= level
    return (is_significant & (verdicts.size > 1)).any(axis=1)


def _is_rare(verdicts: Verdicts, categories: np.ndarray) -> np.ndarray:
    """Shape (group,): among the `categories`, those worth at most `MIN_ROWS` independent rows.

    The rarest are taken first, and equally rare ones together, up to `_MOST_RARE` of the rows.
    """
    weights = verdicts.totals["count"][:-1]
    sizes = np.nan_to_num(verdicts.effects.effective_size.min(axis=1)).round()
    is_rare = np.zeros(len(sizes), dtype=bool)
    for most in range(MIN_ROWS + 1):
        rare = categories[sizes[categories] <= most]
        if weights[rare].sum() > _MOST_RARE * weights.sum():
            break
        is_rare[rare] = True
    return is_rare
