"""Whole distributions over numbers. All are judged on one scale: the outcome's normal score."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from scipy import special

from trustkit.predictions.aspects import COVERAGE, MEAN, Aspect, SideCheck, score_columns
from trustkit.predictions.base import Metric
from trustkit.predictions.location_scale import robust_std
from trustkit.predictions.quadrature import level_quadrature
from trustkit.predictions.quantitative import Knots, Quantitative
from trustkit.predictions.scoring import ScoringRule, pinball
from trustkit.predictions.tails import outlying_outcomes
from trustkit.support.computing import progress, stream

COVERAGE_LEVEL = 0.95  # the interval that people quote
_OUTER_LEVELS = np.array([0.025, 0.5, 0.975])  # that interval, and its middle
_DISTANCE_SCORES = np.linspace(-5, 5, 199)  # the grid of the integral that gives a distance
_QUANTILES_AT_ONCE = 2**20  # 8 MB
_KNOT_SCORES = np.linspace(-4, 4, 17)  # quantiles are about linear between these normal scores
_LEAST_TAIL = 1e-15  # the quantiles at 0 and 1 may be infinite


class Distributional(Quantitative):
    """A distribution over numbers, with a mean, a spread and quantiles.

    Each output has two residuals. With z its normal score, they are z and (z² - 1) / √2, which
    under calibration have mean 0 and variance 1.
    """

    metrics: ClassVar[dict[str, Metric]] = {
        "squared_wasserstein": lambda a, b: _quantile_gap(a, b, power=2),
        "wasserstein_2": lambda a, b: np.sqrt(_quantile_gap(a, b, power=2)),
        "wasserstein_1": lambda a, b: _quantile_gap(a, b, power=1),
    }
    scoring_rule = ScoringRule.LOG_LOSS
    has_normal_scores = True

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

    # Residuals.

    @property
    def aspects(self) -> tuple[Aspect, ...]:
        aspects: list[Aspect] = []
        for output, name in enumerate(self.outputs or [""]):
            aspects += [Aspect.location(output, name), Aspect.spread(output, name)]
        return tuple(aspects)

    def residuals(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        z = self.normal_scores(y, rng).reshape(len(y), -1)
        by_output = np.stack([z, (z**2 - 1) / np.sqrt(2)], axis=2)
        return by_output.reshape(len(y), -1)

    def simulate_residuals(self, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
        n_outputs = len(self.outputs) or 1
        by_output = np.empty((len(self), n_outputs, 2, n_resamples), dtype=np.float32)
        # Filled in place, since this is the largest array of a test.
        z, spread = np.unstack(by_output, axis=2)
        z[:] = rng.standard_normal(z.shape, dtype=np.float32)
        np.square(z, out=spread)
        spread -= 1
        spread *= np.float32(np.sqrt(0.5))
        return by_output.reshape(len(self), 2 * n_outputs, n_resamples)

    def chances(self) -> np.ndarray:
        return np.zeros((len(self), len(self.aspects)))

    def expected(self) -> np.ndarray:
        return self.mean.reshape(len(self), -1)

    def residual_unit(self) -> np.ndarray:
        return self.std.reshape(len(self), -1)

    def side_checks(self, y: np.ndarray, residuals: np.ndarray) -> list[SideCheck]:
        """Coverage, which heavy tails can make wrong while the mean and the spread are right."""
        level = self.central_level(COVERAGE_LEVEL)
        is_covered = _is_central(residuals[:, score_columns(self.aspects)], level)
        return [SideCheck(COVERAGE, is_covered - level, np.full(len(y), level))]

    def terms(self, y: np.ndarray, residuals: np.ndarray) -> dict[str, np.ndarray]:
        terms = {
            "squared_error": ((self.observed(y) - self.expected()) ** 2).sum(axis=1),
            "surprise": -self.log_density(y),
            "nees": (residuals[:, score_columns(self.aspects)] ** 2).mean(axis=1),
        }
        std = self.std
        if self.outputs:
            geometric_mean = np.exp(np.log(std).mean(axis=1))
            return terms | {"spread": geometric_mean}
        return terms | {"spread": std, "variance": std**2}

    def coordinates(self) -> dict[str, np.ndarray]:
        if self.outputs:
            return {f"predicted {name}": self.mean[:, j] for j, name in enumerate(self.outputs)}
        return {"predicted mean": self.mean, "predicted std": self.std}

    def outliers(self, y: np.ndarray) -> np.ndarray:
        if self.outputs:
            return super().outliers(y)
        return outlying_outcomes(y, self.quantiles(_OUTER_LEVELS))

    def typical_errors(self, y: np.ndarray) -> list[float]:
        """A robust standard deviation of each output's errors: the unit of a link's shift."""
        errors = self.observed(y) - self.expected()
        return [robust_std(column) for column in errors.T]

    # Losses and coverage.

    @property
    def scoring_rules(self) -> tuple[ScoringRule, ...]:
        if self.outputs:
            return (ScoringRule.LOG_LOSS,)
        return (
            ScoringRule.LOG_LOSS,
            ScoringRule.CRPS,
            ScoringRule.INTERVAL_SCORE,
            ScoringRule.PINBALL_LOSS,
        )

    def loss(self, y: np.ndarray) -> np.ndarray:
        return self.log_loss(y)

    def log_loss(self, y: np.ndarray) -> np.ndarray:
        return -self.log_density(y)

    def crps(self, y: np.ndarray) -> np.ndarray:
        """Twice the integral of the pinball loss over all levels.

        That loss has a corner at the outcome's PIT, so each side is integrated by itself.
        """
        self._require_one_output("crps")
        pit = special.ndtr(self.standardize(y, stream(0)))
        below = self._pinball_integral(y, np.zeros(len(y)), pit)
        above = self._pinball_integral(y, pit, 1 - pit)
        return 2 * (below + above)

    def _pinball_integral(self, y: np.ndarray, start: np.ndarray, length: np.ndarray) -> np.ndarray:
        """Over each row's levels from `start` to `start + length`."""
        total = np.zeros(len(y))
        for node, weight in zip(*level_quadrature(), strict=True):
            levels = (start + node * length).clip(_LEAST_TAIL, 1 - _LEAST_TAIL)[:, None]
            total += weight * length * pinball(self.quantiles(levels), levels, y)[:, 0]
        return total

    def is_covered(
        self, y: np.ndarray, level: float | None, rng: np.random.Generator
    ) -> np.ndarray:
        z = self.normal_scores(y, rng).reshape(len(y), -1)
        return _is_central(z, level or COVERAGE_LEVEL)

    def knots(self) -> Knots:
        return Knots(self.quantiles(special.ndtr(_KNOT_SCORES)), _KNOT_SCORES)

    def quantile_edges(self) -> np.ndarray:
        """Levels from 0 to 1, between which the quantile function changes little."""
        return np.r_[0, special.ndtr(_DISTANCE_SCORES), 1]


def mean_check(error: np.ndarray) -> SideCheck:
    """The error of the mean, in standard deviations. Random ranks among ties would dilute it."""
    return SideCheck(MEAN, error, np.zeros(len(error)))


def _is_central(z: np.ndarray, level: float) -> np.ndarray:
    """Whether the squared scores, (row, output), sum to at most chi-squared's `level` quantile."""
    return (z**2).sum(axis=1) <= special.chdtri(z.shape[1], 1 - level)


def _quantile_gap(a: Distributional, b: Distributional, power: int) -> np.ndarray:
    """∫ |a's quantile - b's quantile| ** power over all levels, by the midpoint rule.

    This is the Wasserstein distance of that order, raised to that power. It is exact for ensembles.
    """
    edges = np.union1d(a.quantile_edges(), b.quantile_edges())
    midpoints = (edges[:-1] + edges[1:]) / 2
    step = max(1, _QUANTILES_AT_ONCE // len(midpoints))
    blocks = [slice(start, start + step) for start in range(0, len(a), step)]
    integrals = []
    for rows in progress(blocks, "Comparing"):
        gaps = abs(a[rows].quantiles(midpoints) - b[rows].quantiles(midpoints))
        integrals.append(gaps**power @ np.diff(edges))
    return np.concatenate(integrals)
