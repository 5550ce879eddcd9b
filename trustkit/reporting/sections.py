"""What a report says and shows after its first screen, in the order of a reader's questions."""

from collections.abc import Iterable, Sequence
from itertools import compress, islice
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from trustkit import plots
from trustkit.measures.curves import curve_of
from trustkit.measures.evidence import evidence_of
from trustkit.measures.group_measures import MEASURES
from trustkit.plots.audits import how_to_read
from trustkit.plots.colorings import places
from trustkit.rows.checked import Rows
from trustkit.support.computing import stream
from trustkit.support.text import counted, number
from trustkit.widgets.dispatch import report_fragment
from trustkit.widgets.explorer import MAX_SAVED_ROWS, MIN_REPORTED_ROWS
from trustkit.wording import audits, comparisons
from trustkit.wording.figures import describe_pvalue
from trustkit.wording.regions import ranked_regions, region_sentence

MAX_FINDINGS = 20  # About a page.
MAX_TABLE_ROWS = 200  # A few pages.
MAX_PLOTTED_ROWS = 200_000  # More would not move a curve visibly, and would cost memory.

_LOSS = "A loss scores the predictions against what happened: lower is better."
_REPAIRS = (
    "A global repair corrects a prediction by its value alone. A local repair also looks at the "
    "row's columns."
)
TERMS = {  # A table is followed by those in its header.
    "width": "The mean width of the interval whose coverage is given. At the right coverage, "
    "narrower is better.",
    "accuracy": "How often the outcome is the one that the model finds likeliest.",
    "confidence": "The mean probability of that outcome. It should match the accuracy.",
    "rows trusted": "The share of rows on which the model's own audit shows a small error.",
    "adjusted p": "How often chance alone would show such an error, allowing for all the tests.",
    "ECE": "Expected calibration error: the mean gap between predicted probability and observed "
    "frequency. 0 is best.",
    "UCE": "Uncertainty calibration error: the gap between the mean squared error and the "
    "predicted variance. 0 is best.",
    "ENCE": "Expected normalised calibration error: by what fraction the typical error differs "
    "from the predicted standard deviation. 0 is best.",
    "QCE": "Quantile calibration error: the mean gap between how often central intervals should "
    "hold the outcome and how often they do. 0 is best.",
    "ANEES": "Averaged normalised estimation error squared: squared errors over the predicted "
    "variance. 1 is best; above it the model is overconfident.",
    "coverage": "The share of outcomes inside the central interval, of 95% or the model's own.",
    "MSE": "Mean squared error; for probabilities, the Brier score. Lower is better.",
    "NLL": "Negative log-likelihood: how surprised the model is by the outcomes. Lower is better.",
}

ColumnNames = str | Sequence[str] | None


class Section(NamedTuple):
    heading: str
    paragraphs: Sequence[str] = ()
    figures: Sequence[Any] = ()
    how_to_read: str = ""
    items: Sequence[str] = ()  # a numbered list
    remarks: Sequence[str] = ()  # after the items
    explorer: str = ""  # HTML
    table: Sequence[Sequence[str]] = ()  # The first row is the header.


def all_sections(result: xr.Dataset, columns: ColumnNames, maps: bool) -> list[list[Section]]:
    """Those of the report's body, and those of its appendix."""
    maps = maps and "y" in result  # A result from Dask has no rows.
    match result.attrs["trustkit_result"]:
        case "elce_test":
            body = [_evidence(result), _estimated_bias(result, columns, maps)]
            appendix = [_calibration(result), _kernels(result)]
        case "comparison":
            body = [_models(result), _columns(result, []), _findings(result, columns, maps)]
            body.append(_error_maps("Where each model is ahead", result, columns, maps))
            appendix = []
        case _:
            told = filter(None, [audits.column_sentence(result), *audits.worst_categories(result)])
            findings = _findings(result, columns, maps)
            is_repaired = maps and "advice" in result and result["advice"].item() != "nothing"
            repair = _error_maps("Before and after a repair", result, columns, is_repaired)
            body = [_stake(result), _columns(result, [*told]), findings, repair]
            appendix = [*([] if findings.explorer else [_calibration(result)]), _regions(result)]
    return [list(filter(_has_content, sections)) for sections in (body, appendix)]


def _has_content(part: Section) -> bool:
    return any([part.paragraphs, part.figures, part.items, part.remarks, part.explorer, part.table])


def _stake(result: xr.Dataset) -> Section:
    if result.attrs["trustkit_result"] != "audit":
        return Section("What is at stake")
    words = [f"{_LOSS} {_REPAIRS}", audits.gain_sentence(result)]
    figures = [plots.stake_plot(result)] if result["gain"].any() else []
    return Section("What is at stake", words, figures, how_to_read(result)["stake"])


def _models(result: xr.Dataset) -> Section:
    figures = [plots.stake_plot(result)] if result["difference"].any() else []
    table = comparisons.table(result)
    return Section("What is at stake", [_LOSS], figures, how_to_read(result)["stake"], table=table)


def _columns(result: xr.Dataset, sentences: list[str]) -> Section:
    figures = []
    if "profile_count" in result:
        figures = plots.profile_plots(_without_small(result, "profile_count"))
    return Section("The columns that matter", sentences, figures, how_to_read(result)["profiles"])


def _without_small(points: xr.Dataset, count: str) -> xr.Dataset:
    """A plot leaves out the points that count no rows."""
    return points.assign({count: points[count] * (points[count] >= MIN_REPORTED_ROWS)})


def _findings(result: xr.Dataset, columns: ColumnNames, maps: bool) -> Section:
    if "finding" in result.dims:
        sentences: Iterable[str] = audits.finding_sentences(result)
        sizes = result["in_finding"].sum("sample").values
        nothing = "No group of rows is shown to differ from the rest."
    else:
        is_faulty = result["verdict"].values == "miscalibrated"
        faulty = [region for region in ranked_regions(result) if is_faulty[region]]
        sizes, nothing = result["n_samples"].values[faulty], "No region is miscalibrated."
        sentences = (region_sentence(result, region) for region in faulty)
    is_shown, remarks = sizes >= MIN_REPORTED_ROWS, []
    if n_small := int((~is_shown).sum()):
        small = counted(n_small, "finding" if "finding" in result.dims else "miscalibrated region")
        remarks.append(f"Not named here: {small} of fewer than {MIN_REPORTED_ROWS} rows.")
    if is_shown.sum() > MAX_FINDINGS:
        remarks.append(f"These are the first {MAX_FINDINGS} of {is_shown.sum():,}.")
    if "region_best" in result and result["n_samples"].values[-1] >= MIN_REPORTED_ROWS:
        remarks += [line[0].upper() + line[1:] for line in comparisons.rest_sentences(result)]
    return Section(
        "Findings",
        [] if len(sizes) else [nothing],
        how_to_read=how_to_read(result)["findings"],
        items=list(islice(compress(sentences, is_shown), MAX_FINDINGS)),
        remarks=remarks,
        explorer=report_fragment(result, columns) if maps and "x" in result else "",
    )


def _error_maps(heading: str, result: xr.Dataset, columns: ColumnNames, maps: bool) -> Section:
    if not (maps and "x" in result):
        return Section(heading)
    figures = plots.repair_maps(result, columns=columns, max_rows=MAX_SAVED_ROWS)
    return Section(heading, [], figures, how_to_read(result)["repair"])


def _evidence(result: xr.Dataset) -> Section:
    figures = [plots.null_histogram(result, height=420)] if result.sizes["resample"] else []
    return Section("The evidence", [], figures, how_to_read(result)["null"])


def _estimated_bias(result: xr.Dataset, columns: ColumnNames, maps: bool) -> Section:
    has_map = maps and result.sizes["sample"] >= 2 * MIN_REPORTED_ROWS  # Half of them are fitted.
    explorer = report_fragment(result, columns) if has_map else ""
    return Section("Estimated bias", how_to_read=how_to_read(result)["bias"], explorer=explorer)


def _calibration(result: xr.Dataset) -> Section:
    if "y" not in result:
        return Section("Calibration")
    rows, rng, heading = Rows.from_dataset(result), stream(int(result["seed"])), "all rows"
    if len(rows) > MAX_PLOTTED_ROWS:
        rows = rows[rng.choice(len(rows), MAX_PLOTTED_ROWS, replace=False)]
        heading = f"{MAX_PLOTTED_ROWS:,} random rows"
    curves = _without_small(curve_of(evidence_of(rows, rng)), "n_samples")
    figures = [plots.calibration_plot(curves)] if curves["n_samples"].any() else []
    return Section(f"Calibration of {heading}", [], figures, how_to_read(result)["calibration"])


def _regions(result: xr.Dataset) -> Section:
    ranked, remarks = ranked_regions(result), []
    listed = ranked[result["n_samples"].values[ranked] >= MIN_REPORTED_ROWS]
    names = {"predicted": "predicted", "observed": "observed", **MEASURES, "nll": "NLL"}
    names = {k: v for k, v in names.items() if k in result and result[k].dims == ("region",)}
    table = [["region", "rows", "verdict", "adjusted p", *names.values()]]
    for k in listed[:MAX_TABLE_ROWS]:
        size, verdict, pvalue = (result[v].values[k] for v in ("n_samples", "verdict", "pvalue"))
        pvalue = describe_pvalue(pvalue).removeprefix("p ").removeprefix("= ")
        numbers = [number(result[name].values[k]) for name in names]
        table.append([places(result)[k], f"{size:,}", verdict, pvalue, *numbers])
    if n_small := len(ranked) - len(listed):
        small = counted(n_small, "region")
        remarks.append(f"Not listed: {small} of fewer than {MIN_REPORTED_ROWS} rows.")
    if len(listed) > MAX_TABLE_ROWS:
        remarks.append(f"These are the worst {MAX_TABLE_ROWS} of {len(listed):,}.")
    return Section("Measures by region", remarks, table=table if len(listed) else [])


def _kernels(result: xr.Dataset) -> Section:
    kernels, widths, scores = (result[k].values for k in ("rung_kernel", "rung_bandwidth", "score"))
    highest = np.argsort(-scores)[:MAX_TABLE_ROWS]
    rows = [[kernels[k], number(widths[k]), number(scores[k])] for k in highest]
    remark = f"The statistic is the largest score. Approximation: {result['approximation'].item()}"
    return Section(
        "Scores by kernel", [remark], table=[["kernel over", "bandwidth", "score"], *rows]
    )
