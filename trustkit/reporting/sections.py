"""What a report says and shows after its first screen, in the order of a reader's questions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

import xarray as xr
from bokeh.plotting import figure

from trustkit.plots import null_histogram, profile_plots, repair_maps, stake_plot
from trustkit.plots.audits import HOW_TO_READ
from trustkit.rows.phrases import counted
from trustkit.widgets.dispatch import report_fragment
from trustkit.widgets.offline import MAX_ROWS
from trustkit.wording import audits
from trustkit.wording.regions import ranked_regions, region_sentence

MIN_SHOWN_ROWS = 10  # The averages of fewer rows would all but give away single outcomes.
MAX_FINDINGS = 20

ColumnNames = str | Sequence[str] | None


@dataclass
class Section:
    heading: str
    paragraphs: list[str] = field(default_factory=list)
    items: list[str] = field(default_factory=list)
    figures: list[figure] = field(default_factory=list)
    explorer: str = ""  # HTML
    how_to_read: str = ""
    table: list[list[str]] = field(default_factory=list)  # The first row is the header.
    terms: dict[str, str] = field(default_factory=dict)


def main_sections(result: xr.Dataset, columns: ColumnNames, maps: bool) -> list[Section]:
    maps = maps and "y" in result  # A result from Dask has no rows.
    if result.attrs["trustkit_result"] == "elce_test":
        sections = [_evidence(result), _estimated_bias(result, columns, maps)]
    else:
        sections = [_stake(result), _columns(result), _findings(result, columns, maps)]
        sections += [_repair(result, columns)] if maps else []
    return [s for s in sections if s.paragraphs or s.items or s.figures or s.explorer]


def _stake(result: xr.Dataset) -> Section:
    section = Section("What is at stake", how_to_read=HOW_TO_READ["stake"])
    if "advice" in result:
        loss = "A loss scores the predictions against what happened: lower is better."
        section.paragraphs.append(f"{loss} {audits.stake_sentence(result)}")
        section.figures += [stake_plot(result)] if result["gain"].any() else []
    elif result.attrs["trustkit_result"] == "audit":
        section.paragraphs.append(
            "This audit was saved by an earlier release, which did not measure what a repair "
            "gains. Audit the model again to learn that."
        )
    return section


def _columns(result: xr.Dataset) -> Section:
    section = Section("The columns that matter", how_to_read=HOW_TO_READ["profiles"])
    if sentence := audits.column_sentence(result):
        is_large = result["profile_count"] >= MIN_SHOWN_ROWS
        section.paragraphs.append(sentence)
        section.figures += profile_plots(
            result.assign(profile_count=result["profile_count"] * is_large)
        )
    return section


def _findings(result: xr.Dataset, columns: ColumnNames, maps: bool) -> Section:
    if "finding" in result.dims:
        sentences, sizes = (
            audits.finding_sentences(result),
            result["in_finding"].sum("sample").values,
        )
        nothing = "No group of rows is shown to differ from the rest."
    else:
        is_faulty = result["verdict"].values == "miscalibrated"
        faulty = [region for region in ranked_regions(result) if is_faulty[region]]
        sizes, nothing = result["n_samples"].values[faulty], "No region is miscalibrated."
        sentences = (region_sentence(result, region) for region in faulty)
    section = Section("Findings", [] if len(sizes) else [nothing])
    shown = (text for text, size in zip(sentences, sizes, strict=True) if size >= MIN_SHOWN_ROWS)
    section.items += islice(shown, MAX_FINDINGS)
    if n_small := int((sizes < MIN_SHOWN_ROWS).sum()):
        small = counted(n_small, "finding" if "finding" in result.dims else "miscalibrated region")
        section.paragraphs.append(f"Not named here: {small} of fewer than {MIN_SHOWN_ROWS} rows.")
    if len(sizes) - n_small > MAX_FINDINGS:
        section.paragraphs.append(
            f"These are the first {MAX_FINDINGS} of {len(sizes) - n_small:,}."
        )
    if maps and "x" in result:
        section.explorer = report_fragment(result, columns)
        section.how_to_read = (
            "The map colours each row by its verdict. Choose a finding, or tap the map, to see its "
            "rows. In a calibration plot, a sound model's points lie on the diagonal."
        )
    return section


def _repair(result: xr.Dataset, columns: ColumnNames) -> Section:
    section = Section("Before and after a repair", how_to_read=HOW_TO_READ["repair"])
    if "advice" in result and result["gain"].any() and "x" in result:
        section.figures += repair_maps(result, columns=columns, max_rows=MAX_ROWS)
    return section


def _evidence(result: xr.Dataset) -> Section:
    return Section(
        "The evidence",
        figures=[null_histogram(result, height=420)] if result.sizes["resample"] else [],
        how_to_read="The bars show what a calibrated model would score by chance. A score far to "
        "their right is evidence of a fault.",
    )


def _estimated_bias(result: xr.Dataset, columns: ColumnNames, maps: bool) -> Section:
    has_map = maps and result.sizes["sample"] >= 2 * MIN_SHOWN_ROWS
    return Section(
        "Estimated bias",
        explorer=report_fragment(result, columns) if has_map else "",
        how_to_read="Colour is the mean error of nearby rows. It describes, and is no test: noise "
        "alone draws patterns too.",
    )
