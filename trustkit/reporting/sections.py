"""What a report says and shows after its first screen, in the order of a reader's questions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice

import xarray as xr
from bokeh.plotting import figure

from trustkit.plots import null_histogram, profile_plots, repair_maps, stake_plot
from trustkit.plots.audits import how_to_read
from trustkit.rows.phrases import counted
from trustkit.widgets.dispatch import report_fragment
from trustkit.widgets.explorer import MAX_SAVED_ROWS as MAX_ROWS
from trustkit.wording import audits, comparisons
from trustkit.wording.regions import ranked_regions, region_sentence

MIN_SHOWN_ROWS = 10  # The averages of fewer rows would all but give away single outcomes.
MAX_FINDINGS = 20

_LOSS = "A loss scores the predictions against what happened: lower is better."
_REPAIRS = (
    "A global repair corrects a prediction by its value alone. A local repair also looks at the "
    "row's columns."
)
_MODEL_TERMS = {
    "width": "The mean width of the interval whose coverage is given. At the right coverage, "
    "narrower is better.",
    "accuracy": "How often the outcome is the one that the model finds likeliest.",
    "confidence": "The mean probability of that outcome. It should match the accuracy.",
    "rows trusted": "The share of rows on which the model's own audit shows a small error.",
}

ColumnNames = str | Sequence[str] | None


@dataclass
class Section:
    heading: str
    paragraphs: list[str] = field(default_factory=list)
    items: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # after the items
    figures: list[figure] = field(default_factory=list)
    explorer: str = ""  # HTML
    how_to_read: str = ""
    table: list[list[str]] = field(default_factory=list)  # The first row is the header.
    terms: dict[str, str] = field(default_factory=dict)


def main_sections(result: xr.Dataset, columns: ColumnNames, maps: bool) -> list[Section]:
    maps = maps and "y" in result  # A result from Dask has no rows.
    match result.attrs["trustkit_result"]:
        case "elce_test":
            sections = [_evidence(result), _estimated_bias(result, columns, maps)]
        case "comparison":
            sections = [_models(result), _columns(result, []), _findings(result, columns, maps)]
            if maps:
                sections.append(_error_maps("Where each model is ahead", result, columns))
        case _:
            told = filter(None, [audits.column_sentence(result), *audits.worst_categories(result)])
            sections = [_stake(result), _columns(result, [*told]), _findings(result, columns, maps)]
            if maps and "advice" in result and result["advice"] != "nothing":
                sections.append(_error_maps("Before and after a repair", result, columns))
    return [s for s in sections if s.paragraphs or s.items or s.remarks or s.figures or s.explorer]


def _stake(result: xr.Dataset) -> Section:
    section = Section("What is at stake", how_to_read=how_to_read(result)["stake"])
    if "advice" in result:
        section.paragraphs += [f"{_LOSS} {_REPAIRS}", audits.stake_sentence(result)]
        section.figures += [stake_plot(result)] if result["gain"].any() else []
    elif result.attrs["trustkit_result"] == "audit":
        section.paragraphs.append(
            "This audit was saved by an earlier release, which did not measure what a repair "
            "gains. Audit the model again to learn that."
        )
    return section


def _models(result: xr.Dataset) -> Section:
    table = comparisons.table(result)
    return Section(
        "What is at stake",
        [_LOSS],
        figures=[stake_plot(result)] if result["difference"].any() else [],
        how_to_read=how_to_read(result)["stake"],
        table=table,
        terms={name: _MODEL_TERMS[name] for name in table[0] if name in _MODEL_TERMS},
    )


def _columns(result: xr.Dataset, sentences: list[str]) -> Section:
    section = Section("The columns that matter", sentences)
    section.how_to_read = how_to_read(result)["profiles"]
    if "profile_count" in result:
        is_large = result["profile_count"] >= MIN_SHOWN_ROWS
        section.figures += profile_plots(
            result.assign(profile_count=result["profile_count"] * is_large)
        )
    return section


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
    section = Section("Findings", [] if len(sizes) else [nothing])
    shown = (text for text, size in zip(sentences, sizes, strict=True) if size >= MIN_SHOWN_ROWS)
    section.items += islice(shown, MAX_FINDINGS)
    if n_small := int((sizes < MIN_SHOWN_ROWS).sum()):
        small = counted(n_small, "finding" if "finding" in result.dims else "miscalibrated region")
        section.remarks.append(f"Not named here: {small} of fewer than {MIN_SHOWN_ROWS} rows.")
    if len(sizes) - n_small > MAX_FINDINGS:
        section.remarks.append(f"These are the first {MAX_FINDINGS} of {len(sizes) - n_small:,}.")
    if "region_best" in result and result["n_samples"].values[-1] >= MIN_SHOWN_ROWS:
        section.remarks += [
            line[0].upper() + line[1:] for line in comparisons.rest_sentences(result)
        ]
    if maps and "x" in result:
        section.explorer = report_fragment(result, columns)
        section.how_to_read = how_to_read(result)["findings"]
    return section


def _error_maps(heading: str, result: xr.Dataset, columns: ColumnNames) -> Section:
    section = Section(heading, how_to_read=how_to_read(result)["repair"])
    if "x" in result:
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
