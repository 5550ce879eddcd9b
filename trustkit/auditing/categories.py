"""The worst values of a column that has too many categories to plot."""

from typing import Any

import numpy as np

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.sentences import Claim
from trustkit.auditing.variables import LEAST_IMPORTANCE
from trustkit.measures.evidence import Evidence
from trustkit.measures.profiles import N_POINTS
from trustkit.measures.verdicts import Verdicts, group_verdicts
from trustkit.rows.phrases import counted, listed, visible

_MOST_NAMED = 5  # more would not fit a line


def category_variables(audited: AuditedRows) -> dict[str, Any]:
    """`category_fault`: a sentence for each such column that matters, and "" for the others."""
    columns, importance = audited.rows.x.columns, audited.learned.importance
    if not columns.names:
        return {}
    has_many = np.array([len(names) > N_POINTS for names in columns.categories], dtype=bool)
    is_told = has_many & ~columns.is_embedded & (importance >= LEAST_IMPORTANCE)
    sentences = [_worst_categories(audited, j) if is_told[j] else "" for j in range(len(is_told))]
    return {"category_fault": ("feature", np.array(sentences, dtype=str))}


def _worst_categories(audited: AuditedRows, j: int) -> str:
    """Those that are miscalibrated, as in `score_regions`; the farthest off first."""
    evidence, columns = audited.evidence, audited.rows.x.columns
    names = columns.categories[j]
    # Missing values are one more group, which only a finding can name.
    group = np.nan_to_num(audited.rows.x.values[:, j], nan=len(names)).astype(int)
    verdicts = group_verdicts(evidence, group, len(names) + 1, audited.settings)
    faulty = np.flatnonzero(verdicts.is_faulty[: len(names)].any(axis=1)).tolist()
    if not faulty:
        return ""
    # The prediction's own aspects go first, since a side check repeats them on another scale.
    is_own = np.arange(len(evidence.checks)) < evidence.n_aspects
    has_own_fault = (verdicts.is_faulty & is_own).any(axis=1)
    can_decide = verdicts.is_faulty & (is_own | ~has_own_fault[:, None])
    sizes = np.where(can_decide, _plain_sizes(evidence, group, verdicts), -1)
    checks = sizes.argmax(axis=1)
    worst = sorted(faulty, key=lambda k: (not has_own_fault[k], -sizes[k].max()))[:_MOST_NAMED]

    def told(k: int) -> str:
        inside = group == k
        claim = Claim.of(evidence, inside, evidence.checks[checks[k]].name)
        return f"{visible(names[k])} ({counted(inside.sum(), 'row')}: {claim.measure()})"

    among = f"Of the {len(names):,} values of {columns.names[j]}"
    verb = "is" if len(faulty) == 1 else "are"
    lead = ", most of all" if len(faulty) > len(worst) else ":"
    named = listed([told(k) for k in worst])
    return f"{among}, {len(faulty):,} {verb} shown to be miscalibrated{lead} {named}."


def _plain_sizes(evidence: Evidence, group: np.ndarray, verdicts: Verdicts) -> np.ndarray:
    """(group, check): the effects in tolerances.

    Ranks cannot tell far off from very far off. So where the kind states its squared errors, as an
    ensemble does, the bias and the spread are those of the plain means.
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
            "location": error / np.sqrt(expected * total(1)),
            "spread": np.sqrt(seen / expected),
        }
    for j, check in enumerate(evidence.checks[: evidence.n_aspects]):
        effect = plain.get(check.family, np.nan)
        effects[:, j] = np.where(np.isfinite(effect), effect, effects[:, j])
    return verdicts.in_tolerances(effects)
