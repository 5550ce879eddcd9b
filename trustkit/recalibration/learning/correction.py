"""What was learned: a global map, and a weighted sum of smooth terms and trees on top of it."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import xarray as xr

from trustkit.recalibration.blocks import Block, Blocks
from trustkit.recalibration.learning.cells import Cells
from trustkit.recalibration.learning.tables import Tables
from trustkit.recalibration.learning.trees import Trees
from trustkit.recalibration.proposals import kernel_term
from trustkit.recalibration.terms import Term

BAND_TERMS = 6
BAND_WIDTH = 0.3  # standard deviations, for each column of a term


@dataclass(frozen=True)
class LearnedCorrection:
    """Per output, `weights` holds those of the three `stack_parts`, and `knees` where they bend."""

    global_map: Tables
    smooth: Tables
    trees: list[Trees]
    weights: np.ndarray
    knees: np.ndarray

    def __call__(self, block: Block, stage: str = "local") -> np.ndarray:
        """η, (row, output of the link), at the stage "global" or "local"."""
        cells = Cells(block)
        outputs = self.global_map(cells)
        if stage == "local" and self.weights.any():
            boosted = np.zeros_like(outputs)
            for trees in self.trees:
                boosted[:, trees.outputs] = trees(cells)
            parts = stack_parts(self.smooth(cells) - outputs, boosted, self.knees)
            outputs += block.nearness[:, None] * np.einsum("pro,op->ro", parts, self.weights)
        return cells.eta(outputs)

    def kernel_terms(self, blocks: Blocks) -> list[Term]:
        """Kernels that can follow the largest fitted tables, for the band to doubt them by."""
        tables, n_outputs = self.smooth.tables, blocks.space.link.n_outputs
        largest = sorted(tables, key=lambda key: -np.ptp(tables[key]))[:BAND_TERMS]
        return [
            kernel_term(output, tuple(columns), BAND_WIDTH * len(columns), blocks)
            for output, *columns in largest
            if output < n_outputs and self.weights[output].any()
        ]

    @property
    def is_identity(self) -> bool:
        return not (self.weights.any() or self.global_map.lines.any() or self.global_map.tables)

    def to_variables(self) -> dict[str, Any]:
        trees = json.dumps([asdict(trees) for trees in self.trees])
        return {
            **self.global_map.to_variables("global"),
            **self.smooth.to_variables("smooth"),
            "trees": ((), np.array(trees, dtype=object)),
            "stack_weights": (("learned_output", "stack_part"), self.weights),
            "stack_knees": ("learned_output", self.knees),
        }

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "LearnedCorrection":
        return cls(
            Tables.from_dataset(dataset, "global"),
            Tables.from_dataset(dataset, "smooth"),
            [Trees(**fields) for fields in json.loads(dataset["trees"].item())],
            dataset["stack_weights"].values,
            dataset["stack_knees"].values,
        )


def stack_parts(smooth: np.ndarray, boosted: np.ndarray, knees: np.ndarray) -> np.ndarray:
    """The smooth terms up to their knee, their excess over it, and the trees.

    A Gaussian process blurs a small patch and ripples around it. With its small and its large
    values weighted apart, the stack can undo both.
    """
    small = smooth.clip(-knees, knees)
    return np.stack([small, smooth - small, boosted])
