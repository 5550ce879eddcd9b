"""How each update's rows were predicted, before the repair learned from them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from trustkit.recalibration.learning.correction import Gain
from trustkit.recalibration.learning.learner import estimated_gain
from trustkit.recalibration.track_record import PeriodScore, track_record
from trustkit.recalibration.updating.memory import MOST_ROWS
from trustkit.rows.design import Dependence, SamplingDesign
from trustkit.rows.times import Times

MOST_PERIODS = 1000  # the latest are kept
STAGES = ["model", "global", "local"]
_N_BLOCKS = 20  # of consecutive rows, which count as independent in the bounds of a gain
_TYPICAL_ROWS = 256  # the latest, whose mean loss is the typical one
_NUMBERED = Times(np.empty(0, dtype=int), name="update")


class ScoredRows(NamedTuple):
    """Figures of the updated rows, each of shape (row,)."""

    weight: np.ndarray
    loss: np.ndarray  # the repair's
    saved: np.ndarray  # the model's loss less the repair's
    saved_globally: np.ndarray  # the same for the pool of the experts that read no feature

    def followed_by(self, new: "ScoredRows") -> "ScoredRows":
        return ScoredRows(*(np.r_[a, b][-MOST_ROWS:] for a, b in zip(self, new, strict=True)))

    @property
    def typical_loss(self) -> float:
        latest = self.loss[-_TYPICAL_ROWS:]
        finite = latest[np.isfinite(latest)]
        return float(abs(finite).mean()) if finite.any() else 1.0


_NO_ROWS = ScoredRows(*np.empty((len(ScoredRows._fields), 0)))


class Period(NamedTuple):
    score: PeriodScore
    shares: np.ndarray  # of `STAGES`, in the prediction of its rows
    is_refit: bool = False  # whether the learner ran again after it


@dataclass(frozen=True)
class History:
    """The latest periods and rows. If any update had no time, periods are numbered from 1."""

    periods: tuple[Period, ...] = ()
    rows: ScoredRows = _NO_ROWS
    times: Times = _NUMBERED  # only its name and zone matter
    is_numbered: bool = False
    n_updates: int = 0
    n_refits: int = 0
    n_samples: int = 0  # of all updates

    def with_period(self, period: Period, rows: ScoredRows, times: Times | None) -> "History":
        periods = (*self.periods, period)[-MOST_PERIODS:]
        n_updates = self.n_updates + 1
        is_numbered = self.is_numbered or times is None
        if is_numbered:
            # Once all are numbered, only the new period lacks its number.
            first = len(periods) - 1 if self.is_numbered else 0
            numbers = range(n_updates - len(periods) + first + 1, n_updates + 1)
            periods = (*periods[:first], *map(_numbered, periods[first:], numbers))
        return History(
            periods,
            self.rows.followed_by(rows),
            _NUMBERED if is_numbered or times is None else times[[0]],
            is_numbered,
            n_updates,
            self.n_refits + period.is_refit,
            self.n_samples + period.score.n_samples,
        )

    @property
    def gain(self) -> Gain:
        return estimated_gain(self.rows.saved, in_blocks(self.rows.weight))

    @property
    def global_gain(self) -> Gain:
        return estimated_gain(self.rows.saved_globally, in_blocks(self.rows.weight))

    def table(self) -> xr.Dataset:
        """The track record, with the stages' shares and the refits."""
        scores, shares, is_refit = zip(*self.periods, strict=True)
        return track_record(scores, self.times).assign(
            period_share=xr.DataArray(np.array(shares), {"stage": STAGES}, ("period", "stage")),
            period_is_refit=("period", np.array(is_refit)),
        )

    def to_dataset(self) -> xr.Dataset:
        counts = {name: int(getattr(self, name)) for name in _COUNTS}
        rows = {f"row_{name}": ("row", values) for name, values in self.rows._asdict().items()}
        return self.table().assign(counts | rows)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> "History":
        starts = Times.from_dataset(dataset, "period")
        ends = Times.from_dataset(dataset, "period_end")
        figures = [dataset[f"period_{name}"].values for name in PeriodScore._fields[2:]]
        scores = map(PeriodScore, starts.values, ends.values, *figures)
        is_refit = dataset["period_is_refit"].values.astype(bool).tolist()
        counts: dict[str, Any] = {name: int(dataset[name]) for name in _COUNTS}
        return cls(
            tuple(map(Period, scores, dataset["period_share"].values, is_refit)),
            ScoredRows(*(dataset[f"row_{name}"].values for name in ScoredRows._fields)),
            starts[[0]],
            **counts,
        )


_COUNTS = ("is_numbered", "n_updates", "n_refits", "n_samples")


def in_blocks(weights: np.ndarray) -> SamplingDesign:
    """The design of consecutive rows, which may err alike."""
    n_rows = len(weights)
    blocks = np.arange(n_rows) * min(_N_BLOCKS, n_rows) // n_rows
    return SamplingDesign(n_rows, weights / weights.mean(), blocks, Dependence.ORDER)


def _numbered(period: Period, number: int) -> Period:
    return period._replace(score=period.score._replace(start=number, end=number))
