"""A scored result in plain words."""

import numpy as np
import xarray as xr

from trustkit.auditing.sentences import count_rows, describe_extent, describe_pvalue, sentence
from trustkit.inputs.results import check_result
from trustkit.measures.verdicts import VERDICTS
from trustkit.predictions.rows import Rows

_MOST_LISTED = 10


def describe(result: xr.Dataset) -> str:
    """The verdict of an audit or any scored partition, and a sentence for each faulty region.

    >>> from trustkit import Probabilities, group_regions, score_regions
    >>> groups = group_regions(["a"] * 20 + ["b"] * 20)
    >>> print(describe(score_regions(groups, [1] * 30 + [0] * 10, Probabilities([0.5] * 40))))
    Of 40 rows, 0% are trusted, 50% inconclusive and 50% miscalibrated.
    - a (20 rows): predicted 50%, observed 100% (too low, p < 0.001)
    """
    is_audit = check_result(result, "scored", "audit") == "audit"
    verdict, sizes = result["verdict"].values, result["n_samples"].values
    trusted, inconclusive, faulty = (
        _percent(sizes[verdict == v].sum() / sizes.sum()) for v in VERDICTS
    )
    lines = [
        f"Of {count_rows(sizes.sum())}, {trusted} are trusted, {inconclusive} inconclusive "
        f"and {faulty} miscalibrated."
    ]
    if "is_finding" in result:
        lines += [f"- {text}" for text in result["description"].values[result["is_finding"].values]]
    if not is_audit:
        lines += _faulty_regions(result)
    lines += _audit_notes(result) if is_audit else []
    if n_impossible := int(result["n_impossible"].sum()):
        lines.append(f"In {count_rows(n_impossible)} the outcome had been given probability 0.")
    if n_omitted := int(result["n_omitted"]):
        lines.append(f"Left out for missing values: {count_rows(n_omitted)}.")
    if "sample_cluster" in result:
        lines.append("The p-values allow for clusters, and are approximate.")
    return "\n".join(lines)


def _faulty_regions(result: xr.Dataset) -> list[str]:
    """The miscalibrated regions that are not findings, most significant first."""
    is_listed = result["verdict"].values == "miscalibrated"
    if "is_finding" in result:
        is_listed &= ~result["is_finding"].values
    faulty = np.flatnonzero(is_listed)
    faulty = faulty[
        np.lexsort((-result["n_samples"].values[faulty], result["pvalue"].values[faulty]))
    ]
    lines = [f"- {_region_sentence(result, k)}" for k in faulty[:_MOST_LISTED]]
    n_more = len(faulty) - _MOST_LISTED
    return lines + [f"- and {n_more} more"] * (n_more > 0)


def _region_sentence(result: xr.Dataset, k: int) -> str:
    place, pvalue = result.get("place", result["description"]).values[k], result["pvalue"].values[k]
    check = int(result["raw_pvalue"].values[k].argmin())
    effect = result["effect"].values[k, check]
    size = f"{place} ({count_rows(result['n_samples'].values[k])})"
    if "y" not in result:  # scored on Dask, so the rows are not here
        return f"{size}: {result['check'].values[check]} is off ({describe_pvalue(pvalue)})"
    rows, inside = Rows.from_dataset(result), result["sample_region"].values == k
    if result.attrs["trustkit_partition"] in ("voronoi", "kdtree", "balltree"):
        used = list(range(result.sizes["feature"]))
        place += f" within {describe_extent(used, rows.x.columns, rows.x.values, inside)}"
    if check < len(aspects := rows.prediction.aspects):
        return sentence(
            place, rows.y[inside], rows.prediction[inside], aspects[check], effect, pvalue
        )
    side_check = {"coverage": "95% intervals cover", "confidence": "the likeliest class comes"}
    how = f"{abs(effect):.0%} of the time {'more' if effect > 0 else 'less'} than predicted"
    subject = side_check[result["check"].values[check]]
    return f"{place} ({count_rows(inside.sum())}): {subject} {how} ({describe_pvalue(pvalue)})"


def _audit_notes(result: xr.Dataset) -> list[str]:
    overall = describe_pvalue(float(result["overall_pvalue"]))
    if result["is_finding"].any():
        notes = ["Effects found by a search run high: tk.remeasure checks them on fresh rows."]
    elif result["overall_pvalue"] <= result["alpha"]:
        notes = [f"The model is not exactly calibrated ({overall}), but no place stands out."]
    else:
        notes = [f"The search found no fault ({overall})."]
    if not result["is_complete"]:
        notes.append("There are more faults than the search could list: raise max_findings.")
    elif not np.isin(result["verdict"].values, ("trusted", "miscalibrated")).any():
        notes.append(
            "That is no proof of calibration: these rows cannot rule out a fault that matters."
        )
    return notes


def _percent(share: float) -> str:
    """Never rounded to none or all, unless it is."""
    return "under 1%" if 0 < share < 0.005 else "over 99%" if 0.995 < share < 1 else f"{share:.0%}"
