"""From a result to an HTML page, and from the page to a file."""

import platform
from collections.abc import Sequence
from importlib.metadata import version
from os import PathLike
from typing import Any

import jinja2
import xarray as xr

from trustkit.plots.style import VERDICT_COLORS
from trustkit.reporting.first_screen import TITLES, first_screen
from trustkit.reporting.sections import TERMS, ColumnNames, all_sections
from trustkit.rows.columns import Columns
from trustkit.saved.contents import has_findings, is_searched_partition
from trustkit.saved.opening import open_result
from trustkit.saved.stamps import kind_of
from trustkit.support.computing import clock
from trustkit.support.writing import html_target, write_whole
from trustkit.widgets.explorer import MIN_REPORTED_ROWS
from trustkit.widgets.page import document_of, inline_bokeh
from trustkit.wording.summaries import python_hints

_PACKAGES = ("trustkit-calibration", "numpy", "scipy", "xarray", "bokeh")


def report(
    result: xr.Dataset,
    path: str | PathLike[str],
    *,
    title: str | None = None,
    outcome: str | None = None,
    prediction: str | None = None,
    columns: str | Sequence[str] | None = None,
    maps: bool = True,
) -> None:
    """Write a result as one HTML file that opens offline. An audit's starts with what to do.

    Parameters
    ----------
    result : xarray.Dataset
        An audit, a comparison, scored regions or an ELCE test.
    path : str or path
        It must end in .html. If writing fails, a file that was already there stays as it was.
    title, outcome, prediction : str, optional
        Say what was audited, such as "Churn model 4", "left within a year" and "naive Bayes".
        By default the name of `y` and the kind of prediction do.
    columns : str or sequence of str, optional
        The one or two columns in which the maps show each row; by default those of the findings.
        Over a single column they show its outcome too.
    maps : bool
        If False, the file holds only summaries of ten rows or more.

    Returns
    -------
    None

    Examples
    --------
    >>> import tempfile, trustkit as tk
    >>> from pathlib import Path
    >>> groups = tk.group_regions(["a"] * 20)
    >>> scored = tk.score_regions(groups, [1] * 20, tk.Probabilities([0.5] * 20))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report(scored, f"{folder}/groups.html")
    ...     "predicted 50%, observed 100%" in Path(folder, "groups.html").read_text("utf-8")
    True
    """
    target = html_target(path)
    names = {"title": title, "outcome": outcome, "prediction": prediction}
    write_whole(target, report_html(result, columns, maps, **names))


@clock("Drawing the report")
def report_html(
    result: xr.Dataset,
    columns: ColumnNames = None,
    maps: bool = True,
    notes: Any = (),
    **names: Any,
) -> str:
    """The page that `report` writes. `notes` stand beside the verdict."""
    result = open_result(result, *TITLES)
    kind = kind_of(result)
    sections, appendix = all_sections(result, columns, maps)
    document = document_of(figure for section in sections + appendix for figure in section.figures)
    settings = {
        str(name).replace("_", " "): coordinate.item()
        for name, coordinate in result.coords.items()
        if coordinate.ndim == 0 and not coordinate.isnull()
    }
    if "feature" in result.coords:
        settings["columns"] = ", ".join(result["feature"].values)
    versions = {"trustkit, for the result": result.attrs["trustkit_version"]}
    versions |= {"Python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
    loader = jinja2.PackageLoader(__package__, ".")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    templates.policies["json.dumps_kwargs"] = {}  # Sorted, Bokeh's references would come too early.
    return templates.get_template("page.html").render(
        top=first_screen(result, **names),
        notes=notes,
        hints=python_hints(result),
        colors=VERDICT_COLORS,
        terms=TERMS,
        appendix=appendix,
        is_searched=is_searched_partition(result),
        has_findings=has_findings(result),
        kind=kind,
        partition=result.attrs.get("trustkit_partition"),
        sections=sections,
        settings=settings,
        has_clusters="sample_cluster" in result,
        has_embedding="x" in result and bool(Columns.from_dataset(result).embeddings),
        versions=versions,
        maps=maps,
        min_rows=MIN_REPORTED_ROWS,
        figures=document.to_json(deferred=False),
        bokeh=inline_bokeh(),
    )
