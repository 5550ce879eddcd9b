"""The top of a report: what was audited, and what to do."""

import datetime
from typing import Any

import xarray as xr

from trustkit.measures.tolerance import saved_tolerance
from trustkit.measures.verdicts import VERDICTS
from trustkit.predictions.stored import load_prediction
from trustkit.support.text import listed
from trustkit.widgets.explorer import MIN_REPORTED_ROWS
from trustkit.wording import audits, comparisons
from trustkit.wording.figures import percent
from trustkit.wording.summaries import headline, notes

TITLES = {
    "audit": "Calibration audit",
    "scored": "Calibration by region",
    "comparison": "Comparison of models",
    "elce_test": "Test of local calibration",
}
_KINDS_IN_WORDS = {
    "Normal": "a mean and a standard deviation",
    "Interval": "an interval",
    "Quantiles": "quantiles",
    "Ensemble": "an ensemble",
}
_STEPS = {
    "more rows": "Most rows are inconclusive, so audit more of them before you trust the model.",
    "global": "Recalibrate the predictions before anyone acts on them. trustkit learns the "
    "correction from these rows, so the model need not be trained again.",
    "local": "Recalibrate the predictions, with a correction that trustkit learns from these rows; "
    "or train the model again, with more attention to the columns below. Until then, do not rely "
    "on it for miscalibrated rows.",
}


def first_screen(
    result: xr.Dataset,
    title: str | None = None,
    outcome: str | None = None,
    prediction: str | None = None,
) -> dict[str, Any]:
    """Its parts, by their names in page.html."""
    kind, outcome = result.attrs["trustkit_result"], outcome or result.attrs.get("outcome")
    is_comparison, has_verdicts = kind == "comparison", kind in ("audit", "scored")
    n_rows = result["n_rows" if kind == "elce_test" else "n_samples"].sum().item()
    in_quotes = f"“{outcome}”" if outcome else "the outcome"
    facts = {
        "Outcome": outcome,
        "Models" if is_comparison else "Prediction": prediction or _in_words(result, in_quotes),
        "Compared on" if is_comparison else "Audited": f"{n_rows:,} rows",
        "Date": datetime.date.today().isoformat(),
    }
    advice = audits.advice(result) if kind == "audit" else ""
    # A row that is named is named by its position, since its label may identify a person.
    anonymous = result.assign_coords(sample=result["position"].values) if "y" in result else result
    return {
        "title": title or TITLES[kind] + f": {outcome}" * bool(outcome),
        "outcome": in_quotes,
        "facts": {name: fact for name, fact in facts.items() if fact},
        "heading": "What to do" if advice or is_comparison else "Verdict",
        "conclusion": advice or headline(result),
        "step": _choice_of_model(result) if is_comparison else _next_step(result),
        "reasons": comparisons.gap_sentences(result) if is_comparison else _faults(result),
        "shares": _shares(result) if has_verdicts else [],
        "small_error": _small_error(result) if has_verdicts else "",
        "notes": notes(anonymous),
    }


def _next_step(result: xr.Dataset) -> str:
    if "advice" not in result:
        return ""
    if result["advice"] != "nothing":
        return _STEPS[result["advice"].item()]
    sizes = result["n_samples"].values
    is_unsettled = 2 * sizes[result["verdict"].values == "inconclusive"].sum() > sizes.sum()
    return _STEPS["more rows"] if is_unsettled else ""


def _choice_of_model(result: xr.Dataset) -> str:
    best = result["best"].item()
    if set(result["finding_best"].values) - {"", best}:
        rule = f"use {best}" if best else "these rows give no reason to switch"
        return f"In each finding below, use the model that is better there; elsewhere, {rule}."
    return f"Use {best}." if best else "These rows give no reason to switch."


def _faults(result: xr.Dataset) -> list[str]:
    """Those that are the same everywhere, and the first finding, unless one repair will do."""
    faults = list(dict.fromkeys([*audits.class_sentences(result), *audits.global_faults(result)]))
    if result.sizes.get("finding") and result.get("advice") != "global":
        is_shown = result["in_finding"].values[:, 0].sum() >= MIN_REPORTED_ROWS
        faults += [f"Finding 1: {audits.finding_sentences(result)[0]}"] * int(is_shown)
    return faults


def _small_error(result: xr.Dataset) -> str:
    """The tolerances that apply to this kind of prediction."""
    limits = saved_tolerance(result)
    words = {
        "location": f"the mean is off by at most {limits.bias:g} predicted standard deviations",
        "spread": "the errors are {:g} to {:g} times as large as predicted".format(*limits.spread),
        "coverage": f"an interval's coverage is off by at most {100 * limits.coverage:g} points",
        "event": f"a probability is off by at most {100 * limits.probability:g} percentage points, "
        "with true odds of {:g} to {:g} times the predicted ones".format(*limits.odds),
    }
    families = dict.fromkeys(result["check_family"].values)
    return f"An error is small if {listed([words[family] for family in families])}."


def _in_words(result: xr.Dataset, outcome: str) -> str:
    if "model" in result.coords:
        return listed(result["model"].values.tolist())
    if "prediction" not in result:
        return ""
    prediction = load_prediction(result, "prediction")
    if prediction.has_classes:
        names = [aspect.subject for aspect in prediction.aspects]
        event = f"that {outcome} is {names[0]}"
        return f"the probability {'of each class' if names[1:] else event}"
    return _KINDS_IN_WORDS.get(type(prediction).__name__, "a distribution")


def _shares(result: xr.Dataset) -> list[tuple[str, float, str]]:
    """Each verdict's share of the rows, also in words."""
    sizes, verdicts = result["n_samples"].values, result["verdict"].values
    shares = {name: sizes[verdicts == name].sum() / sizes.sum() for name in VERDICTS}
    return [(name, share, percent(share)) for name, share in shares.items()]
