"""What a report says and shows, for each kind of result."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import xarray as xr
from bokeh.plotting import figure

from trustkit.measures.curves import curve_of
from trustkit.measures.evidence import Evidence, gather_evidence
from trustkit.measures.settings import Settings
from trustkit.measures.summary import MEASURES
from trustkit.plots import calibration_plot, distance_cdf, null_histogram, region_map
from trustkit.plots.changes import apply
from trustkit.regions.scoring import evidence_for
from trustkit.rows.checked import Rows
from trustkit.rows.phrases import counted, describe_pvalue, number
from trustkit.support.seeds import stream
from trustkit.widgets import explore
from trustkit.wording.summaries import headline, notes, ranked_regions, region_sentence

MIN_SHOWN_ROWS = 10  # The averages of fewer rows would all but give away single outcomes.
MAX_FINDINGS = 20
MAX_ILLUSTRATED = 4
MAX_TABLE_ROWS = 200

ColumnNames = str | Sequence[str] | None


@dataclass
class Section:
    heading: str = ""
    paragraphs: list[str] = field(default_factory=list)
    figures: list[figure] = field(default_factory=list)
    table: list[list[str]] = field(default_factory=list)  # The first row is the header.
    level: int = 2


def scored_sections(result: xr.Dataset, columns: ColumnNames, maps: bool) -> list[Section]:
    ranked, sizes = ranked_regions(result), result["n_samples"].values
    listed = ranked[sizes[ranked] >= MIN_SHOWN_ROWS]
    is_faulty = result["verdict"].values == "miscalibrated"
    faulty = listed[is_faulty[listed]]
    evidence = None
    if "y" in result:  # A result from Dask has no rows.
        evidence = evidence_for(result, Rows.from_dataset(result), Settings.from_dataset(result))

    overview = Section("Verdict", [headline(result), *notes(result)])
    if evidence is not None:
        overview.figures += [_map(result, columns, None)] if maps else []
        overview.figures += _calibration(evidence, slice(None), "Calibration of all rows")
        overview.figures += [distance_cdf(result)] if maps and "cell_distance" in result else []
    findings = Section("Findings", [] if is_faulty.any() else ["No region is miscalibrated."])
    if n_small := int(is_faulty.sum()) - len(faulty):
        small = counted(n_small, "miscalibrated region")
        findings.paragraphs.append(f"Not named here: {small} of fewer than {MIN_SHOWN_ROWS} rows.")
    if len(faulty) > MAX_FINDINGS:
        findings.paragraphs.append(f"These are the first {MAX_FINDINGS} of {len(faulty):,}.")
    sections = [overview, findings]
    for rank, region in enumerate(faulty[:MAX_FINDINGS], start=1):
        finding = Section(f"{rank}. {region_sentence(result, region)}", level=3)
        if evidence is not None and rank <= MAX_ILLUSTRATED:
            finding.figures += [_map(result, columns, region)] if maps else []
            rows = result["sample_region"].values == region
            finding.figures += _calibration(evidence, rows, f"Calibration of finding {rank}")
        sections.append(finding)
    return [*sections, _region_table(result, listed)]


def _map(result: xr.Dataset, columns: ColumnNames, region: int | None) -> figure:
    """The rows are shuffled afresh, so that no dot can be traced to a row or to another map."""
    title = "Regions by verdict" if region is None else "Where it lies"
    return region_map(
        result, columns=columns, region=region, tooltips=False, max_rows=100_000, title=title
    )


def _calibration(evidence: Evidence, rows: slice | np.ndarray, title: str) -> list[figure]:
    curves = curve_of(evidence, rows)
    is_large = curves["n_samples"] >= MIN_SHOWN_ROWS
    if not is_large.any():
        return []
    return [calibration_plot(curves.assign(n_samples=curves["n_samples"] * is_large), title=title)]


def _region_table(result: xr.Dataset, listed: np.ndarray) -> Section:
    names = {"predicted": "predicted", "observed": "observed", **MEASURES}
    names = {k: v for k, v in names.items() if k in result and result[k].dims == ("region",)}
    places = result["place" if "place" in result else "description"].values
    table = [["region", "rows", "verdict", "adjusted p", *names.values()]]
    for k in listed[:MAX_TABLE_ROWS]:
        size, verdict, pvalue = (result[v].values[k] for v in ("n_samples", "verdict", "pvalue"))
        pvalue = describe_pvalue(pvalue).removeprefix("p ").removeprefix("= ")
        numbers = [number(result[name].values[k]) for name in names]
        table.append([places[k], f"{size:,}", verdict, pvalue, *numbers])
    remarks = []
    if n_small := result.sizes["region"] - len(listed):
        remarks.append(
            f"Not listed: {counted(n_small, 'region')} of fewer than {MIN_SHOWN_ROWS} rows."
        )
    if len(listed) > MAX_TABLE_ROWS:
        remarks.append(f"These are the worst {MAX_TABLE_ROWS} of {len(listed):,} regions.")
    return Section("Regions", remarks, table=table if len(listed) else [])


def elce_sections(result: xr.Dataset, columns: ColumnNames, maps: bool) -> list[Section]:
    overview = Section("Verdict", [headline(result), *notes(result)])
    overview.figures += [null_histogram(result, height=420)] if result.sizes["resample"] else []
    sections = [overview]
    if "y" in result:
        rows = Rows.from_dataset(result)
        evidence = gather_evidence(rows.y, rows.prediction, stream(int(result["seed"])))
        overview.figures += _calibration(evidence, slice(None), "Calibration of all rows")
        if maps and len(rows) >= 2 * MIN_SHOWN_ROWS:
            sections.append(_bias_section(result, rows, columns))
    table = [["kernel over", "bandwidth", "score"]]
    for rung in np.argsort(-result["score"].values):
        kernel, *numbers = (
            result[k].values[rung] for k in ("rung_kernel", "rung_bandwidth", "score")
        )
        table.append([kernel, *map(number, numbers)])
    remark = f"The statistic is the largest score. Approximation: {result['approximation'].item()}"
    return [*sections, Section("Findings by kernel", [remark], table=table[: MAX_TABLE_ROWS + 1])]


def _bias_section(result: xr.Dataset, rows: Rows, columns: ColumnNames) -> Section:
    explorer = explore(result, **{} if columns is None else {"columns": columns})
    apply(explorer._parts[1].at(explorer._state()))
    return Section("Estimated bias", ["It describes, and is no test."], [explorer._figures[0]])
