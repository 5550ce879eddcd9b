"""`method="stack"`, the default: the correction that `learn_error` fits."""

from typing import Any, Self

import numpy as np
import xarray as xr

from trustkit.predictions.link import require_repair
from trustkit.recalibration.blocks import Block
from trustkit.recalibration.corrections.base import LinkCorrection, Settings
from trustkit.recalibration.learning.correction import LearnedCorrection
from trustkit.recalibration.learning.learner import learn_error
from trustkit.rows.chunked import ChunkedRows
from trustkit.rows.dependence.search import with_found_clusters
from trustkit.rows.identifiers import without_identifiers

DASK_ROWS = 1_000_000  # trees need their rows in memory, so more rows on Dask are sampled


class Stack(LinkCorrection):
    """A global map, smooth terms and boosted trees, weighted by their out-of-fold loss."""

    method = "stack"

    def __init__(self, learned: LearnedCorrection) -> None:
        self._learned = learned
        self.space = learned.space

    @classmethod
    def training_rows(cls, data: ChunkedRows) -> ChunkedRows:
        rows = data.sample(DASK_ROWS) if data.rows is None else data.rows
        if data.is_unchecked:
            rows = with_found_clusters(rows)
        return ChunkedRows.in_memory(without_identifiers(rows))

    @classmethod
    def fit(cls, data: ChunkedRows, settings: Settings) -> Self:
        rows = data.whole("The default method")
        has_several_outputs = rows.y.size > len(rows)
        if settings.shape and has_several_outputs:
            raise ValueError("shape=True needs a prediction of one number, but this has several.")
        link = rows.prediction.link(rows.y)
        require_repair(link, rows.prediction)
        return cls(learn_error(rows, settings.seed, shape=settings.shape, link=link).correction)

    @property
    def learned(self) -> LearnedCorrection:
        return self._learned

    @property
    def is_identity(self) -> bool:
        return self._learned.is_identity

    def eta(self, block: Block) -> np.ndarray:
        return self._learned(block)

    def to_variables(self) -> dict[str, Any]:
        return self._learned.to_variables()

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        return cls(LearnedCorrection.from_dataset(dataset))
