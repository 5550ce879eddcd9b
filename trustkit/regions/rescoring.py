"""Merging and scoring a Voronoi result again, without redoing what stays the same."""

import xarray as xr

from trustkit.measures.evidence import Evidence
from trustkit.measures.unevenness import Neighbours
from trustkit.measures.verdicts import Settings
from trustkit.regions.merging import Merger, require_merge_settings
from trustkit.regions.scoring import (
    attach_scores,
    evidence_for,
    neighbours_in,
    score_variables,
    without_scores,
)
from trustkit.rows.checked import Rows
from trustkit.support.results import check_result, extended


class Rescorer:
    """Gives what `trust_regions` would at other settings, with the result's own draws."""

    def __init__(self, result: xr.Dataset) -> None:
        check_result(result, "scored")
        self._cells = without_scores(result).drop_dims("region")
        self._coords = {*result.coords, "output"}
        self._merger = Merger(result)
        self._settings = Settings.from_dataset(result)
        self._rows = Rows.from_dataset(result)
        self._evidence: dict[bool, tuple[Rows, Evidence]] = {}
        self._neighbours: dict[bool, Neighbours] = {}

    def rows_and_evidence(self, swapped: bool = False) -> tuple[Rows, Evidence]:
        """The rows and their evidence, for the base model or for the reference."""
        if swapped not in self._evidence:
            rows = self._rows.swapped() if swapped else self._rows
            evidence = evidence_for(self._cells, rows, self._settings)
            self._evidence[swapped] = rows, evidence
            self._neighbours[swapped] = neighbours_in(self._cells, rows, evidence, self._settings)
        return self._evidence[swapped]

    def at(
        self,
        *,
        quantile: float | None = None,
        threshold: float | None = None,
        min_cells: int = 10,
        swapped: bool = False,
    ) -> xr.Dataset:
        require_merge_settings(quantile, threshold, min_cells)
        rows, evidence = self.rows_and_evidence(swapped)
        variables, settings = self._merger.merge(quantile, threshold, min_cells)
        regions = extended(self._cells, variables, settings)
        scores = score_variables(regions, evidence, self._neighbours[swapped], self._settings)
        scored = attach_scores(regions, rows, scores, self._settings, "scored")
        unstated = set(scored.coords) - self._coords  # settings that an older file did not have
        return scored.drop_vars(unstated) if unstated else scored
