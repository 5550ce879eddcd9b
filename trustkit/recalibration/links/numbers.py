"""Predictions of a number are corrected by a shift, and by a factor exp(η) on their spread."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special, stats

from trustkit.predictions import Distribution, Ensemble, Interval, Normal
from trustkit.predictions.numeric import Numeric, scores_from_tails
from trustkit.predictions.warping import warp
from trustkit.recalibration.links.base import Likelihood, Link, Slopes, rebuilt

WILDEST_SCORE = 5.0  # further out, one outlier would outvote thousands of rows


@dataclass(frozen=True)
class NormalLink(Link, kind="Normal"):
    """mean + unit η and std exp(η), for each output. Correlations stay as they are."""

    unit: list[float]

    @classmethod
    def learn(cls, prediction: Normal, y: np.ndarray) -> Self:
        return cls(prediction.outputs or ["y"], _typical_error(prediction, y))

    @property
    def n_outputs(self) -> int:
        return 2 * len(self.names)

    def check(self, prediction: Any) -> None:
        super().check(prediction)
        if (prediction.outputs or ["y"]) != self.names:
            raise ValueError(
                f"prediction must have the outputs that were fitted, {self.names}, "
                f"but has {prediction.outputs or 'a single one'}."
            )

    def scores(self, prediction: Normal) -> np.ndarray:
        return np.column_stack([prediction.mean, np.log(prediction.std)])

    def likelihood(self, prediction: Normal, y: np.ndarray) -> Likelihood:
        error = prediction.observed(y) - prediction.expected()
        stated = prediction.std.reshape(error.shape)

        def slopes(eta: np.ndarray) -> Slopes:
            shift, log_stretch = np.hsplit(eta, 2)
            std = stated * np.exp(log_stretch)
            z = ((error - self.unit * shift) / std).clip(-WILDEST_SCORE, WILDEST_SCORE)
            reach = self.unit / std
            return Slopes(np.hstack([z * reach, z**2 - 1]), np.hstack([reach**2, 0 * z + 2]))

        return slopes

    def apply(self, prediction: Normal, eta: np.ndarray) -> Normal:
        shift, log_stretch = np.hsplit(eta, 2)
        shape, stretch = prediction.mean.shape, np.exp(log_stretch)
        arrays = {
            "mean": prediction.mean + (shift * self.unit).reshape(shape),
            "std": prediction.std * stretch.reshape(shape),
        }
        if "cov" in prediction._arrays:
            arrays["cov"] = prediction.cov * stretch[:, :, None] * stretch[:, None, :]
        return rebuilt(prediction, arrays)

    def offset(self, prediction: Normal, bias: np.ndarray) -> Normal:
        return self.apply(prediction, _eta_for(bias, prediction.std / self.unit))

    def effects(self, before: Normal, after: Normal) -> np.ndarray:
        return np.column_stack([after.mean - before.mean, after.std / before.std])


@dataclass(frozen=True)
class EnsembleLink(Link, kind="Ensemble"):
    """All members move by unit η, and spread about their mean by exp(η), until ranks are uniform.

    Half of the members describe the row and the outcome is ranked among the others, since a rank
    is not uniform given the members that it was taken among.
    """

    unit: list[float]
    typical_std: float

    @classmethod
    def learn(cls, prediction: Ensemble, y: np.ndarray) -> Self:
        return cls(["y"], _typical_error(prediction, y), _typical(prediction.std))

    @property
    def n_outputs(self) -> int:
        return 2

    def _steady_std(self, guide: Ensemble) -> np.ndarray:
        """The spread of a few members is noisy, and can be zero; two typical members steady it."""
        freedom = guide.samples.shape[1] - 1
        return np.sqrt((freedom * guide.std**2 + 2 * self.typical_std**2) / (freedom + 2))

    def scores(self, prediction: Ensemble) -> np.ndarray:
        guide, _ = prediction.split()
        return np.column_stack([guide.mean, np.log(self._steady_std(guide))])

    def likelihood(self, prediction: Ensemble, y: np.ndarray) -> Likelihood:
        guide, judge = prediction.split()
        centre, std = prediction.mean, self._steady_std(guide)
        error, members = y - centre, judge.samples - centre[:, None]
        can_spread = np.ptp(prediction.samples, axis=1) > 0
        edges = special.ndtri(np.linspace(0, 1, members.shape[1] + 2))
        first, second = _truncated_moments(edges[:-1], edges[1:])
        information = np.mean(first**2), np.mean((second - 1) ** 2)

        def slopes(eta: np.ndarray) -> Slopes:
            stretch = np.exp(eta[:, 1])
            moved = ((error - self.unit * eta[:, 0]) / stretch)[:, None]
            below, at_most = (members < moved).sum(axis=1), (members <= moved).sum(axis=1)
            z, squared = _truncated_moments(edges[below], edges[at_most + 1])
            reach = np.column_stack([self.unit / (std * stretch), can_spread])
            return Slopes(reach * np.column_stack([z, squared - 1]), reach**2 * information)

        return slopes

    def apply(self, prediction: Ensemble, eta: np.ndarray) -> Ensemble:
        deviations = prediction.samples - prediction.mean[:, None]
        change = self.unit * eta[:, :1] + np.expm1(eta[:, 1:]) * deviations
        return rebuilt(prediction, {"samples": prediction.samples + change})

    def offset(self, prediction: Ensemble, bias: np.ndarray) -> Ensemble:
        return self.apply(prediction, _eta_for(bias, prediction.std / self.unit))

    def effects(self, before: Ensemble, after: Ensemble) -> np.ndarray:
        can_spread = np.ptp(before.samples, axis=1) > 0
        ratio = np.divide(after.std, before.std, out=np.ones(len(before)), where=can_spread)
        return np.column_stack([after.mean - before.mean, ratio])


@dataclass(frozen=True)
class DistributionLink(Link, kind="Distribution"):
    """The outcome's normal score gets mean η and spread exp(η); see `predictions.warping`."""

    @classmethod
    def learn(cls, prediction: Distribution, y: np.ndarray) -> Self:
        return cls(["y"])

    @property
    def n_outputs(self) -> int:
        return 2

    def scores(self, prediction: Distribution) -> np.ndarray:
        if prediction.is_discrete:
            return np.column_stack([np.arcsinh(prediction.mean), np.log(prediction.std + 1e-3)])
        low, median, high = prediction.quantiles(np.array([0.25, 0.5, 0.75])).T
        return np.column_stack([median, np.log(np.maximum(high - low, np.finfo(float).tiny))])

    def likelihood(self, prediction: Distribution, y: np.ndarray) -> Likelihood:
        frozen = prediction.frozen
        # A count says only that its score lies between two ends.
        ends = [y - 1, y] if prediction.is_discrete else [y, y]
        low, high = (scores_from_tails(frozen.cdf(end), frozen.sf(end)) for end in ends)
        can_happen = ~prediction.impossible(y)[:, None]  # no warp reaches outside the support

        def slopes(eta: np.ndarray) -> Slopes:
            stretch = np.exp(eta[:, 1])
            z, squared = _truncated_moments(*((end - eta[:, 0]) / stretch for end in (low, high)))
            information = (1 - (squared - z**2)).clip(0, 1)
            gradient = np.column_stack([z / stretch, squared - 1])
            weight = np.column_stack([information / stretch**2, 2 * information])
            return Slopes(gradient * can_happen, weight * can_happen)

        return slopes

    def apply(self, prediction: Distribution, eta: np.ndarray) -> Distribution:
        frozen = prediction.frozen
        family, arrays = warp(frozen.dist.name, frozen.kwds, eta[:, 0], np.exp(eta[:, 1]))
        return rebuilt(prediction, arrays, family=family)

    def offset(self, prediction: Distribution, bias: np.ndarray) -> Distribution:
        return self.apply(prediction, _eta_for(bias, np.ones(len(bias))))

    def effects(self, before: Distribution, after: Distribution) -> np.ndarray:
        shift = after.mean - before.mean
        if not np.isfinite(shift).all():  # tails too heavy for a mean
            shift = np.where(
                np.isfinite(shift), shift, after.frozen.median() - before.frozen.median()
            )
        old, new = (side.frozen.kwds.get("stretch", np.ones(len(side))) for side in (before, after))
        return np.column_stack([shift, new / old])


@dataclass(frozen=True)
class IntervalLink(Link, kind="Interval"):
    """The interval grows about its middle by exp(η), until it covers as often as it says.

    It promises nothing but coverage, so there is no mean to move. Its bias is in its half-width.
    """

    level: float
    typical_width: float

    bias_label: ClassVar[str] = "needed half-width − stated half-width"

    @classmethod
    def learn(cls, prediction: Interval, y: np.ndarray) -> Self:
        width = prediction.upper - prediction.lower
        if not width.any():
            raise ValueError(
                "Intervals are recalibrated by scaling their width, but all have width zero. "
                "Start from any positive width."
            )
        return cls(["half-width"], prediction.level, _typical(width))

    def check(self, prediction: Any) -> None:
        super().check(prediction)
        if prediction.level != self.level:
            raise ValueError(
                f"prediction must have the level that was fitted, {self.level}, but has "
                f"{prediction.level}. Coverage at one level says nothing about another."
            )

    def scores(self, prediction: Interval) -> np.ndarray:
        width = np.maximum(prediction.upper - prediction.lower, self.typical_width / 1000)
        return np.column_stack([np.log(width), (prediction.lower + prediction.upper) / 2])

    def likelihood(self, prediction: Interval, y: np.ndarray) -> Likelihood:
        can_grow = (prediction.upper > prediction.lower)[:, None]
        # How fast coverage grows with log width, were errors normal. It only sets the step size.
        edge = special.ndtri((1 + self.level) / 2)
        pace, variance = 2 * edge * stats.norm.pdf(edge), self.level * (1 - self.level)

        def slopes(eta: np.ndarray) -> Slopes:
            shortfall = self.level - self.apply(prediction, eta).observed(y)
            return Slopes(can_grow * shortfall * pace / variance, can_grow * pace**2 / variance)

        return slopes

    def apply(self, prediction: Interval, eta: np.ndarray) -> Interval:
        growth = np.expm1(eta[:, 0]) * (prediction.upper - prediction.lower) / 2
        return rebuilt(
            prediction, {"lower": prediction.lower - growth, "upper": prediction.upper + growth}
        )

    def offset(self, prediction: Interval, bias: np.ndarray) -> Interval:
        coverage = (self.level + bias).clip(0.01, 0.9999)
        stretch = special.erfinv(self.level) / special.erfinv(coverage)  # were errors normal
        return self.apply(prediction, np.log(stretch))

    def effects(self, before: Interval, after: Interval) -> np.ndarray:
        return (after.upper - before.upper)[:, None]


def _eta_for(bias: np.ndarray, std: np.ndarray) -> np.ndarray:
    """η from the mean residuals of location and spread; `std` is in the unit of the shift."""
    mean = bias[:, 0::2]
    variance = (1 + np.sqrt(2) * bias[:, 1::2] - mean**2).clip(0.04)
    return np.hstack([mean * std.reshape(mean.shape), np.log(variance) / 2])


def _typical(sizes: np.ndarray) -> float:
    return float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 1.0


def _typical_error(prediction: Numeric, y: np.ndarray) -> list[float]:
    errors = np.abs(prediction.observed(y) - prediction.expected())
    return [1.5 * _typical(column) for column in errors.T]  # about the std of normal errors


def _truncated_moments(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means of z and z², for a standard normal z known to lie between `low` and `high`."""
    low, high = (end.clip(-WILDEST_SCORE, WILDEST_SCORE) for end in (low, high))
    is_point = high - low < 1e-4
    mass = np.where(is_point, 1, special.ndtr(high) - special.ndtr(low)) * np.sqrt(2 * np.pi)
    at_low, at_high = (np.exp(-(end**2) / 2) / mass for end in (low, high))
    first, second = at_low - at_high, 1 + low * at_low - high * at_high
    return np.where(is_point, low, first), np.where(is_point, low**2, second)
