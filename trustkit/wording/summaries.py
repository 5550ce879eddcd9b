"""Any result in plain words."""

from typing import Any

import numpy as np
import xarray as xr

from trustkit.auditing.division import SOUND, WILD
from trustkit.measures.verdicts import VERDICTS
from trustkit.saved.contents import is_searched_partition
from trustkit.saved.opening import open_result
from trustkit.saved.stamps import kind_of
from trustkit.support.text import counted
from trustkit.wording import audits, comparisons, kernel_tests
from trustkit.wording.figures import describe_pvalue, percent
from trustkit.wording.regions import ranked_regions, region_sentence
from trustkit.wording.repairs import describe_repair, is_repair

_MOST_LISTED = 10  # regions, which is about one screen
_WITHHELD = ("uneven", "skew", "heavy tails")  # reasons that a reader would not guess


def describe(result: Any) -> str:
    """Put a result into words.

    Parameters
    ----------
    result : xarray.Dataset or recalibrator
        An audit, a scored partition, a comparison, an ELCE test, or a fitted recalibrator.

    Returns
    -------
    str
        The conclusion first, then a sentence for each finding or faulty region.

    Examples
    --------
    >>> from trustkit import Probabilities, group_regions, score_regions
    >>> groups = group_regions(["a"] * 20 + ["b"] * 20)
    >>> print(describe(score_regions(groups, [1] * 30 + [0] * 10, Probabilities([0.5] * 40))))
    Of 40 rows, 0% are trusted, 50% inconclusive and 50% miscalibrated.
    - a (20 rows): predicted 50%, observed 100% (the model is too low, p < 0.001)
    """
    if is_repair(result):
        return describe_repair(result)
    result = open_result(result, "scored", "audit", "comparison", "elce_test", "elce_comparison")
    kind = kind_of(result)
    if kind == "comparison":
        return comparisons.description(result, notes(result))
    if kind.startswith("elce"):
        return "\n".join([headline(result), *notes(result)])
    listed = [f"- {line}" for line in _listed(result)]
    lines = [*opening(result), *listed, *notes(result), *python_hints(result)]
    return "\n".join(lines)


def opening(result: xr.Dataset) -> list[str]:
    """What comes before the findings: for an audit, what to do and why."""
    if result.attrs["trustkit_result"].startswith("elce"):
        return [headline(result)]
    if result.attrs["trustkit_result"] == "comparison":
        return [headline(result), *comparisons.gap_sentences(result)]
    lines = [
        *audits.class_sentences(result),
        audits.advice(result),
        audits.stake_sentence(result),
        *audits.global_faults(result),
        verdict_shares(result),
        audits.column_sentence(result),
        *audits.worst_categories(result),
    ]
    return list(dict.fromkeys(filter(None, lines)))


def _listed(result: xr.Dataset) -> list[str]:
    """The findings; or the faulty regions, where nothing else says what is wrong with them."""
    findings = audits.finding_sentences(result) if "is_finding" in result else []
    is_listed = result["verdict"].values == "miscalibrated"
    if findings or audits.global_faults(result):
        is_listed &= ~result["is_finding"].values
    elif audits.wild_sentence(result):
        is_listed &= result["region_grade"].values != WILD
    if "reason" in result:  # of an audit's regions, only the sound one could have been trusted
        could_be_trusted = np.equal(result.variables.get("region_grade", SOUND), SOUND)
        untold = [why for why in _WITHHELD if why not in audits.global_subjects(result)]
        is_listed |= np.isin(result["reason"].values, untold) & np.asarray(could_be_trusted)
    others = [region for region in ranked_regions(result) if is_listed[region]]
    lines = findings + [region_sentence(result, region) for region in others[:_MOST_LISTED]]
    return lines + [f"and {len(others) - _MOST_LISTED} more"] * (len(others) > _MOST_LISTED)


def notes(result: xr.Dataset) -> list[str]:
    """What any reader should know besides the verdict. None of it speaks of Python."""
    kind = result.attrs["trustkit_result"]
    lines = kernel_tests.notes(result) if kind == "elce_test" else []
    if kind == "audit":
        lines += _audit_notes(result)
    if is_searched_partition(result):
        lines += _search_notes(result)
    if kind == "comparison":
        lines += comparisons.notes(result)
    if "n_impossible" in result and (n_impossible := int(result["n_impossible"].sum())):
        lines.append(f"In {counted(n_impossible, 'row')} the outcome had been given probability 0.")
    if n_omitted := int(result["n_omitted"]):
        cause = "missing values" + " or a weight of zero" * ("sample_weight" in result)
        lines.append(f"Left out for {cause}: {counted(n_omitted, 'row')}.")
    if "sample_cluster" in result:
        lines.append("The p-values allow for clusters, and are approximate.")
    return lines


def python_hints(result: xr.Dataset) -> list[str]:
    """The calls that would carry out the advice."""
    if is_searched_partition(result) and result.sizes["finding"]:
        return ["tk.remeasure checks the findings on other rows."]
    if result.attrs["trustkit_result"] != "audit":
        return []
    hints = [] if result["is_complete"] else ["To list more, raise max_findings."]
    has_repair = bool(result["advice"] != "nothing" and audits.gains(result).any())
    if has_repair:
        hints.append("tk.LocalRecalibrator.from_audit(result) gives the repair.")
    if audits.has_wrong_shape(result):
        too = " too" * has_repair
        hints.append(f"tk.LocalRecalibrator(shape=True) repairs the errors' shape{too}.")
    return hints


def verdict_shares(result: xr.Dataset, verdict: str = "verdict") -> str:
    verdicts, sizes = result.variables[verdict].values, result.variables["n_samples"].values
    shares = [percent(sizes[verdicts == name].sum() / sizes.sum()) for name in VERDICTS]
    return "Of {}, {} are trusted, {} inconclusive and {} miscalibrated.".format(
        counted(sizes.sum(), "row"), *shares
    )


def headline(result: xr.Dataset) -> str:
    kind = result.attrs["trustkit_result"]
    if kind.startswith("elce"):
        return (
            kernel_tests.verdict(result) if kind == "elce_test" else kernel_tests.comparison(result)
        )
    if kind == "comparison":
        return comparisons.conclusion(result)
    if kind != "audit":
        n_faulty = int((result["verdict"] == "miscalibrated").sum())
        regions = counted(result.sizes["region"], "region")
        return f"Miscalibrated: {n_faulty:,} of {regions}. {verdict_shares(result)}"
    n_findings = len(audits.finding_sentences(result))
    overall = describe_pvalue(float(result["overall_pvalue"]))
    findings = counted(n_findings, "finding") if n_findings else "No finding"
    return f"{findings} (overall {overall}). {verdict_shares(result)}"


def _search_notes(result: xr.Dataset) -> list[str]:
    overall = describe_pvalue(float(result["overall_pvalue"]))
    lines = [
        f"An audit of the first release found these regions (overall {overall}), and their "
        "effects run high. Audit the model again to learn what a repair gains."
    ]
    if not result["is_complete"]:
        lines.append(f"Its search stopped at {int(result['max_findings'])} findings.")
    return lines


def _audit_notes(result: xr.Dataset) -> list[str]:
    lines = [audits.wild_sentence(result)]
    if not result["is_complete"]:
        lines.append(
            f"The list of findings stops at {int(result['max_findings'])}, but there are more."
        )
    if (result["verdict"] == "inconclusive").all() and not audits.global_faults(result):
        lines.append(
            "That is no proof of calibration: these rows cannot rule out a fault that matters."
        )
    return list(filter(None, lines))
