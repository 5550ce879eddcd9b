"""A comparison as Dataset variables, by model, finding, region and column."""

from typing import Any

import numpy as np
from scipy import special

from trustkit.auditing.audited_rows import AuditedRows
from trustkit.auditing.boxes import after_search
from trustkit.auditing.division import confirm, divide
from trustkit.auditing.findings import Finding
from trustkit.auditing.outlines import sharp_outlines
from trustkit.auditing.sentences import describe_rule, sized
from trustkit.auditing.variables import finding_variables
from trustkit.comparing.contest import Contest
from trustkit.comparing.losses import shared_levels
from trustkit.comparing.places import Place
from trustkit.measures.central_sets import covered_between
from trustkit.measures.profiles import profile_variables
from trustkit.measures.verdicts import Settings
from trustkit.predictions import Ensemble, Prediction, Probabilities
from trustkit.predictions.numeric import Numeric, central_levels
from trustkit.recalibration.learning.learner import learn_error
from trustkit.regions.partitions import region_variables
from trustkit.regions.rules import columns_of, columns_used, rule_variables
from trustkit.rows.checked import Rows
from trustkit.rows.phrases import describe_pvalue, number, percent
from trustkit.support.checks import InputError

_MOSTLY = 0.5  # if more rows are alike, the gap in the rest is that of a place's stray rows
_LEVEL = 0.9  # of the central interval, unless a model states another


def model_variables(contest: Contest, places: list[Place]) -> dict[str, Any]:
    """Each model's loss, and its difference from the leader's with bounds that hold together."""
    names, closest, loss = contest.names, contest.duels[0], contest.losses.name
    table = np.tile([0.0, 0, 0, 1], (len(names), 1))
    for duel in contest.duels:
        gap = duel.gap(contest.everyone)
        bounds = gap.bounds(contest.part_alpha / contest.n_pairs)
        table[duel.rival] = gap.value, *bounds, min(2 * contest.n_pairs * gap.pvalue, 1)
    difference, lower, upper, pvalue = table.T
    leader, runner_up = names[closest.model], names[closest.rival]
    best, best_pvalue = contest.winner(contest.everyone)
    way = {"long_name": f"{loss} of {runner_up} - of {leader}"}
    return {
        "model": ("model", np.array(names)),
        "loss": ("model", contest.mean_losses(contest.everyone), {"long_name": loss}),
        "loss_remark": contest.losses.remark,
        "difference": ("model", difference),
        "difference_lower": ("model", lower),
        "difference_upper": ("model", upper),
        "difference_pvalue": ("model", pvalue),
        "leader": leader,
        "runner_up": runner_up,
        "best": best,
        "overall_pvalue": min(best_pvalue, *pvalue, *(2 * place.pvalue for place in places)),
        "sample_loss": (("sample", "model"), contest.losses.values, {"long_name": loss}),
        "sample_difference": ("sample", closest.differences, way),
    }


def finding_table(contest: Contest, places: list[Place]) -> dict[str, Any]:
    findings, winners, names = [], [], contest.names
    for place in places:
        gap, phrase, pvalue = (
            place.duel.gap(place.inside),
            _phrase(contest, place),
            2 * place.pvalue,
        )
        ahead, behind = (place.duel.model, place.duel.rival)[:: 1 if gap.value >= 0 else -1]
        is_shown = after_search(gap.pvalue, place.cost) <= contest.part_alpha
        winners.append(names[ahead] if is_shown else "")
        figures = _figures(contest, place.inside, ahead, behind, is_told=is_shown)
        unlike = f"unlike the other rows, {describe_pvalue(pvalue)}"
        claim = f"{names[ahead]} is better" if is_shown else "neither is shown to be better"
        text = f"{sized(phrase, place.inside.sum())}: {claim}, with {figures} ({unlike})."
        effect, loss = (gap.value, *gap.bounds(contest.alpha)), contest.losses.name
        findings.append(Finding(place.rule, place.inside, loss, pvalue, effect, phrase, text))
    losses = np.reshape([contest.mean_losses(place.inside) for place in places], (-1, len(names)))
    return finding_variables(findings, contest.rows) | {
        "finding_best": ("finding", np.array(winners, dtype=str)),
        "finding_rival": ("finding", np.array([names[p.duel.rival] for p in places], dtype=str)),
        "finding_loss": (("finding", "model"), losses),
    }


def region_table(contest: Contest, places: list[Place]) -> dict[str, Any]:
    """A row goes to the first finding that holds it. Each region has its own winner, or none."""
    reaches = np.column_stack([*(place.inside for place in places), contest.everyone])
    used, region = np.unique(reaches.argmax(axis=1), return_inverse=True)
    rules = [[*(place.rule for place in places), ()][k] for k in used]
    phrases, winners, pvalues, losses, sentences = [], [], [], [], []
    for position, k in enumerate(used):
        inside, is_rest = region == position, k == len(places)
        if is_rest:
            phrases.append("all other rows" if places else "all rows")
        else:
            is_cut = not np.array_equal(inside, places[k].inside)
            phrases.append(_phrase(contest, places[k]) + " outside the earlier places" * is_cut)
        winner, pvalue = contest.winner(inside, 0 if is_rest else places[k].cost)
        claim = f"{winner} is better" if winner else "no model is shown to be better"
        first, second = contest.ranking(inside)[:2]
        claim += f", with {_figures(contest, inside, first, second, is_told=bool(winner))}"
        alike = np.mean(contest.pairs[first, second].differences[inside] == 0)
        if places and is_rest and alike > _MOSTLY:
            pair = " and ".join(contest.names[model] for model in sorted((first, second)))
            winner, pvalue, claim = "", 1, f"{pair} have the same loss on {percent(alike)} of them"
        sentences.append(f"{sized(phrases[-1], inside.sum())}: {claim}")
        winners.append(winner)
        pvalues.append(pvalue)
        losses.append(contest.mean_losses(inside))
    variables = region_variables(region, sentences) | {
        "place": ("region", np.array(phrases, dtype=object)),
        "region_best": ("region", np.array(winners)),
        "sample_best": ("sample", np.array(winners)[region]),
        "pvalue": ("region", pvalues),
        "is_finding": ("region", used < len(places)),
        "region_loss": (("region", "model"), losses),
    }
    if n_columns := len(contest.rows.x.columns.names):
        variables["uses_feature"] = (("region", "feature"), columns_used(rules, n_columns))
    return variables | rule_variables(rules, np.arange(len(rules)), contest.rows.x.columns)


def column_variables(contest: Contest, places: list[Place]) -> dict[str, Any]:
    """Each column's share in the findings, and the two best models' losses along it."""
    rows, closest, loss = contest.rows, contest.duels[0], contest.losses.name
    if not rows.x.columns.names:
        return {}
    importance = np.zeros(len(rows.x.columns.names))
    for place in places:
        used = columns_of(place.rule)
        importance[used] += place.explained / len(used)
    pair = {"predicted": closest.model, "observed": closest.rival}
    own, other = contest.losses.values.T[list(pair.values())]
    profiles = profile_variables(rows, own, other, loss)
    for part, model in pair.items():
        profiles[f"profile_{part}"][2]["long_name"] = f"{loss} of {contest.names[model]}"
    return {"importance": ("feature", importance / (importance.sum() or 1)), **profiles}


def _phrase(contest: Contest, place: Place) -> str:
    return describe_rule(place.rule, contest.rows.x, contest.rows.labels.values, place.inside)


def _figures(contest: Contest, inside: np.ndarray, ahead: int, behind: int, is_told: bool) -> str:
    """Such as "log loss 0.41 for old against 0.52 for new", less any name that `is_told`."""
    losses = contest.mean_losses(inside)[[ahead, behind]]
    low, high = (number(loss, loss_scale(losses)) for loss in losses)
    owner = "" if is_told else f" for {contest.names[ahead]}"
    rival = "" if is_told and len(contest.names) == 2 else f" for {contest.names[behind]}"
    return f"{contest.losses.name} {low}{owner} against {high}{rival}"


def loss_scale(losses: np.ndarray) -> float:
    """For `number`: enough digits to tell the losses apart, and from three to five in all."""
    size, closest = abs(losses).max(), np.diff(np.sort(losses)).min()
    return float(np.clip(10 * closest, size / 100, size))


def plain_figures(models: list[Rows], seed: int) -> dict[str, Any]:
    """Accuracy and confidence of classes, or coverage and width of one central interval."""
    ends = _interval_ends([rows.prediction for rows in models])
    figures = [_row_figures(rows, ends, seed) for rows in models]
    variables: dict[str, Any] = {
        name: ("model", [models[0].design.mean(each[name]) for each in figures])
        for name in figures[0]
    }
    return variables | {"level": np.nan if ends is None else np.ptp(ends).round(9)}


def trusted_share(name: str, rows: Rows, settings: Settings) -> float:
    """As in an audit, whose overall test can only turn miscalibrated into inconclusive."""
    try:
        audited = AuditedRows(rows, learn_error(rows, settings.seed), settings)
        division = divide(audited, sharp_outlines(audited))
    except InputError as error:
        problem = f"{name!r} cannot be audited: {error.problem}"
        raise InputError(problem, f"{error.remedy} Or pass audit=False.") from error
    return float(confirm(audited, division, 1.0).is_trusted[division.region].mean())


def _interval_ends(predictions: list[Prediction]) -> np.ndarray | None:
    """The levels of two quantiles that every model has."""
    if (levels := shared_levels(predictions)) is not None:
        return levels[[0, -1]] if len(levels) > 1 else None
    numbers = [p for p in predictions if isinstance(p, Numeric) and not p.outputs]
    if len(numbers) == len(predictions):
        return central_levels(min(p.central_level(_LEVEL) for p in numbers))
    return None


def _row_figures(rows: Rows, ends: np.ndarray | None, seed: int) -> dict[str, np.ndarray]:
    prediction: Any = rows.prediction
    if isinstance(prediction, Probabilities):
        table = prediction.table
        return {"accuracy": table.argmax(axis=1) == rows.y, "confidence": table.max(axis=1)}
    if ends is None:
        return {}
    if isinstance(prediction, Ensemble):  # between members, by the ranks that an outcome can take
        lower, upper = prediction.outcomes_at(special.ndtri(ends)).T
    else:
        lower, upper = prediction.quantiles(ends).T
    return {"coverage": covered_between(rows, ends, seed), "width": upper - lower}
