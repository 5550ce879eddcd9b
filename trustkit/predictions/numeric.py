"""Predictions of a number. They are all judged on one scale: the outcome's normal score."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from scipy import special

from trustkit.predictions.aspects import COVERAGE, MEAN
from trustkit.predictions.base import Aspect, Metric, Prediction, SideCheck
from trustkit.predictions.link import Link
from trustkit.predictions.scoring import ScoringRule
from trustkit.predictions.tails import stray_outcomes
from trustkit.support.computing import progress, stream

COVERAGE_LEVEL = 0.95  # the interval that people quote
_DISTANCE_SCORES = np.linspace(-5, 5, 199)  # the grid of the integral that gives a distance
_OUTER_LEVELS = np.array([0.025, 0.5, 0.975])  # the interval that people quote, and its middle
_QUADRATURE_STEPS = np.linspace(-3, 3, 31)  # they reach levels within 1e-13 of 0 and 1
_QUANTILES_AT_ONCE = 2**20  # 8 MB
_KNOT_SCORES = np.linspace(-4, 4, 17)  # quantiles are about linear between these normal scores


class Quantitative(Prediction):
    """A prediction of a number, by a whole distribution or by a few of its quantiles."""

    @abstractmethod
    def knots(self) -> tuple[np.ndarray, np.ndarray]:
        """Quantiles, (row, knot), and their normal scores: the scale of conformal intervals."""

    def central_level(self, wanted: float) -> float:
        """The level of the central interval to speak of: `wanted`, if the prediction has one."""
        return wanted

    def standardize(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A score that grows with the outcome, and is about standard normal if all is well."""
        values, scores = self.knots()
        gaps, above = np.diff(values), y[:, None] - values[:, :-1]
        passed = np.divide(above, gaps, out=1.0 * (above > 0), where=gaps > 0).clip(0, 1)
        beyond = y - y.clip(values[:, 0], values[:, -1])
        return scores[0] + passed @ np.diff(scores) + beyond / _tail_scale(values, scores)

    def outcomes_at(self, scores: np.ndarray) -> np.ndarray:
        """The inverse of `standardize`, shape (row, score)."""
        values, knots = self.knots()
        place = np.interp(scores, knots, np.arange(len(knots)))
        low, high = values[:, np.floor(place).astype(int)], values[:, np.ceil(place).astype(int)]
        beyond = scores - scores.clip(knots[0], knots[-1])
        return low + (high - low) * (place % 1) + np.outer(_tail_scale(values, knots), beyond)


class Numeric(Quantitative):
    """A distribution over numbers, with a mean, a spread and quantiles."""

    metrics: ClassVar[dict[str, Metric]] = {
        "squared_wasserstein": lambda a, b: _quantile_gap(a, b, power=2),
        "wasserstein_2": lambda a, b: np.sqrt(_quantile_gap(a, b, power=2)),
        "wasserstein_1": lambda a, b: _quantile_gap(a, b, power=1),
    }
    scoring_rule = ScoringRule.LOG_LOSS

    @property
    @abstractmethod
    def mean(self) -> np.ndarray:
        """Each row's predicted mean."""

    @property
    @abstractmethod
    def std(self) -> np.ndarray:
        """Each row's predicted standard deviation."""

    @abstractmethod
    def normal_scores(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Φ⁻¹ of the outcome's PIT: standard normal if the prediction is calibrated."""

    @abstractmethod
    def log_density(self, y: np.ndarray) -> np.ndarray:
        """The log-likelihood of each outcome."""

    @abstractmethod
    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Shape (row, level), for `levels` of shape (level,), or (row, 1) for each its own."""

    def loss(self, y: np.ndarray) -> np.ndarray:
        return -self.log_density(y)

    def link(self, y: np.ndarray) -> Link:
        from trustkit.predictions.own_kinds import RescaledLink  # which builds on this module

        return RescaledLink(["y"]) if RescaledLink.serves(self) else super().link(y)

    def knots(self) -> tuple[np.ndarray, np.ndarray]:
        return self.quantiles(special.ndtr(_KNOT_SCORES)), _KNOT_SCORES

    def crps(self, y: np.ndarray) -> np.ndarray:
        """Twice the pinball loss, integrated over the levels on each side of the outcome's PIT."""
        shares, widths = level_quadrature()
        pit, total = special.ndtr(self.standardize(y, stream(0))), 0 * y
        for start, length in ((0 * pit, pit), (pit, 1 - pit)):
            for share, width in zip(shares, widths, strict=True):
                levels = (start + share * length).clip(1e-15, 1 - 1e-15)[:, None]
                total += 2 * width * length * pinball(self.quantiles(levels), levels, y)[:, 0]
        return total

    def side_checks(self, y: np.ndarray, residuals: np.ndarray) -> list[SideCheck]:
        """Heavy tails can leave the mean and the spread right, and coverage wrong."""
        level, z = self.central_level(COVERAGE_LEVEL), residuals[:, 0::2]
        is_covered = (z**2).sum(axis=1) <= special.chdtri(z.shape[1], 1 - level)
        return [SideCheck(COVERAGE, is_covered - level, np.full(len(y), level))]

    def strays(self, y: np.ndarray) -> np.ndarray:
        if self.outputs:
            return super().strays(y)
        return stray_outcomes(y, self.quantiles(_OUTER_LEVELS))

    def quantile_edges(self) -> np.ndarray:
        """Levels from 0 to 1, between which the quantile function changes little."""
        return np.r_[0, special.ndtr(_DISTANCE_SCORES), 1]

    @property
    def outputs(self) -> list[str]:
        """The names of the outputs, if there are several."""
        return self._settings.get("outputs", [])

    @property
    def aspects(self) -> tuple[Aspect, ...]:
        aspects: list[Aspect] = []
        for output, name in enumerate(self.outputs or [""]):
            aspects += [Aspect.location(output, name), Aspect.spread(output, name)]
        return tuple(aspects)

    def residuals(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        z = self.normal_scores(y, rng).reshape(len(y), -1)
        return np.stack([z, (z**2 - 1) / np.sqrt(2)], axis=2).reshape(len(y), -1)

    def simulate_residuals(self, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
        residuals = np.empty((len(self), len(self.aspects), n_resamples), dtype=np.float32)
        z, spread = residuals[:, 0::2], residuals[:, 1::2]
        z[:] = rng.standard_normal(z.shape, dtype=np.float32)
        np.square(z, out=spread)
        spread -= 1
        spread *= np.float32(np.sqrt(0.5))
        return residuals

    def chances(self) -> np.ndarray:
        return np.zeros((len(self), len(self.aspects)))

    def expected(self) -> np.ndarray:
        return self.mean.reshape(len(self), -1)

    def coordinates(self) -> dict[str, np.ndarray]:
        if self.outputs:
            return {f"predicted {name}": self.mean[:, j] for j, name in enumerate(self.outputs)}
        return {"predicted mean": self.mean, "predicted std": self.std}

    def terms(self, y: np.ndarray, residuals: np.ndarray) -> dict[str, np.ndarray]:
        std = self.std
        terms = {
            "squared_error": ((self.observed(y) - self.expected()) ** 2).sum(axis=1),
            "surprise": -self.log_density(y),
            "nees": (residuals[:, 0::2] ** 2).mean(axis=1),
        }
        if self.outputs:
            return {**terms, "spread": np.exp(np.log(std).mean(axis=1))}
        return {**terms, "spread": std, "variance": std**2}


def _quantile_gap(a: Numeric, b: Numeric, power: int) -> np.ndarray:
    """The integral of |quantile of a - quantile of b| ** power; exact between samples."""
    edges = np.union1d(a.quantile_edges(), b.quantile_edges())
    levels, widths = (edges[:-1] + edges[1:]) / 2, np.diff(edges)
    step = max(1, _QUANTILES_AT_ONCE // len(levels))
    blocks = progress([slice(at, at + step) for at in range(0, len(a), step)], "Comparing")
    gaps = (abs(a[rows].quantiles(levels) - b[rows].quantiles(levels)) for rows in blocks)
    return np.concatenate([gap**power @ widths for gap in gaps])


def normal_scale(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each row's standard deviation, were its outermost quantiles those of a normal."""
    return (values[:, -1] - values[:, 0]) / (np.ptp(scores) or 1)


def _tail_scale(values: np.ndarray, scores: np.ndarray) -> np.ndarray:
    scale = normal_scale(values, scores)
    return np.where(scale > 0, scale, 1)


def level_quadrature() -> tuple[np.ndarray, np.ndarray]:
    """Levels and weights for integrals over (0, 1): tanh-sinh copes with unbounded quantiles."""
    steps = _QUADRATURE_STEPS
    levels = special.expit(np.pi * np.sinh(steps))
    return levels, (steps[1] - steps[0]) * np.pi * np.cosh(steps) * levels * (1 - levels)


def moments(values: np.ndarray, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and variance of values along the last axis, whose `masses` sum to 1."""
    mean = np.vecdot(values, masses)
    return mean, np.vecdot((values - mean[..., None]) ** 2, masses)


def draw_scores(low: np.ndarray, high: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Normal scores of a PIT that is drawn evenly from `low` to `high`."""
    return special.ndtri((low + rng.random(len(low)) * (high - low)).clip(1e-16, 1 - 1e-16))


def pinball(quantiles: np.ndarray, levels: np.ndarray, y: np.ndarray) -> np.ndarray:
    errors = quantiles - y[:, None]
    return errors * ((errors > 0) - levels)


def mean_check(error: np.ndarray) -> SideCheck:
    """The error of the mean, in standard deviations. Random ranks among ties would dilute it."""
    return SideCheck(MEAN, error, np.zeros(len(error)))


def normal_log_density(y: np.ndarray, mean: np.ndarray, std: np.ndarray) -> np.ndarray:
    return -0.5 * ((y - mean) / std) ** 2 - np.log(std) - 0.5 * np.log(2 * np.pi)


def log_normal_mass(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """log(Φ(high) - Φ(low)), subtracted in the tail, where digits are kept."""
    inner = special.log_ndtr(np.minimum(high, -low))
    with np.errstate(divide="ignore", invalid="ignore"):
        rest = np.log(-np.expm1(special.log_ndtr(np.minimum(low, -high)) - inner))
    return np.where(low < high, inner + rest, -np.inf)


def central_levels(level: float) -> np.ndarray:
    """The levels of the two quantiles that bound the central interval."""
    return np.array([1 - level, 1 + level]) / 2
