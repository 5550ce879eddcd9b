"""The top of a page: what was audited, and what to do."""

import datetime

import xarray as xr

from trustkit.saved.contents import has_verdicts
from trustkit.widgets.blocks import (
    Advice,
    Block,
    Header,
    Lead,
    Note,
    SmallPrint,
    VerdictBar,
    paragraphs,
)
from trustkit.widgets.sections.base import Medium, ReportOptions, Section
from trustkit.wording import audits, comparisons, reports, summaries


def advice(result: xr.Dataset, medium: Medium) -> Section:
    """What an audit advises, and why."""
    if medium.report:
        step, faults = reports.next_step(result), reports.main_faults(result)
        box = Advice("What to do", audits.advice(result), step, faults)
        return _first_screen(result, medium.report, box)
    told_later = audits.column_sentence(result)
    first, *others = (line for line in summaries.opening(result) if line != told_later)
    return Section([Lead(first), *paragraphs(others)])


def better_model(result: xr.Dataset, medium: Medium) -> Section:
    """Which model of a comparison is better, and by how much."""
    conclusion, gaps = comparisons.conclusion(result), comparisons.gap_sentences(result)
    if medium.report:
        box = Advice("What to do", conclusion, reports.choice_of_model(result), gaps)
        return _first_screen(result, medium.report, box)
    return Section([Lead(conclusion), *paragraphs(gaps)])


def verdict(result: xr.Dataset, medium: Medium) -> Section:
    """The headline of a result that gives no advice."""
    headline = summaries.headline(result)
    if medium.report:
        box = Advice("Verdict", headline, reasons=reports.first_finding(result))
        return _first_screen(result, medium.report, box)
    return Section([Lead(headline)])


def _first_screen(result: xr.Dataset, options: ReportOptions, box: Advice) -> Section:
    facts = reports.facts(result, options.outcome, options.prediction)
    facts["Date"] = datetime.date.today().isoformat()
    blocks: list[Block] = [Header(options.title, facts), box]
    if has_verdicts(result):
        blocks += [VerdictBar(reports.verdict_key(result)), SmallPrint(reports.small_error(result))]
    blocks += map(Note, [*options.notes, *reports.anonymous_notes(result)])
    return Section(blocks)
