"""From a result to an HTML page, and from the page to a file."""

import platform
import secrets
import shutil
from collections.abc import Sequence
from importlib.metadata import version
from os import PathLike
from pathlib import Path

import jinja2
import xarray as xr
from bokeh.resources import Resources

from trustkit.plots.style import document_of
from trustkit.reporting.sections import MIN_SHOWN_ROWS, elce_sections, scored_sections
from trustkit.support.progress import clock
from trustkit.support.results import check_result

_TITLES = {
    "audit": "Calibration audit",
    "scored": "Calibration by region",
    "elce_test": "Test of local calibration",
}
_PACKAGES = ("trustkit-calibration", "numpy", "scipy", "xarray", "bokeh")


def report(
    result: xr.Dataset,
    path: str | PathLike[str],
    *,
    title: str | None = None,
    columns: str | Sequence[str] | None = None,
    maps: bool = True,
) -> None:
    """Write an audit, scored regions or an ELCE test as one HTML file that opens offline.

    The maps show where each row lies in two `columns`, by default those of the findings. Over a
    single column they show its outcome too. With ``maps=False`` the file holds only summaries of
    ten rows or more. If writing fails, a file that was already at `path` stays as it was.

    >>> import tempfile, trustkit as tk
    >>> groups = tk.group_regions(["a"] * 20)
    >>> scored = tk.score_regions(groups, [1] * 20, tk.Probabilities([0.5] * 20))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report(scored, f"{folder}/groups.html")
    ...     "predicted 50%, observed 100%" in Path(folder, "groups.html").read_text("utf-8")
    True
    """
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise IsADirectoryError(f"path must name a file, but {path} is a folder. Add a file name.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder {target.parent} does not exist. Create it first.")
    page = report_html(result, title=title, columns=columns, maps=maps)
    draft = target.with_name(f".trustkit-{secrets.token_hex(8)}.part")
    try:
        draft.write_text(page, encoding="utf-8")
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@clock("Drawing the report")
def report_html(
    result: xr.Dataset,
    *,
    title: str | None = None,
    columns: str | Sequence[str] | None = None,
    maps: bool = True,
) -> str:
    """The page that `report` writes."""
    kind = check_result(result, *_TITLES)
    sections = (elce_sections if kind == "elce_test" else scored_sections)(result, columns, maps)
    document = document_of(figure for section in sections for figure in section.figures)
    settings = {
        str(name).replace("_", " "): coordinate.item()
        for name, coordinate in result.coords.items()
        if coordinate.ndim == 0 and not coordinate.isnull()
    }
    if "feature" in result.coords:
        settings["columns"] = ", ".join(result["feature"].values)
    versions = {"trustkit, for the result": result.attrs["trustkit_version"]}
    versions |= {"Python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.policies["json.dumps_kwargs"] = {}  # Sorted, Bokeh's references would come too early.
    return templates.get_template("page.html").render(
        title=_TITLES[kind] if title is None else title,
        kind=kind,
        partition=result.attrs.get("trustkit_partition"),
        sections=sections,
        settings=settings,
        has_clusters="sample_cluster" in result,
        versions=versions,
        maps=maps,
        min_rows=MIN_SHOWN_ROWS,
        figures=document.to_json(deferred=False),
        bokeh=Resources(mode="inline", components=["bokeh"]).render_js(),
    )
