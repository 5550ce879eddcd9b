"""The end of a report: the usual plot and measures of calibration, with what they mean."""

import numpy as np
import xarray as xr

from trustkit.measures.curves import curve_of
from trustkit.measures.evidence import MEASURES, evidence_of
from trustkit.plots import calibration_plot
from trustkit.reporting.sections import MIN_SHOWN_ROWS, Section
from trustkit.rows.checked import Rows
from trustkit.rows.phrases import counted, describe_pvalue, number
from trustkit.support.computing import stream
from trustkit.wording.regions import ranked_regions

MAX_TABLE_ROWS = 200
MAX_PLOTTED_ROWS = 200_000  # More would not move the curve visibly, and would cost memory.

_MEANINGS = {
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


def appendix_sections(result: xr.Dataset, *, has_explorer: bool) -> list[Section]:
    kind = result.attrs["trustkit_result"]
    if kind == "comparison":
        return []
    if kind == "elce_test":
        return [*_calibration(result), _kernels(result)]
    return [_regions(result)] if has_explorer else [*_calibration(result), _regions(result)]


def _calibration(result: xr.Dataset) -> list[Section]:
    if "y" not in result:
        return []
    rows, rng, heading = Rows.from_dataset(result), stream(int(result["seed"])), "all rows"
    if len(rows) > MAX_PLOTTED_ROWS:
        rows = rows[rng.choice(len(rows), MAX_PLOTTED_ROWS, replace=False)]
        heading = f"{MAX_PLOTTED_ROWS:,} random rows"
    curves = curve_of(evidence_of(rows, rng))
    n_shown = curves["n_samples"] * (curves["n_samples"] >= MIN_SHOWN_ROWS)
    section = Section(
        f"Calibration of {heading}",
        figures=[calibration_plot(curves.assign(n_samples=n_shown))] if n_shown.any() else [],
        how_to_read="A calibrated model's points lie on the diagonal, within their bars. Faults "
        "that cancel between groups of rows do not show here.",
    )
    return [section] if section.figures else []


def _regions(result: xr.Dataset) -> Section:
    ranked = ranked_regions(result)
    listed = ranked[result["n_samples"].values[ranked] >= MIN_SHOWN_ROWS]
    names = {"predicted": "predicted", "observed": "observed", **MEASURES, "nll": "NLL"}
    names = {k: v for k, v in names.items() if k in result and result[k].dims == ("region",)}
    places = result["place" if "place" in result else "description"].values
    header = ["region", "rows", "verdict", "adjusted p", *names.values()]
    section = Section("Measures by region", table=[header] if len(listed) else [])
    for k in listed[:MAX_TABLE_ROWS]:
        size, verdict, pvalue = (result[v].values[k] for v in ("n_samples", "verdict", "pvalue"))
        pvalue = describe_pvalue(pvalue).removeprefix("p ").removeprefix("= ")
        numbers = [number(result[name].values[k]) for name in names]
        section.table.append([places[k], f"{size:,}", verdict, pvalue, *numbers])
    section.terms = {name: _MEANINGS[name] for name in header if name in _MEANINGS}
    if n_small := len(ranked) - len(listed):
        small = counted(n_small, "region")
        section.paragraphs.append(f"Not listed: {small} of fewer than {MIN_SHOWN_ROWS} rows.")
    if len(listed) > MAX_TABLE_ROWS:
        section.paragraphs.append(f"These are the worst {MAX_TABLE_ROWS} of {len(listed):,}.")
    return section


def _kernels(result: xr.Dataset) -> Section:
    table = [["kernel over", "bandwidth", "score"]]
    for rung in np.argsort(-result["score"].values)[:MAX_TABLE_ROWS]:
        kernel, *numbers = (
            result[k].values[rung] for k in ("rung_kernel", "rung_bandwidth", "score")
        )
        table.append([kernel, *map(number, numbers)])
    remark = f"The statistic is the largest score. Approximation: {result['approximation'].item()}"
    return Section("Scores by kernel", [remark], table=table)
