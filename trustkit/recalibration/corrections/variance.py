"""`method="variance"`: one factor on the spread of all rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr

from trustkit.predictions import Prediction
from trustkit.recalibration.blocks import TermSpace
from trustkit.recalibration.corrections.base import Correction, Settings, simple_space
from trustkit.recalibration.corrections.map_variables import lines_from_dataset, lines_to_variables
from trustkit.rows.chunked import ChunkedRows


@dataclass(frozen=True)
class VarianceScaling(Correction):
    """The stretch that leaves no error in the mean spread. The link says how it is found."""

    method = "variance"

    space: TermSpace
    eta: np.ndarray  # (output of the link,)
    keeps_mean: bool = True  # if not, a skewed distribution is stretched about its median

    @classmethod
    def fit(cls, data: ChunkedRows, settings: Settings) -> Self:
        rows = data.whole("A global recalibrator")
        if rows.prediction.has_classes:
            raise ValueError(
                'method="variance" scales a spread, but a probability fixes its own variance. '
                'Use "temperature".'
            )
        space = simple_space(data)
        return cls(space, space.link.fit_stretch(rows.prediction, rows.y, rows.design.weights))

    def apply(self, x: np.ndarray, prediction: Prediction) -> Prediction:
        if self.keeps_mean:
            return self.space.link.stretched(prediction, self.eta)
        return self.space.link.apply(prediction, np.tile(self.eta, (len(prediction), 1)))

    def to_variables(self) -> dict[str, Any]:
        return {
            **self.space.to_variables(),
            **lines_to_variables(intercepts=self.eta, slopes=np.zeros_like(self.eta)),
            "keeps_mean": int(self.keeps_mean),
        }

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        eta, _ = lines_from_dataset(dataset)
        return cls(TermSpace.from_dataset(dataset), eta, bool(dataset["keeps_mean"]))
