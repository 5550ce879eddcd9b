"""The top of a report: what was audited, and what to do."""

import datetime
from dataclasses import dataclass

import xarray as xr

from trustkit.measures.verdicts import VERDICTS
from trustkit.predictions import Prediction, Probabilities
from trustkit.rows.phrases import listed, percent
from trustkit.wording import audits
from trustkit.wording.summaries import headline, notes

_TITLES = {
    "audit": "Calibration audit",
    "scored": "Calibration by region",
    "comparison": "Comparison of models",
    "elce_test": "Test of local calibration",
}
KINDS = tuple(_TITLES)
_KINDS_IN_WORDS = {
    "Normal": "a mean and a standard deviation",
    "Interval": "an interval",
    "Quantiles": "quantiles",
    "Ensemble": "an ensemble",
}
_STEPS = {
    "global": "Have the predictions recalibrated before anyone acts on them; trustkit does that "
    "from these rows. The model need not be trained again.",
    "local": "Have the predictions recalibrated, as trustkit does from these rows, or train the "
    "model again with more attention to the columns below. Until then, rely only on trusted rows.",
}


@dataclass(frozen=True)
class FirstScreen:
    title: str
    outcome: str
    facts: dict[str, str]
    heading: str
    conclusion: str
    step: str
    faults: list[str]  # those that are the same everywhere
    shares: list[tuple[str, float, str]]  # each verdict's share of the rows, also in words
    notes: list[str]


def first_screen(
    result: xr.Dataset, title: str | None, outcome: str | None, prediction: str | None
) -> FirstScreen:
    kind, outcome = result.attrs["trustkit_result"], outcome or result.attrs.get("outcome")
    n_rows = result["n_rows" if kind == "elce_test" else "n_samples"].sum().item()
    facts = {
        "Outcome": outcome,
        "Prediction": prediction or _in_words(result),
        "Audited": f"{n_rows:,} rows",
        "Date": datetime.date.today().isoformat(),
    }
    advice = audits.advice(result) or _advice_by_findings(result)
    return FirstScreen(
        title or _TITLES[kind] + f": {outcome}" * bool(outcome),
        outcome or "the outcome",
        {name: fact for name, fact in facts.items() if fact},
        "What to do" if advice else "Verdict",
        advice or headline(result),
        _STEPS.get(result["advice"].item(), "") if "advice" in result else "",
        audits.global_faults(result),
        _shares(result) if kind in ("audit", "scored") else [],
        # A row that is named is named by its position, since its label may identify a person.
        notes(result.assign_coords(sample=result["position"].values) if "y" in result else result),
    )


def _advice_by_findings(result: xr.Dataset) -> str:
    """For audits from before repairs were measured."""
    if result.attrs["trustkit_result"] != "audit":
        return ""
    if result["is_finding"].any():
        return "Do not rely on the model for the rows of the findings below, until it is repaired."
    return "Do nothing: no place is shown to have a fault that matters."


def _in_words(result: xr.Dataset) -> str:
    if "model" in result.coords:
        return listed(result["model"].values.tolist())
    if "prediction" not in result:
        return ""
    prediction = Prediction.from_dataset(result, "prediction")
    if isinstance(prediction, Probabilities):
        names = [str(prediction.classes[k]) for k in prediction.tracked]
        return "the probability " + ("of each class" if names[1:] else f"that it is {names[0]}")
    return _KINDS_IN_WORDS.get(type(prediction).__name__, "a distribution")


def _shares(result: xr.Dataset) -> list[tuple[str, float, str]]:
    sizes, verdicts = result["n_samples"].values, result["verdict"].values
    shares = {name: sizes[verdicts == name].sum() / sizes.sum() for name in VERDICTS}
    return [(name, share, percent(share)) for name, share in shares.items()]
