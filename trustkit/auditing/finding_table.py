"""Findings as variables over the dimension `finding`."""

from itertools import islice
from typing import Any

import numpy as np

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.findings import Finding, by_weight, find
from trustkit.auditing.places import describe_rule
from trustkit.auditing.residuals import recentred, searched_residuals
from trustkit.auditing.sentences import Claim, expectation, sentence, sized
from trustkit.measures.evidence import Evidence
from trustkit.regions.rules import as_texts, columns_of
from trustkit.rows.checked import Rows

_TURNED = " Far outcomes are capped here, since a few of them point the other way."


def listed_findings(audited: AuditedRows, max_findings: int) -> dict[str, Any]:
    rows, stated, found = audited.rows, audited.stated, []
    if max_findings:
        stage = "model" if audited.is_sharp else "global"
        repaired = searched_residuals(rows, audited.draws(), audited.repaired(stage))
        null = recentred(repaired, np.ones(len(rows), dtype=bool))
        found = list(islice(find(audited.search, stated, null, audited.settings), max_findings + 1))
    findings = [
        _with_room_for_outliers(f, audited) for f in by_weight(found[:max_findings], stated)
    ]
    places, aspects = places_of(findings, rows), [stated.checks[f.aspect].name for f in findings]
    texts = finding_texts(findings, places, aspects, audited.evidence)
    if findings and audited.is_mostly_global:  # or a finding would seem to restate the global fault
        after = audited.evidence_after("global")
        left = (Claim.of(after, f.inside, audited.check_of(f.aspect)).measure() for f in findings)
        texts = [f"{text} After a global repair: {next(left)}." for text in texts]
    variables = finding_variables(findings, places, aspects, texts, rows)
    return variables | {"is_complete": len(found) == len(findings)}


def _with_room_for_outliers(finding: Finding, audited: AuditedRows) -> Finding:
    """The search caps far outcomes and the sentence does not, so the bounds hold both effects."""
    seen = Claim.of(audited.evidence, finding.inside, audited.check_of(finding.aspect)).effect
    effect, lower, upper = finding.effect
    return finding._replace(effect=(effect, min(lower, seen), max(upper, seen)))


def places_of(findings: list[Finding], rows: Rows) -> list[str]:
    return [describe_rule(f.rule, rows.x, rows.labels.values, f.inside) for f in findings]


def finding_texts(
    findings: list[Finding], places: list[str], aspects: list[str], evidence: Evidence
) -> list[str]:
    """Each gives the plain numbers of its rows, and then the effect to expect on others."""
    names, texts = [check.name for check in evidence.checks], []
    for finding, place, aspect in zip(findings, places, aspects, strict=True):
        if not finding.inside.any():  # among held-out rows
            texts.append(sized(place, 0))
            continue
        claim = Claim.of(evidence, finding.inside, names.index(aspect))
        if is_turned := _is_turned(claim, finding.effect[0]):
            claim = claim._replace(effect=finding.effect[0])
        seen = sentence(place, finding.inside.sum(), claim, finding.pvalue)
        texts.append(f"{seen}. {expectation(claim, *finding.effect)}" + _TURNED * is_turned)
    return texts


def _is_turned(plain: Claim, capped_effect: float) -> bool:
    """Whether far outcomes make the plain numbers say the opposite of what the search found."""
    none = {"location": 0, "spread": 1}.get(plain.check.family)
    return none is not None and bool(np.sign(plain.effect - none) * (capped_effect - none) < 0)


def finding_variables(
    findings: list[Finding], places: list[str], aspects: list[str], texts: list[str], rows: Rows
) -> dict[str, Any]:
    columns = np.arange(len(rows.x.columns.names))
    inside = np.array([f.inside for f in findings], dtype=bool).reshape(-1, len(rows))
    uses = np.array([np.isin(columns, columns_of(f.rule)) for f in findings], dtype=bool)
    effect, lower, upper = np.reshape([f.effect for f in findings], (-1, 3)).T
    variables = {
        "finding": ("finding", np.arange(len(findings))),
        "in_finding": (("sample", "finding"), inside.T),
        "finding_text": ("finding", np.array(texts, dtype=str)),
        "finding_place": ("finding", np.array(places, dtype=str)),
        "finding_aspect": ("finding", np.array(aspects, dtype=str)),
        "finding_rule": ("finding", as_texts(f.rule for f in findings)),
        "finding_pvalue": ("finding", np.array([f.pvalue for f in findings], dtype=float)),
        "finding_effect": ("finding", effect),
        "finding_lower": ("finding", lower),
        "finding_upper": ("finding", upper),
    }
    if len(columns):
        variables["finding_uses"] = (("finding", "feature"), uses.reshape(-1, len(columns)))
    return variables
