"""The worst values of the columns that matter and have too many categories to plot."""

from typing import NamedTuple

import numpy as np

from trustkit.auditing.audited_rows import LEAST_IMPORTANCE, AuditedRows
from trustkit.auditing.measurements import Measurement
from trustkit.auditing.subsets import Scope, Subset
from trustkit.measures.evidence import Evidence
from trustkit.measures.profiles import N_POINTS
from trustkit.measures.verdicts import Verdicts, group_verdicts
from trustkit.predictions.aspects import Family

_MOST_LISTED = 5  # of one column; more would not fit a line


class CategoryFaults(NamedTuple):
    worst: list[Subset]  # column by column, the farthest off first
    n_faulty: np.ndarray  # (feature,); 0 for the columns that are not examined


def category_faults(audited: AuditedRows) -> CategoryFaults:
    columns, importance = audited.rows.x.columns, audited.learned.importance
    worst, n_faulty = [], np.zeros(len(columns.names), dtype=int)
    for j, labels in enumerate(columns.categories):
        has_many = len(labels) > N_POINTS and not columns.is_embedded[j]
        if has_many and importance[j] >= LEAST_IMPORTANCE:
            listed, n_faulty[j] = _worst_categories(audited, j)
            worst += listed
    return CategoryFaults(worst, n_faulty)


def _worst_categories(audited: AuditedRows, j: int) -> tuple[list[Subset], int]:
    """The categories of column `j` to list, and how many `score_regions` would flag."""
    evidence, columns = audited.evidence, audited.rows.x.columns
    labels = columns.categories[j]
    # Missing values are one more group, which only a finding can name.
    group = np.nan_to_num(audited.rows.x.values[:, j], nan=len(labels)).astype(int)
    verdicts = group_verdicts(evidence, group, len(labels) + 1, audited.settings)
    faulty = np.flatnonzero(verdicts.is_faulty[: len(labels)].any(axis=1)).tolist()

    # The prediction's own aspects go first, since a side check repeats them on another scale.
    is_own = np.arange(len(evidence.checks)) < evidence.n_aspects
    has_own_fault = (verdicts.is_faulty & is_own).any(axis=1)
    can_decide = verdicts.is_faulty & (is_own | ~has_own_fault[:, None])
    sizes = np.where(can_decide, _plain_sizes(evidence, group, verdicts), -1)
    worst_first = sorted(faulty, key=lambda k: (not has_own_fault[k], -sizes[k].max()))

    subsets = []
    for k in worst_first[:_MOST_LISTED]:
        inside, check = group == k, sizes[k].argmax()
        subset = Subset(
            Scope.CATEGORY,
            Measurement.of(evidence, inside, evidence.checks[check]),
            inside.sum(),
            verdicts.check_pvalue[k, check],
            column=columns.names[j],
            label=labels[k],
        )
        subsets.append(subset)
    return subsets, len(faulty)


def _plain_sizes(evidence: Evidence, group: np.ndarray, verdicts: Verdicts) -> np.ndarray:
    """Shape (group, check): the effects in tolerances.

    Ranks cannot tell far off from very far off. So where the kind states its squared errors, as an
    ensemble does, the bias is the mean error over the root mean expected squared error, and the
    spread is the ratio of the root mean squared errors.
    """
    terms, effects = evidence.terms, verdicts.effects.effect.copy()
    if "expected_squared_error" not in terms:
        return verdicts.size

    def total(values: np.ndarray | float) -> np.ndarray:
        return np.bincount(group, evidence.design.weights * values, len(effects))

    expected, seen = map(total, evidence.squared_errors(0))
    error = total(terms["observed"][:, 0] - terms["predicted"][:, 0])
    with np.errstate(divide="ignore", invalid="ignore"):
        plain = {
            Family.LOCATION: error / np.sqrt(expected * total(1)),
            Family.SPREAD: np.sqrt(seen / expected),
        }
    for j, check in enumerate(evidence.checks[: evidence.n_aspects]):
        effect = plain.get(check.family, np.nan)
        effects[:, j] = np.where(np.isfinite(effect), effect, effects[:, j])
    return verdicts.in_tolerances(effects)
