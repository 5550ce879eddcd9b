"""What was learned: a global map, and weighted sums of smooth terms and trees on top of it."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import xarray as xr

from trustkit.recalibration.blocks import Block, Blocks
from trustkit.recalibration.learning.cells import Cells
from trustkit.recalibration.learning.objective import Objective, dispersion
from trustkit.recalibration.learning.stacking import Widening
from trustkit.recalibration.learning.tables import Tables
from trustkit.recalibration.learning.trees import Trees
from trustkit.recalibration.proposals import kernel_term
from trustkit.recalibration.terms import Term
from trustkit.support.computing import stream

BAND_TERMS = 6
BAND_WIDTH = 0.3  # standard deviations, for each column of a term


@dataclass(frozen=True)
class LocalPart:
    """For some outputs: what `smooth` adds to the global map, and `trees`, with their `weights`."""

    outputs: list[int]
    smooth: Tables | None
    trees: Trees | None
    weights: list[float]

    def __call__(self, cells: Cells, at_global: np.ndarray) -> np.ndarray:
        """What to add to `at_global`, which holds these outputs only."""
        smooth = self.smooth(cells)[:, self.outputs] if self.smooth else at_global
        boosted = self.trees(cells) if self.trees else 0 * at_global
        return np.tensordot(self.weights, [smooth - at_global, boosted], 1)


@dataclass(frozen=True)
class LearnedCorrection:
    global_map: Tables
    parts: list[LocalPart]
    widening: Widening | None
    has_shape: bool
    """Whether the link changes a prediction even where η is zero."""

    def __call__(self, block: Block, stage: str = "local") -> np.ndarray:
        """η, (row, output of the link), at the stage "global" or "local"."""
        cells = Cells(block)
        at_global = self.global_map(cells)
        if stage == "global" or not self.parts:
            return cells.eta(at_global)
        outputs = at_global.copy()
        for part in self.parts:
            outputs[:, part.outputs] += part(cells, at_global[:, part.outputs])
        outputs = self.widening(outputs, at_global) if self.widening else outputs
        return cells.eta(at_global + block.nearness[:, None] * (outputs - at_global))

    @property
    def is_identity(self) -> bool:
        is_mapped = self.global_map.lines.any() or self.global_map.tables
        return not (is_mapped or self.parts or self.has_shape)

    def kernel_terms(self, blocks: Blocks) -> list[Term]:
        """Kernels that can follow the largest fitted tables, for the band to doubt them by."""
        tables = [item for part in self.parts if part.smooth for item in part.smooth.tables.items()]
        largest = sorted(tables, key=lambda item: -np.ptp(item[1]))[:BAND_TERMS]
        return [
            kernel_term(output, tuple(columns), BAND_WIDTH * len(columns), blocks)
            for (output, *columns), _ in largest
        ]

    def to_variables(self) -> dict[str, Any]:
        variables, parts = self.global_map.to_variables("global"), []
        for number, part in enumerate(self.parts):
            variables |= part.smooth.to_variables(f"smooth{number}") if part.smooth else {}
            parts.append(
                vars(part)
                | {"smooth": bool(part.smooth), "trees": part.trees and asdict(part.trees)}
            )
        widening = self.widening and asdict(self.widening)
        text = np.array(json.dumps({"parts": parts, "widening": widening}), dtype=object)
        return variables | {"local_parts": ((), text), "has_shape": int(self.has_shape)}

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "LearnedCorrection":
        stored, parts = json.loads(dataset["local_parts"].item()), []
        for number, fields in enumerate(stored["parts"]):
            smooth = Tables.from_dataset(dataset, f"smooth{number}") if fields["smooth"] else None
            trees = fields["trees"] and Trees(**fields["trees"])
            parts.append(LocalPart(**fields | {"smooth": smooth, "trees": trees}))
        widening = stored["widening"] and Widening(**stored["widening"])
        return cls(
            Tables.from_dataset(dataset, "global"), parts, widening, bool(dataset["has_shape"])
        )


def importance(parts: list[LocalPart], objective: Objective, outputs: np.ndarray) -> np.ndarray:
    """Each column of x's share. Smooth terms and trees are both counted in twice the nats."""
    cells = objective.cells
    credit = np.zeros(cells.space.n_columns)
    shuffled = stream(objective.seed, 14).permutation(len(cells))
    for part in parts:
        smooth_weight, tree_weight = part.weights
        pulls = dict(zip(part.outputs, objective.pulls(outputs, part.outputs), strict=True))
        for (output, *columns), table in part.smooth.tables.items() if part.smooth else ():
            weight = smooth_weight * pulls[output].weight / dispersion(pulls[output])
            credit[columns] += _changes(table, columns, cells, shuffled) ** 2 @ weight / 2
        if part.trees:
            credit[part.trees.columns] += tree_weight * part.trees.gains()
    credit = credit[: cells.space.n_features]
    return credit / max(credit.sum(), 1e-300)


def _changes(table: np.ndarray, columns: list[int], cells: Cells, order: np.ndarray) -> np.ndarray:
    """(column, row): how a table's value changes when that column is taken from another row."""
    table = table.reshape([cells.n_bins(column) for column in columns])
    bins = [cells.bins((column,)) for column in columns]
    swapped = (table[*(b[order] if b is own else b for b in bins)] for own in bins)
    return np.array(list(swapped)) - table[*bins]
