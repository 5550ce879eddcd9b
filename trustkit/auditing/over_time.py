"""An audit period by period: the backtest, whether the error drifts, and when a finding holds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.findings import Finding
from trustkit.auditing.measurements import Measurement, measurement_variables
from trustkit.measures.drift import Course, Timing, drift_test, timing_of
from trustkit.measures.effects import estimate_effects
from trustkit.measures.evidence import Evidence
from trustkit.predictions.aspects import Aspect
from trustkit.recalibration.backtest import backtest
from trustkit.recalibration.corrections.base import Settings
from trustkit.recalibration.corrections.stack import Stack
from trustkit.rows.periods import Periods


def period_variables(audited: AuditedRows, findings: list[Finding]) -> dict[str, Any]:
    """All that `time` adds to an audit; see docs/time.md."""
    periods = audited.periods
    if periods is None:
        return {}
    fit = Stack.fit if audited.learned.space.link.can_repair else None
    record = backtest(audited.rows, periods, fit, Settings(seed=audited.settings.seed))
    return {
        **{str(name): variable for name, variable in record.variables.items()},
        **periods.to_variables(),
        **_drift_variables(audited, findings, periods),
        **_finding_variables(audited, findings, periods),
    }


def _drift_variables(
    audited: AuditedRows, findings: list[Finding], periods: Periods
) -> dict[str, Any]:
    """The test for drift, and the model's error by period in the aspect that drifts most clearly.

    Each finding is tested by itself, and every aspect in the remaining rows. A steady local fault
    then shows no drift, even if the share of its rows changes.
    """
    is_elsewhere = np.ones(len(audited.rows), dtype=bool)
    for finding in findings:
        is_elsewhere &= ~finding.inside
    tested = [(finding.aspect, finding.inside) for finding in findings]
    if is_elsewhere.any():
        tested += [(aspect, is_elsewhere) for aspect in audited.searched.checks]
    pvalue, clearest = drift_test([audited.batch_means(*each, periods) for each in tested])
    is_drifting = pvalue <= audited.settings.alpha

    aspect = tested[clearest][0] if is_drifting else audited.main_aspect
    all_rows = np.ones(len(audited.rows), dtype=bool)
    effect, lower, upper = _effects_by_period(audited, aspect, all_rows, periods)
    measurements = [
        Measurement.of(audited.evidence, periods.period == period, aspect)
        for period in range(len(periods))
    ]
    return measurement_variables(measurements, "period", "period") | {
        "drift_pvalue": pvalue,
        "is_drifting": is_drifting,
        "drift_aspect": aspect.label,
        "drift_finding": clearest if is_drifting and clearest < len(findings) else -1,
        "period_effect": ("period", effect),
        "period_effect_lower": ("period", lower),
        "period_effect_upper": ("period", upper),
    }


def _finding_variables(
    audited: AuditedRows, findings: list[Finding], periods: Periods
) -> dict[str, Any]:
    """When each finding holds, and what its rows show while it does."""
    timings, effects = [], []
    while_faulty: list[Measurement | None] = []
    for finding in findings:
        series = audited.batch_means(finding.aspect, finding.inside, periods)
        timing = timing_of(series, 1 if finding.is_above else -1, audited.settings.alpha)
        timings.append(timing)
        effects.append(_effects_by_period(audited, finding.aspect, finding.inside, periods))
        while_faulty.append(_while_faulty(audited.evidence, finding, timing, periods))
    variables = timing_variables(timings, effects, periods)
    return variables | measurement_variables(while_faulty, "while_faulty", "finding")


def timing_variables(
    timings: Sequence[Timing], effects: Sequence[np.ndarray], periods: Periods
) -> dict[str, Any]:
    """Over `finding`, for audits and comparisons. Each of `effects` is (3, period), with bounds."""
    effect, lower, upper = np.reshape(effects, (-1, 3, len(periods))).transpose(1, 2, 0)
    changes = np.array([timing.change for timing in timings], dtype=int)
    return {
        "finding_course": ("finding", np.array([each.course.value for each in timings], dtype=str)),
        "finding_change": ("finding", periods.batch_starts[changes]),
        "finding_period_effect": (("period", "finding"), effect),
        "finding_period_lower": (("period", "finding"), lower),
        "finding_period_upper": (("period", "finding"), upper),
    }


def _while_faulty(
    evidence: Evidence, finding: Finding, timing: Timing, periods: Periods
) -> Measurement | None:
    """Of the finding's rows since the fault began, or until it ended."""
    if timing.course not in (Course.SINCE, Course.UNTIL):
        return None
    is_later = periods.batch >= timing.change
    is_faulty = is_later if timing.course is Course.SINCE else ~is_later
    return Measurement.of(evidence, finding.inside & is_faulty, finding.aspect)


def _effects_by_period(
    audited: AuditedRows, aspect: Aspect, inside: np.ndarray, periods: Periods
) -> np.ndarray:
    """Shape (3, period): the effect in the rows `inside`, and its bounds at level 1 - alpha."""
    evidence = replace(audited.evidence, design=periods.design)
    n_periods = len(periods)
    totals = evidence.totals(np.where(inside, periods.period, n_periods), n_periods + 1)
    effects = estimate_effects(totals, evidence.checks, audited.settings.alpha / 2)
    j = evidence.checks.index(aspect)
    return np.array([effects.effect, effects.lower, effects.upper])[:, :n_periods, j]
