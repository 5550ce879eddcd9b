"""Fitted smooth terms as plain look-up tables."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from trustkit.recalibration.learning.cells import Cells
from trustkit.recalibration.learning.posterior import Posterior
from trustkit.recalibration.learning.terms import LinePart, shared_out
from trustkit.recalibration.storage import joined, parted


@dataclass(frozen=True)
class Tables:
    """The coefficients of each output's line, and values by bin for (output, *columns)."""

    lines: np.ndarray
    tables: dict[tuple[int, ...], np.ndarray]

    @classmethod
    def mean_of(cls, posteriors: list[Posterior], n_folds: int, cells: Cells) -> "Tables":
        lines = np.zeros((cells.n_outputs, cells.line(0).shape[1]))
        tables: dict[tuple[int, ...], np.ndarray] = {}
        for posterior in posteriors:
            for piece, coefficients in shared_out(posterior.terms, posterior.vector / n_folds):
                if isinstance(piece, LinePart):
                    lines[posterior.output, piece.number] += coefficients[0]
                else:
                    key = (posterior.output, *piece.columns)
                    tables[key] = tables.get(key, 0) + piece.table(coefficients)
        return cls(lines, tables)

    def __call__(self, cells: Cells) -> np.ndarray:
        outputs = np.zeros((len(cells), len(self.lines)))
        for output in np.flatnonzero(self.lines.any(axis=1)).tolist():
            outputs[:, output] = cells.line(output) @ self.lines[output]
        for (output, *columns), table in self.tables.items():
            outputs[:, output] += table[cells.bins(tuple(columns))]
        return outputs

    def to_variables(self, name: str) -> dict[str, Any]:
        contents = [[list(map(int, key)), len(table)] for key, table in self.tables.items()]
        return {
            f"{name}_lines": (("learned_output", "line_part"), self.lines),
            f"{name}_contents": ((), json.dumps(contents)),
            **joined(f"{name}_tables", self.tables.values()),
        }

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, name: str) -> "Tables":
        contents = json.loads(dataset[f"{name}_contents"].item())
        tables = parted(dataset, f"{name}_tables", [[size] for _, size in contents])
        keys = (tuple(key) for key, _ in contents)
        return cls(dataset[f"{name}_lines"].values, dict(zip(keys, tables, strict=True)))
