"""An audit in words: what to do, what is at stake, and what is wrong where.

Audits of format 1 hold none of this, and get nothing from these functions but their findings.
"""

import numpy as np
import xarray as xr

from trustkit.auditing.advice import FEWEST_TO_MEASURE
from trustkit.auditing.audited_rows import LEAST_IMPORTANCE
from trustkit.auditing.division import WILD
from trustkit.predictions.aspects import Role, saved_checks
from trustkit.rows.features import Columns
from trustkit.support.text import counted, listed, number
from trustkit.wording.figures import describe_pvalue, roughly, with_bounds

_MOST_NAMED = 5  # wild rows; more would not fit a line
_NEARLY_ALL = 0.9  # of the gain
_SAME_LOSS = 0.01  # a smaller difference would not change what a reader does


def advice(result: xr.Dataset) -> str:
    """What to do: nothing, a global repair or a local one."""
    if "advice" not in result:
        return ""
    if result["advice"] == "local":
        return "Repair the model locally: its error differs between kinds of rows."
    if result["advice"] == "global":
        return _global_advice(result)
    if _has_wrong_correlation(result):
        return "Correct the predicted covariance: a correlation is wrong, and no repair changes it."
    is_flagged = result["is_finding"].values
    is_wild = result["region_grade"].values == WILD
    if result.sizes["finding"] or global_faults(result) or (is_flagged & ~is_wild).any():
        enough = " enough to matter" if (result["gain_lower"] > 0).any() else ""
        return f"No repair is shown to gain{enough} on these rows, but look at the faults below."
    if is_flagged.any():
        return "No repair is needed: only the wild outcomes below are shown to be at fault."
    overall = describe_pvalue(float(result["overall_pvalue"]))
    if result["overall_pvalue"] <= result["alpha"]:
        return f"Do nothing: the model is not exact ({overall}), but no fault is shown to matter."
    if result["total_gain_lower"] > 0 and (result["verdict"] != "trusted").any():
        return f"No fault is shown ({overall}), though a repair seems to gain: audit more rows."
    return f"Do nothing: the audit found no fault ({overall})."


def _global_advice(result: xr.Dataset) -> str:
    _, global_gain, local_gain = gains(result)
    is_shown = global_gain and max(result["total_gain_lower"], result["gain_lower"][1]) > 0
    if is_shown and local_gain <= (1 - _NEARLY_ALL) * (global_gain + local_gain):
        reason = "one correction for all rows gives nearly all the gain"
    elif is_shown:
        reason = "a local repair is not shown to gain more"
    elif has_wrong_shape(result):
        reason = "over all rows, the shape of its errors is wrong"
    elif global_gain or result.sizes["sample"] < FEWEST_TO_MEASURE:
        reason = "it is miscalibrated, though these rows are too few to measure the gain well"
    else:  # only in audits that an earlier release saved
        return "No repair is shown to gain on these rows, but look at the faults below."
    return f"Repair the model globally: {reason}."


def has_wrong_shape(result: xr.Dataset) -> bool:
    """Whether the errors are skewed or heavy-tailed, which the audit's own repair leaves."""
    return bool({"skew", "heavy tails"} & global_subjects(result))


def _has_wrong_correlation(result: xr.Dataset) -> bool:
    subjects = global_subjects(result) | set(result["finding_aspect"].values)
    correlations = {c.label for c in saved_checks(result) if c.role is Role.CORRELATION}
    return bool(subjects & correlations)


def global_subjects(result: xr.Dataset) -> set[str]:
    return set(_lines(result, "global_fault_subject"))


def _lines(result: xr.Dataset, name: str) -> list[str]:
    return result[name].item().splitlines() if name in result else []


def gains(result: xr.Dataset) -> np.ndarray:
    """Each stage's gain, or 0 where it is no more than rounding."""
    gain = result["gain"].values
    return np.where(gain > 1e-12 * abs(result["loss"].values[0]), gain, 0)


def stake_sentence(result: xr.Dataset) -> str:
    """The loss as it is and after each repair, all on rows that the repair had not seen."""
    if "stage" not in result.dims:
        return ""
    loss, lower, upper = (result[name].values for name in ("loss", "gain_lower", "gain_upper"))
    gain, name = gains(result), result["loss"].attrs["long_name"]
    least_step = abs(gain[gain != 0]).min(initial=abs(loss[0]) / 10 or 1)
    shown = [roughly(each, min(least_step, abs(each))) for each in loss]
    now, in_full = shown[0], _loss_in_full(result)
    if not gain.any():
        repair = "shift or stretch" if has_wrong_shape(result) else "repair"
        return f"The {name} is {now}, and no {repair} was found that lowers it.{in_full}"

    def after(k: int, repair: str) -> str:
        if not gain[k]:
            return f"no lower after a {repair} repair"
        size, low, high = with_bounds(gain[k], lower[k], upper[k])
        gained = (
            f"a {'further ' * bool(gain[k - 1])}gain of {size}, likely between {low} and {high}"
        )
        return f"{shown[k]} after a {repair} repair ({gained})"

    repairs = f"{after(1, 'global')}, and {after(2, 'local')}"
    return f"The {name} is {now} now, {repairs}.{in_full}"


def _loss_in_full(result: xr.Dataset) -> str:
    """The model's loss as `tk.log_loss` and its like give it, where that is another number."""
    tamed = result["loss"].values[0]
    full = float(result.get("full_loss", tamed))
    if np.isclose(full, tamed, rtol=_SAME_LOSS, atol=_SAME_LOSS):
        return ""
    told = number(full) if np.isfinite(full) else "infinite"
    return f" That limits what any one row adds: in full, the model's is {told}."


def class_sentences(result: xr.Dataset) -> list[str]:
    """With many classes: confidence against accuracy, and the classes that are worst."""
    return [f"{line}." for line in _lines(result, "class_summary")]


def global_faults(result: xr.Dataset) -> list[str]:
    """What is wrong wherever a row lies."""
    return [f"{line}." for line in _lines(result, "global_fault")]


def column_sentence(result: xr.Dataset) -> str:
    """The columns that the error depends on, with their shares of the local gain."""
    if "importance" not in result or result["overall_pvalue"] > result["alpha"]:
        return ""
    gains_locally = result["gain_lower"][-1] > 0 and result["advice"] != "nothing"
    if not (result.sizes["finding"] or gains_locally):
        return ""
    shares = Columns.from_dataset(result).totals_by_source(result["importance"].values)
    ranked = shares.sort_values(ascending=False, kind="stable").items()
    named = [
        f"{name} ({share:.0%}{'' if k else ' of what a local repair adds'})"
        for k, (name, share) in enumerate(ranked)
        if share >= LEAST_IMPORTANCE
    ]
    return f"The error depends on {listed(named)}." if named else ""


def worst_categories(result: xr.Dataset) -> list[str]:
    """For each column that matters and has too many categories to plot, those that err most."""
    if not column_sentence(result) or "category_fault" not in result:
        return []
    return list(filter(None, result["category_fault"].values.tolist()))


def finding_sentences(result: xr.Dataset) -> list[str]:
    if "finding" in result.dims:
        return result["finding_text"].values.tolist()
    return result["description"].values[result["is_finding"].values].tolist()


def wild_sentence(result: xr.Dataset) -> str:
    """Names the rows whose outcome is too far out for any repair."""
    wild = np.flatnonzero(result.variables.get("is_wild", False))
    if not len(wild):
        return ""
    names = [str(label) for label in result["sample"].values[wild[:_MOST_NAMED]]]
    names += [f"{len(wild) - len(names):,} more"] * (len(wild) > len(names))
    rows = f"{'rows' if len(wild) > 1 else 'row'} {listed(names)}"
    return (
        f"Check {counted(len(wild), 'wild outcome')} for errors in the data, as the prediction all "
        f"but rules {'them' if len(wild) > 1 else 'it'} out: {rows}."
    )
