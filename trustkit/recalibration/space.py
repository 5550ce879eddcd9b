"""The columns that a correction may depend on: those of x, then the prediction's own scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import logit

from trustkit.predictions.base import Prediction
from trustkit.predictions.link import Link, typical
from trustkit.predictions.probabilities import ClassLink
from trustkit.rows.checked import Rows
from trustkit.rows.features import Columns
from trustkit.support.scales import column_scales

N_BINS = 32
MISSING_CODE = -2
LEAST_STRETCH = 1e-3


@dataclass(frozen=True)
class TermSpace:
    columns: Columns
    link: Link
    centre: np.ndarray
    scale: np.ndarray
    quantiles: np.ndarray
    """(column, N_BINS + 1), from the smallest value seen to the largest."""
    floor: np.ndarray
    """The least η of each output, so that a constant outcome cannot shrink a spread to nothing."""
    has_temperature: bool = False
    """Whether the last column is the logit of the confidence among several classes."""

    @classmethod
    def learn(cls, rows: Rows, link: Link | None = None) -> "TermSpace":
        """Without a `link` it is the space of the methods that came before the learner."""
        has_temperature = isinstance(link, ClassLink) and link.n_outputs > 1
        link = link or rows.prediction.simple_link(rows.y)
        table = np.hstack([rows.x.values, _scores(link, rows.prediction, has_temperature)])
        centre, scale, quantiles = map(np.array, zip(*map(_summary, table.T), strict=True))
        floor = _floor(link, rows)
        return cls(rows.x.columns, link, centre, scale, quantiles, floor, has_temperature)

    def scores(self, prediction: Prediction) -> np.ndarray:
        return _scores(self.link, prediction, self.has_temperature)

    def bounded(self, eta: np.ndarray) -> np.ndarray:
        return np.maximum(eta, self.floor)

    def filled(self, table: np.ndarray) -> np.ndarray:
        """Missing values as a category of their own, or as a number below all others."""
        gaps, below = np.isnan(table), (self.quantiles[:, 0] - self.scale)[: table.shape[1]]
        stand_ins = np.where(self.is_category[: table.shape[1]], MISSING_CODE, below)
        return np.where(gaps, stand_ins, table) if gaps.any() else table

    @property
    def n_features(self) -> int:
        return len(self.columns.names)

    @property
    def n_columns(self) -> int:
        return len(self.quantiles)

    @cached_property
    def is_category(self) -> np.ndarray:
        return np.pad(self.columns.is_category, (0, self.n_columns - self.n_features))

    def n_coded(self, columns: Sequence[int]) -> int:
        return int(self.is_category[list(columns)].sum())

    def points(self, table: np.ndarray, columns: Sequence[int]) -> np.ndarray:
        """Some columns as a kernel takes them: standardised numbers, then category codes."""
        numeric = [column for column in columns if not self.is_category[column]]
        coded = [column for column in columns if self.is_category[column]]
        standardised = (table[:, numeric] - self.centre[numeric]) / self.scale[numeric]
        return np.hstack([standardised.clip(-1e6, 1e6), table[:, coded]])

    def fade(self, values: np.ndarray) -> np.ndarray:
        """1 within the range of the fitted x, and exp(-d² / 2) at d standard deviations beyond."""
        numeric = np.flatnonzero(~self.columns.is_category)
        inside = values[:, numeric].clip(self.quantiles[numeric, 0], self.quantiles[numeric, -1])
        beyond = ((values[:, numeric] - inside) / self.scale[numeric]).clip(-20, 20)
        return np.exp(-0.5 * np.nansum(beyond**2, axis=1))

    def to_variables(self) -> dict[str, Any]:
        return {
            **(self.columns.to_variables() if self.n_features else {}),
            "link": ((), self.link.to_json()),
            "column_centre": ("column", self.centre),
            "column_scale": ("column", self.scale),
            "column_quantiles": (("column", "bin_edge"), self.quantiles),
            "link_floor": ("floored_output", self.floor),
            "has_temperature": ((), int(self.has_temperature)),
        }

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "TermSpace":
        link = Link.from_json(dataset["link"].item())
        return cls(
            Columns.from_dataset(dataset) if "feature" in dataset else Columns((), (), ()),
            link,
            dataset["column_centre"].values,
            dataset["column_scale"].values,
            dataset["column_quantiles"].values,
            np.asarray(dataset.get("link_floor", np.full(link.n_outputs, -np.inf))),
            bool(dataset.get("has_temperature", False)),
        )


def _scores(link: Link, prediction: Prediction, with_confidence: bool) -> np.ndarray:
    scores = link.scores(prediction)
    if not with_confidence:
        return scores
    confidence = np.exp(scores.max(axis=1)).clip(None, 1 - 1e-9)
    return np.column_stack([scores, logit(confidence)])


def _summary(column: np.ndarray) -> tuple[float, float, np.ndarray]:
    """A column's centre, scale and quantiles. A stray 999 must not set the scale of the rest."""
    values = np.sort(column[~np.isnan(column)])
    values = values if len(values) else np.zeros(1)
    n_strays = min(1 + len(values) // 50, (len(values) - 1) // 4)
    low, high = values[[n_strays, -1 - n_strays]]
    usual = values.clip(2 * low - high, 2 * high - low) if low < high else values
    places = np.linspace(0, len(values) - 1, N_BINS + 1)
    quantiles = np.interp(places, np.arange(len(values)), values)
    return usual.mean(), float(column_scales(usual)), quantiles


def _floor(link: Link, rows: Rows) -> np.ndarray:
    """A thousandth of the stated spread, or of the typical error if that is smaller."""
    floor, spreads = np.full(link.n_outputs, -np.inf), slice(len(link.names), 2 * len(link.names))
    if link.n_outputs > len(link.names):
        slopes = link.likelihood(rows.prediction, rows.y)(np.zeros((len(rows), link.n_outputs)))
        squares = [min(typical(1 + gradient), 1) for gradient in slopes.gradient[:, spreads].T]
        floor[spreads] = np.log(LEAST_STRETCH * np.sqrt(squares))
    return floor
