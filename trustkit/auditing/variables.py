"""An audit as Dataset variables, by region, finding, stage, row and column; see docs/formats.md."""

from typing import Any

import numpy as np
import xarray as xr

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.division import DOUBTFUL, SOUND, WILD, Division, Fault
from trustkit.auditing.findings import Finding
from trustkit.auditing.outlines import Outline
from trustkit.auditing.residuals import (
    check_index,
    learned_log_ratios,
    log_likelihood_ratio,
    searched_residuals,
)
from trustkit.auditing.sentences import (
    Claim,
    describe_rule,
    direction,
    impossible_sentence,
    output_of,
    part_of,
    residual_name,
    sentence,
    share_name,
    sized,
    subject_of,
)
from trustkit.measures.evidence import Evidence, describe_totals
from trustkit.measures.profiles import profile_variables
from trustkit.measures.verdicts import Verdicts
from trustkit.predictions import Aspect
from trustkit.recalibration.learning.learner import LearnedError
from trustkit.regions.nearness import has_stand_ins
from trustkit.regions.partitions import region_variables
from trustkit.regions.rules import as_texts, columns_used, rule_variables
from trustkit.rows.checked import Rows

LEAST_IMPORTANCE = 0.05  # of a column that is said to matter; less is within the shares' noise
_STAGES = ("model", "global", "local")
_MOST_PLACED = 3  # regions that are told by where they mostly lie; each costs a search
_GRAVEST = 20  # tolerances; beyond it a few wild rows would outweigh any region


def region_table(audited: AuditedRows, division: Division, verdicts: Verdicts) -> xr.Dataset:
    """The regions, those that are miscalibrated first and the worst of them foremost."""
    rows, outlines, importance = audited.rows, division.outlines, audited.learned.importance
    is_flagged, places = verdicts.verdict == "miscalibrated", _places(audited, division)
    size = np.nan_to_num(verdicts.size.max(axis=1)).clip(max=_GRAVEST)
    order = np.lexsort([-verdicts.totals["count"] * size**2, ~is_flagged])
    graded = [k for k in order if is_flagged[k] and k in division.faults]
    for k in graded[:_MOST_PLACED] if len(places) > 1 else []:
        places[k] += _mostly_where(audited, division.region == k)
    is_graded = division.grades >= SOUND
    is_graded[: len(outlines)] = [outline.is_sound_only for outline in outlines]
    needs_prediction = not rows.x.columns.names or (
        division.extent == "global" and is_graded.sum() > 1 and not has_stand_ins(rows)
    )
    checks = np.where(is_flagged, _quoted_checks(audited, division, verdicts), -1)
    variables: dict[str, Any] = {
        **region_variables(division.region, places),
        **describe_totals(verdicts.totals, rows.prediction.aspects),
        **verdicts.to_variables(),
        "place": ("region", np.array(places, dtype=object)),
        "is_finding": ("region", is_flagged),
        "finding_check": ("region", checks),
        "region_grade": ("region", division.grades),
        "uses_prediction": ("region", needs_prediction & is_graded),
        "error_margin": division.margin,
    }
    if len(importance):
        uses = np.tile(importance >= LEAST_IMPORTANCE, (len(places), 1))
        uses[: len(outlines)] = columns_used([each.rule for each in outlines], len(importance))
        variables["uses_feature"] = (("region", "feature"), uses)
    number = np.argsort(order)
    regions = xr.Dataset(variables).isel(region=order).assign_coords(region=np.sort(order))
    regions["sample_region"] = ("sample", number[division.region])
    if outlines:
        rules = [outline.rule for outline in outlines]
        regions = regions.assign(rule_variables(rules, number[: len(outlines)], rows.x.columns))
        regions["rule_is_sound_only"] = ("step", [each.is_sound_only for each in outlines])
    return with_sentences(regions, audited.evidence, audited.settings.alpha)


def _places(audited: AuditedRows, division: Division) -> list[str]:
    if len(division.grades) == 1:
        return ["all rows"]
    outlined = [
        describe_rule(each.rule, audited.rows.x, audited.rows.labels.values, each.inside)
        + (" outside the earlier outlines" if each.is_cut else "")
        + (", among the rows with little estimated error" if each.is_sound_only else "")
        for each in division.outlines
    ]
    grades = division.grades[len(outlined) :]
    return outlined + [_describe_grade(grade, audited.stated.checks) for grade in grades]


def _describe_grade(grade: int, aspects: tuple[Aspect, ...]) -> str:
    if grade == WILD:
        return "wild outcomes"
    if grade == SOUND:
        return "rows with little or no estimated error"
    if grade == DOUBTFUL:
        return "rows whose estimated error is near the edge of the tolerance"
    fault = Fault.of(grade)
    aspect = aspects[fault.aspect]
    how = direction(aspect, fault.is_above)
    degree = ("far " if how.startswith("too") else "very ") * fault.is_gross
    return (
        f"rows where {subject_of(aspect)} seems {degree}{how}{part_of(aspect) * (len(aspects) > 1)}"
    )


def _mostly_where(audited: AuditedRows, inside: np.ndarray) -> str:
    """The box that best matches the rows `inside`, of those that hold over half of them."""
    rows, ones = audited.rows, np.ones(len(inside))
    half = inside[audited.search.rows].sum() / 2
    boxes = audited.search.best(
        np.column_stack([ones, inside - inside.mean(), inside.var() * ones, inside]),
        lambda sums: log_likelihood_ratio("location", *sums[:3]),
        lambda sums: (sums[1] > 0) & (sums[3] > half),
    )
    if not boxes:
        return ""
    return f", mostly where {describe_rule(boxes[0].rule, rows.x, rows.labels.values)}"


def _quoted_checks(audited: AuditedRows, division: Division, verdicts: Verdicts) -> np.ndarray:
    """The aspect that a region was formed by if it is at fault, or else the deciding check."""
    checks = verdicts.deciding_check
    formed_by: list[tuple[int, Outline | Fault]] = [
        *enumerate(division.outlines),
        *division.faults.items(),
    ]
    for k, origin in formed_by:
        j = check_index(audited.evidence, audited.boxed.checks[origin.aspect].name)
        if verdicts.is_faulty[k, j]:
            checks[k] = j
    return checks


def with_sentences(regions: xr.Dataset, evidence: Evidence, alpha: float) -> xr.Dataset:
    """Fill `description` from each region's place and the check that is quoted for it."""
    sentences, region = [], regions["sample_region"].values
    columns = (regions[name].values for name in ("place", "finding_check", "n_impossible"))
    for k, (place, j, n_impossible) in enumerate(zip(*columns, strict=True)):
        n_rows, pvalue = int((region == k).sum()), regions["check_pvalue"].values[k, j]
        if n_impossible and (j < 0 or pvalue > alpha or n_impossible == n_rows):
            sentences.append(impossible_sentence(place, n_rows, n_impossible))
        elif j < 0 or not n_rows:
            sentences.append(sized(place, n_rows))
        else:
            claim = Claim.of(evidence, region == k, evidence.checks[j].name)
            sentences.append(sentence(place, n_rows, claim, pvalue, alpha))
    return regions.assign(description=("region", np.array(sentences, dtype=object)))


def finding_variables(findings: list[Finding], rows: Rows) -> dict[str, Any]:
    inside = np.array([f.inside for f in findings], dtype=bool).reshape(-1, len(rows))
    effect, lower, upper = np.reshape([f.effect for f in findings], (-1, 3)).T
    variables = {
        "finding": ("finding", np.arange(len(findings))),
        "in_finding": (("sample", "finding"), inside.T),
        "finding_text": ("finding", np.array([f.text for f in findings], dtype=str)),
        "finding_place": ("finding", np.array([f.place for f in findings], dtype=str)),
        "finding_aspect": ("finding", np.array([f.aspect for f in findings], dtype=str)),
        "finding_rule": ("finding", as_texts([f.rule for f in findings], rows.x.columns)),
        "finding_pvalue": ("finding", np.array([f.pvalue for f in findings], dtype=float)),
        "finding_effect": ("finding", effect),
        "finding_lower": ("finding", lower),
        "finding_upper": ("finding", upper),
    }
    if n_columns := len(rows.x.columns.names):
        uses = columns_used([f.rule for f in findings], n_columns)
        variables["finding_uses"] = (("finding", "feature"), uses)
    return variables


def stake_variables(learned: LearnedError, alpha: float) -> dict[str, Any]:
    """The out-of-fold loss at each stage, and the gain over the stage before and over the model."""
    rows, name = learned.rows, {"long_name": learned.space.link.loss_name}
    losses = [rows.design.mean(learned.loss[stage]) for stage in _STAGES]
    steps = zip(("model", *_STAGES), _STAGES, strict=False)
    gain, lower, upper = np.transpose([learned.gain(*step, 1 - alpha) for step in steps])
    total = learned.gain("model", "local", 1 - alpha)
    with np.errstate(over="ignore"):
        full = rows.design.mean(rows.prediction.loss(rows.y))
    return {
        "stage": ("stage", np.array(_STAGES)),
        "loss": ("stage", losses, name),
        "full_loss": full,
        "gain": ("stage", gain),
        "gain_lower": ("stage", lower),
        "gain_upper": ("stage", upper),
        "total_gain_lower": total.lower,
        "total_gain_upper": total.upper,
    }


def error_variables(audited: AuditedRows, outcome: str) -> dict[str, Any]:
    """Each row's estimates; and in the aspect that errs most, its residuals and the profiles."""
    rows, stated = audited.rows, audited.stated
    j = int(learned_log_ratios(stated, audited.errors).sum(axis=0).argmax())
    after = searched_residuals(rows, audited.draws(), audited.repaired("local"))
    name = {"long_name": residual_name(stated.checks[j])}
    variables = {
        **{key: ("sample", values) for key, values in audited.estimates.to_columns().items()},
        "is_wild": ("sample", audited.is_wild),
        "sample_residual_before": ("sample", stated.residuals[:, j], name),
        "sample_residual_after": ("sample", after.residuals[:, j], name),
    }
    if not rows.x.columns.names:
        return variables
    profiles = _profiles(rows, audited.evidence, stated.checks[j], outcome)
    return variables | {"importance": ("feature", audited.learned.importance)} | profiles


def _profiles(rows: Rows, evidence: Evidence, aspect: Aspect, outcome: str) -> dict[str, Any]:
    j = check_index(evidence, aspect.name)
    if aspect.family not in ("location", "spread"):
        chances, name = evidence.chances[:, j], share_name(aspect, outcome)
        ends = None if evidence.tie_range is None else chances + evidence.tie_range[:, :, j]
        observed = chances + evidence.residuals[:, j]
        return profile_variables(rows, chances, observed, name, observed_range=ends)
    predicted, observed = (evidence.terms[k][:, aspect.output] for k in ("predicted", "observed"))
    spread = evidence.squared_errors(aspect.output)[::-1]
    name = [outcome, *output_of(aspect)][-1]
    return profile_variables(rows, predicted, observed, name, spread)
