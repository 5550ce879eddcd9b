"""The columns that a correction may depend on: those of x, then the prediction's own scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import logit

from trustkit.predictions.base import Prediction
from trustkit.predictions.link import Link
from trustkit.rows.checked import Rows
from trustkit.rows.coding import Coding


@dataclass(frozen=True)
class TermSpace(Coding):
    link: Link
    has_temperature: bool
    """Whether a last column holds the logit of the confidence among several classes."""

    @classmethod
    def of(cls, rows: Rows, link: Link, has_temperature: bool = False) -> "TermSpace":
        table = np.hstack([rows.x.values, _scores(link, rows.prediction, has_temperature)])
        coding = Coding.learn(rows.x.columns, table)
        return cls(**vars(coding), link=link, has_temperature=has_temperature)

    def scores(self, prediction: Prediction) -> np.ndarray:
        return _scores(self.link, prediction, self.has_temperature)

    def fade(self, table: np.ndarray) -> np.ndarray:
        """1 within the range of the fitted x, and exp(-d² / 2) at d standard deviations beyond."""
        numeric = np.flatnonzero(~self.columns.is_category)
        inside = table[:, numeric].clip(self.quantiles[numeric, 0], self.quantiles[numeric, -1])
        beyond = ((table[:, numeric] - inside) / self.scale[numeric]).clip(-20, 20)
        return np.exp(-0.5 * np.nansum(beyond**2, axis=1))

    def to_variables(self) -> dict[str, Any]:
        own = {"link": ((), self.link.to_json()), "has_temperature": int(self.has_temperature)}
        return super().to_variables() | own

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "TermSpace":
        return cls(
            **vars(Coding.from_dataset(dataset)),
            link=Link.from_json(dataset["link"].item()),
            has_temperature=bool(dataset.get("has_temperature", False)),
        )


def _scores(link: Link, prediction: Prediction, with_confidence: bool) -> np.ndarray:
    scores = link.scores(prediction)
    if not with_confidence:
        return scores
    confidence = np.exp(scores.max(axis=1)).clip(None, 1 - 1e-9)
    return np.column_stack([scores, logit(confidence)])
