"""Saved repairs of `method="auto"`. They can be applied, but no longer fitted."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr

from trustkit.recalibration.blocks import Block, TermSpace
from trustkit.recalibration.corrections.base import LinkCorrection, Settings
from trustkit.recalibration.terms import TermSum
from trustkit.rows.chunked import ChunkedRows

AUTO_WAS_REMOVED = (
    'method="auto" was removed. Use the default, tk.LocalRecalibrator(), or method="ridge" for a '
    "kernel of a fixed bandwidth. Repairs that were saved with it still load."
)


@dataclass(frozen=True)
class SavedTerms(LinkCorrection):
    """A line in the prediction's score plus Gaussian processes, for each output of the link."""

    method = "auto"

    space: TermSpace
    terms: TermSum

    @classmethod
    def fit(cls, data: ChunkedRows, settings: Settings) -> Self:
        raise ValueError(AUTO_WAS_REMOVED)

    @property
    def is_identity(self) -> bool:
        return not self.terms.terms

    def eta(self, block: Block) -> np.ndarray:
        return self.terms.eta(block)

    def to_variables(self) -> dict[str, Any]:
        return self.space.to_variables() | self.terms.to_variables(self.space, "correction")

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        space = TermSpace.from_dataset(dataset)
        return cls(space, TermSum.from_dataset(dataset, space, "correction"))
