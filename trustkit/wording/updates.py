"""A repair that was updated, in words: how it has done, and what it now leans on."""

import numpy as np

from trustkit.recalibration.track_record import RECORDED_LEVEL
from trustkit.recalibration.updating.history import History
from trustkit.recalibration.updating.updates import Updates
from trustkit.support.text import counted
from trustkit.wording.figures import percent, with_bounds


def gain_sentence(history: History, loss_name: str) -> str:
    """Whether the repair has helped on the updated rows."""
    gain, n_scored = history.gain, len(history.rows.saved)
    updates = f"{counted(history.n_updates, 'update')} with {counted(history.n_samples, 'row')}"
    if not np.isfinite(gain.lower):
        return f"The repair has had {updates}: too few to say whether it helps."
    if gain.lower > 0:
        verdict = "The updated repair has helped"
    elif gain.upper < 0:
        verdict = "The updated repair has done harm"
    else:
        verdict = "The updated repair is not shown to help"
    rows = "them" if n_scored == history.n_samples else f"the latest {n_scored:,}"
    size, low, high = with_bounds(*gain)
    return (
        f"{verdict}. It has had {updates}. On {rows}, each predicted before its outcome came, it "
        f"lowered the {loss_name} by {size} (95% interval {low} to {high})."
    )


def state_sentences(updates: Updates, has_classes: bool) -> list[str]:
    """How often it has covered, and what it is made of now."""
    model, global_, local = map(percent, updates.experts.reported_shares)
    n_refits = updates.history.n_refits
    refits = f"has had {counted(n_refits, 'refit')}" if n_refits else "has needed no refit"
    return [
        _coverage_sentence(updates.history, "sets" if has_classes else "intervals"),
        f"It follows the recent errors, and {refits}. The local repair now has {local} of the "
        f"weight, the global one {global_}, and the model {model}.",
    ]


def _coverage_sentence(history: History, noun: str) -> str:
    scores = [period.score for period in history.periods if not np.isnan(period.score.coverage)]
    if not scores:
        return ""
    sizes = [score.n_samples for score in scores]
    coverage = np.average([score.coverage for score in scores], weights=sizes)
    latest = "" if sum(sizes) == history.n_samples else "the latest "
    return (
        f"Its {RECORDED_LEVEL:.0%} {noun} covered {percent(coverage)} of "
        f"{latest}{counted(sum(sizes), 'outcome')}."
    )
