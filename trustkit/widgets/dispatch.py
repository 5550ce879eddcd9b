"""The right explorer for a result."""

from collections.abc import Sequence
from typing import Any

import xarray as xr

from trustkit.saved.opening import open_result
from trustkit.saved.stamps import kind_of
from trustkit.widgets.elce_explorer import ElceExplorer
from trustkit.widgets.explorer import Explorer
from trustkit.widgets.region_explorers import AuditExplorer, ComparisonExplorer, RegionExplorer
from trustkit.widgets.voronoi_explorer import VoronoiExplorer


def explore(result: xr.Dataset, **state: Any) -> Explorer:
    """A live view of an audit, a comparison, scored regions or an ELCE test. End a cell with it.

    Parameters
    ----------
    result : xarray.Dataset
    **state
        First values of the explorer's traits, which can also be read, set and observed later:

        - with a map of regions: `columns`, `color`, `region`, and for an audit `finding`;
        - Voronoi regions besides: `quantile`, `min_cells`, `swapped`, `reach`;
        - an ELCE test: `bandwidth`, `strength`, `columns`, `aspect`.

    Returns
    -------
    Explorer
        An ipywidgets box, with the read-only traits `result`, `status`, and `selection` or
        `pvalue`. Its ``save(path)`` writes one HTML file that works offline.

    Examples
    --------
    >>> import trustkit as tk
    >>> groups = tk.group_regions(["a", "b", "b"])
    >>> explorer = explore(tk.score_regions(groups, [0, 1, 1], tk.Probabilities([0.5] * 3)))
    >>> explorer.region = 1
    >>> explorer.selection
    array([1, 2])
    """
    return _explorer(result, False, **state)


def report_fragment(result: xr.Dataset, columns: str | Sequence[str] | None = None) -> str:
    """The explorer as a report embeds it: its first slider, its findings, and no other columns."""
    explorer = _explorer(result, True, **{} if columns is None else {"columns": columns})
    try:
        return explorer.to_html(max_bytes=0)
    finally:
        explorer.close()


def _explorer(result: xr.Dataset, for_report: bool, /, **state: Any) -> Explorer:
    result = open_result(result, "scored", "audit", "comparison", "elce_test")
    if kind_of(result) == "elce_test":
        return ElceExplorer(result, for_report, **state)
    if "y" not in result:
        raise ValueError(
            "These groups were scored on Dask, so the result holds no rows to explore. "
            "Use tk.report, or score a sample that fits in memory."
        )
    if result.attrs["trustkit_partition"] == "voronoi":
        return VoronoiExplorer(result, for_report, **state)
    if result.attrs["trustkit_result"] == "comparison":
        return ComparisonExplorer(result, for_report, **state)
    if kind_of(result) == "audit":
        return AuditExplorer(result, for_report, **state)
    return RegionExplorer(result, for_report, **state)
