"""Ensembles and posterior-predictive draws."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special, stats

from trustkit.inputs.arrays import as_floats, row_labels
from trustkit.predictions.aspects import ZERO
from trustkit.predictions.base import SideCheck, warn_if_reversed
from trustkit.predictions.link import WILDEST_SCORE, Likelihood, Link, Loss, Slopes, Weights
from trustkit.predictions.location_scale import (
    OutcomeRange,
    eta_for,
    log_stretch_of,
    stretch_of,
    truncated_moments,
    typical,
    typical_error,
)
from trustkit.predictions.members import QuantileRegression, Summary, member_levels
from trustkit.predictions.numeric import (
    Numeric,
    draw_scores,
    mean_check,
    normal_log_density,
    pinball,
)
from trustkit.predictions.quantiles import Quantiles
from trustkit.predictions.scoring import ScoringRule
from trustkit.support.checks import InputError, require_numbers
from trustkit.support.computing import stream

_ENOUGH_MEMBERS = 32  # to fit a correction by; more would only make each step slow
_ROWS_FOR_ORDER = 1000  # enough to see that members are sorted
_SORTED_BY_CHANCE = 30  # minus the log of the chance below which that is no accident
_SOUND_PVALUE = 1e-3  # of the ranks; above it an ensemble with no other fault comes back as it is
_MOST_RELIABLE = 0.99  # so that members that all agree are still lent some spread
_STRAY_FACTOR = 3  # under 1 in 100 sound ensembles then has a stray, even with heavy tails


class Ensemble(Numeric):
    """Draws of each row's outcome, noise included: shape (n, members).

    The ensemble is calibrated if the outcome could be one more member. It is judged by the
    outcome's rank, so few members are no fault.

    Parameters
    ----------
    samples : array-like of shape (n, members)
        At least two members, in no order.
    nan_policy : {"raise", "omit"}
        "omit" lets rows be missing.

    Examples
    --------
    >>> Ensemble([[1, 2, 6], [0, 1, 2]]).mean
    array([3., 1.])
    """

    scoring_rule = ScoringRule.CRPS

    def __init__(self, samples: Any, *, nan_policy: str = "raise") -> None:
        draws = as_floats(samples, "samples")
        if draws.ndim != 2 or draws.shape[1] < 2:
            raise InputError(
                f"samples must have shape (n, members), with at least 2 members, but has "
                f"{draws.shape}.",
                "For a mean and a standard deviation, use tk.Normal.",
                argument="samples",
            )
        require_numbers(draws, "samples", nan_policy)
        super().__init__({"samples": draws}, row_labels({"samples": samples}))

    @property
    def samples(self) -> np.ndarray:
        """Shape (n, members)."""
        return self._arrays["samples"]

    @property
    def mean(self) -> np.ndarray:
        return self.samples.mean(axis=1)

    @property
    def std(self) -> np.ndarray:
        return self.samples.std(axis=1, ddof=min(1, self.samples.shape[1] - 1))

    @property
    def _are_quantiles(self) -> bool:
        """Whether a repair has made the members quantiles, which are no random draws."""
        return self._settings.get("are_quantiles", False)

    def rank_edges(self) -> np.ndarray:
        if self._are_quantiles:
            return np.r_[0, member_levels(self.samples.shape[1]), 1]
        return np.linspace(0, 1, self.samples.shape[1] + 2)

    def central_level(self, wanted: float) -> float:
        return min(wanted, float(round(1 - 2 * self.rank_edges()[1], 9)))

    def normal_scores(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self._are_quantiles:  # their ties are no sample of the outcome's
            settings = {"levels": self.rank_edges()[1:-1].tolist()}
            quantiles = Quantiles._assemble({"values": np.sort(self.samples)}, None, settings)
            return quantiles.normal_scores(y, rng)
        n_below = (self.samples < y[:, None]).sum(axis=1)
        n_at_most, edges = (self.samples <= y[:, None]).sum(axis=1), self.rank_edges()
        return draw_scores(edges[n_below], edges[n_at_most + 1], rng)

    def side_checks(self, y: np.ndarray, residuals: np.ndarray) -> list[SideCheck]:
        """Rain's ranks are mostly drawn among tied zeros, so also check its amount and its chance.

        Scale and chance come from the outcome and the members alike, as any could be the outcome.
        """
        if self._are_quantiles:  # a few of them give the mean and the chance only roughly
            return super().side_checks(y, residuals)
        pool, n_members = np.column_stack([self.samples, y]), self.samples.shape[1]
        rms, share = _spread_model(self.samples)
        std = _steadied(pool.std(axis=1, ddof=1), rms or typical(abs(y - self.mean)), share)
        chance = (pool == 0).mean(axis=1)
        return [
            *super().side_checks(y, residuals),
            mean_check((y - self.mean) / (std * np.sqrt(1 + 1 / n_members))),
            SideCheck(ZERO, (y == 0) - chance, chance),
        ]

    def expected_squared_error(self) -> np.ndarray:
        """Ranks cannot show how far out an outcome is. It counts as one more member."""
        return self.std**2 * (1 + 1 / self.samples.shape[1])

    def strays(self, y: np.ndarray) -> np.ndarray:
        """Much further beyond the members than any member, in any row, is beyond the others."""
        members = np.sort(self.samples)
        low, high = members[:, 0], members[:, -1]
        usual = (high - low).mean()  # added to a row's own range, which may be zero
        if self._are_quantiles or not usual:
            return super().strays(y)
        gaps = np.diff(members)[:, [0, -1]]
        farthest = (gaps / ((high - low + usual)[:, None] - gaps)).max()
        beyond = abs(y - y.clip(low, high)) / (high - low + usual)
        return (beyond > max(_STRAY_FACTOR * farthest, 1)) | super().strays(y)

    def knots(self) -> tuple[np.ndarray, np.ndarray]:
        return np.sort(self.samples), special.ndtri(self.rank_edges()[1:-1])

    def log_density(self, y: np.ndarray) -> np.ndarray:
        """Of the normal with the members' mean and spread; NaN where the members all agree."""
        std = self.std
        return normal_log_density(y, self.mean, np.where(std > 0, std, np.nan))

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        n_members = self.samples.shape[1]
        return np.sort(self.samples)[:, np.minimum(levels * n_members, n_members - 1).astype(int)]

    def quantile_edges(self) -> np.ndarray:
        return np.linspace(0, 1, self.samples.shape[1] + 1)

    def crps(self, y: np.ndarray, *, fair: bool = False) -> np.ndarray:
        n_members = self.samples.shape[1]
        levels = np.linspace(0, 1, n_members) if fair else member_levels(n_members)
        return 2 * pinball(np.sort(self.samples), levels, y).mean(axis=1)

    def loss(self, y: np.ndarray) -> np.ndarray:
        return self.crps(y)

    def link(self, y: np.ndarray) -> Link:
        rms, share = _spread_model(self.split()[0].samples)
        unit = typical_error(self, y)
        outcome_range = list(OutcomeRange.learn(y, self.samples, self.strays(y)))
        return MemberLink(["y"], unit, rms or typical(self.std), share, outcome_range)

    def simple_link(self, y: np.ndarray) -> Link:
        return EnsembleLink(["y"], typical_error(self, y), typical(self.std))

    def warn_of_mistakes(self, y: np.ndarray) -> None:
        warn_if_reversed(self.mean, y, "samples", "Is their sign right?")

    def split(self) -> tuple[Self, Self]:
        """The two halves: a rank is uniform only among members that did not choose the row."""
        if self._are_quantiles:
            return self, self
        self._refuse_sorted_members()
        first, second = np.hsplit(self.samples, [self.samples.shape[1] // 2])
        return self.with_arrays({"samples": first}), self.with_arrays({"samples": second})

    def _refuse_sorted_members(self) -> None:
        steps = np.diff(self.samples[:_ROWS_FOR_ORDER])
        log_orders = special.gammaln(1 + (steps != 0).any(axis=1) + (steps != 0).sum(axis=1))
        if ((steps >= 0).all() or (steps <= 0).all()) and log_orders.sum() > _SORTED_BY_CHANCE:
            raise InputError(
                "samples must be in no order, but every row is sorted, so that half of the members "
                "is no fair draw.",
                "Shuffle draws with rng.permuted(samples, axis=1); for quantiles use tk.Quantiles.",
                argument="samples",
            )


def _spread_model(samples: np.ndarray) -> tuple[float, float]:
    """The rows' overall spread, and the share of its differences between rows that is real.

    The share is the reliability of Spearman and Brown, from the spreads of two halves.
    """
    if samples.shape[1] < 2:
        return 0.0, 0.0
    halves = samples[:, 0::2].std(axis=1), samples[:, 1::2].std(axis=1)
    agreement = max(np.corrcoef(*halves)[0, 1], 0) if np.ptp(halves, axis=1).all() else 0
    rms = np.sqrt(samples.var(axis=1, ddof=1).mean())
    return float(rms), float(min(2 * agreement / (1 + agreement), _MOST_RELIABLE))


def _steadied(std: np.ndarray, overall: float, share: float) -> np.ndarray:
    """The spread of a few members is noisy, and can be zero, so part of it is the overall one."""
    return share * std + (1 - share) * overall


@dataclass(frozen=True)
class EnsembleLink(Link, saved_as="Ensemble"):
    """All members move by unit η, and spread about their mean by exp(η), until ranks are uniform.

    Half of the members describe the row and the outcome is ranked among the others, since a rank
    is not uniform given the members that it was taken among.
    """

    unit: list[float]
    typical_std: float

    kind = Ensemble

    @property
    def n_outputs(self) -> int:
        return 2

    def _steady_std(self, part: Ensemble) -> np.ndarray:
        """The spread of a few members is noisy, and can be zero; two typical members steady it."""
        freedom = part.samples.shape[1] - 1
        return np.sqrt((freedom * part.std**2 + 2 * self.typical_std**2) / (freedom + 2))

    def scores(self, prediction: Ensemble) -> np.ndarray:
        seen, _ = prediction.split()
        return np.column_stack([seen.mean, np.log(self._steady_std(seen))])

    def likelihood(self, prediction: Ensemble, y: np.ndarray) -> Likelihood:
        seen, held_out = prediction.split()
        centre, std = prediction.mean, self._steady_std(seen)
        error, members = y - centre, held_out.samples - centre[:, None]
        can_spread = np.ptp(prediction.samples, axis=1) > 0
        edges = special.ndtri(held_out.rank_edges())
        first, second = truncated_moments(edges[:-1], edges[1:])
        information = np.array([first**2, (second - 1) ** 2]) @ np.diff(held_out.rank_edges())

        def slopes(eta: np.ndarray) -> Slopes:
            stretch = stretch_of(eta[:, 1])
            moved = ((error - self.unit * eta[:, 0]) / stretch)[:, None]
            below, at_most = (members < moved).sum(axis=1), (members <= moved).sum(axis=1)
            z, squared = truncated_moments(edges[below], edges[at_most + 1])
            reach = np.column_stack([self.unit / (std * stretch), can_spread])
            return Slopes(reach * np.column_stack([z, squared - 1]), reach**2 * information)

        return slopes

    def errors(self, prediction: Ensemble, eta: np.ndarray) -> np.ndarray:
        location = self.unit * eta[:, 0] / self._steady_std(prediction)
        return np.column_stack([location, np.exp(eta[:, 1])])

    def _moved(self, members: np.ndarray, centre: np.ndarray, eta: np.ndarray) -> np.ndarray:
        growth = np.expm1(log_stretch_of(eta[:, 1:]))
        return members + (self.unit * eta[:, :1] + growth * (members - centre[:, None]))

    def apply(self, prediction: Ensemble, eta: np.ndarray) -> Ensemble:
        moved = self._moved(prediction.samples, prediction.mean, eta)
        return prediction.with_arrays({"samples": moved})

    def offset(self, prediction: Ensemble, bias: np.ndarray) -> Ensemble:
        return self.apply(prediction, eta_for(bias, prediction.std / self.unit))

    def effects(self, before: Ensemble, after: Ensemble) -> np.ndarray:
        can_spread = np.ptp(before.samples, axis=1) > 0
        ratio = np.divide(after.std, before.std, out=np.ones(len(before)), where=can_spread)
        return np.column_stack([after.mean - before.mean, ratio])


@dataclass(frozen=True)
class MemberLink(EnsembleLink, saved_as="Ensemble members"):
    """As `EnsembleLink`, but within the outcomes' range, and in the end with quantiles for members.

    η is fitted to the error of the held-out members' mean and to their variance. That says more
    than a rank among a few does, and is not upset by ties.
    """

    reliability: float
    outcome_range: list[Any]
    regression: list[Any] | None = None

    @property
    def _range(self) -> OutcomeRange:
        return OutcomeRange(*self.outcome_range)

    def _steady_std(self, part: Ensemble) -> np.ndarray:
        return _steadied(part.std, self.typical_std, self.reliability)

    def likelihood(self, prediction: Ensemble, y: np.ndarray) -> Likelihood:
        seen, held_out = prediction.split()
        size, steady = held_out.samples.shape[1], self._steady_std(seen)
        error, std = y - held_out.mean, steady * np.sqrt(1 + 1 / size)
        # Cut off as the outcome's score will be, or heavy tails would pass for too much spread.
        stated = (held_out.samples - held_out.mean[:, None]) / steady[:, None]
        expected = (stated**2 * size / max(size - 1, 1)).clip(max=WILDEST_SCORE**2).mean(axis=1)
        can_learn = np.outer(self._range.contains(y), [True, size > 1])

        def slopes(eta: np.ndarray) -> Slopes:
            scale = std * stretch_of(eta[:, 1])
            z = ((error - self.unit * eta[:, 0]) / scale).clip(-WILDEST_SCORE, WILDEST_SCORE)
            reach = self.unit / scale
            gradient, weight = np.c_[z * reach, z**2 - expected], np.c_[reach**2, 0 * z + 2]
            return Slopes(gradient * can_learn, weight * can_learn)

        return slopes

    def loss(self, prediction: Ensemble, y: np.ndarray) -> Loss:
        """It changes as the fair CRPS of the held-out members does.

        They spread about the others' mean, and so stay independent draws, as that score needs.
        """
        seen, held_out = prediction.split()
        members, centre = held_out.samples[:, :_ENOUGH_MEMBERS], seen.mean
        fair = held_out is not prediction and members.shape[1] > 1

        def crps(eta: np.ndarray) -> np.ndarray:
            moved = prediction.with_arrays({"samples": self._moved(members, centre, eta)})
            return moved.crps(y, fair=fair)

        rest = prediction.crps(y) - crps(np.zeros((len(y), 2)))
        return lambda eta: crps(eta) + rest

    def _moved(self, members: np.ndarray, centre: np.ndarray, eta: np.ndarray) -> np.ndarray:
        return self._range.hold(super()._moved(members, centre, eta), self._range.ends(members))

    def errors(self, prediction: Ensemble, eta: np.ndarray) -> np.ndarray:
        return super().errors(prediction.split()[0], eta)

    def _summary(self, prediction: Ensemble, eta: np.ndarray) -> Summary:
        centres = np.column_stack([prediction.mean / self.unit, eta[:, 0]])
        stretch = stretch_of(eta[:, 1:])
        deviations = stretch * (np.sort(prediction.samples) - prediction.mean[:, None]) / self.unit
        spreads = [np.ones_like(stretch), stretch, deviations.std(axis=1, keepdims=True)]
        if self._range.low == 0:  # the more rain, the more doubt
            spreads.append(centres.sum(axis=1, keepdims=True).clip(0))
        return Summary(centres, np.hstack(spreads), deviations)

    def apply(self, prediction: Ensemble, eta: np.ndarray) -> Ensemble:
        if self.regression is None:
            return super().apply(prediction, eta)
        quantiles = QuantileRegression(*self.regression).predict(self._summary(prediction, eta))
        # Each member keeps its rank, and so its link to the same member in other rows.
        ranks = prediction.samples.argsort(kind="stable").argsort()
        members = np.take_along_axis(np.sort(quantiles * self.unit), ranks, axis=1)
        members = self._range.hold(members, self._range.ends(prediction.samples))
        return prediction.with_arrays({"samples": members}, are_quantiles=True)

    def with_shape(
        self, prediction: Any, y: np.ndarray, eta: np.ndarray, weights: Weights, any_kind: bool
    ) -> Self:
        scores = prediction.normal_scores(y, stream(0))
        if not eta.any() and stats.kstest(scores, "norm").pvalue > _SOUND_PVALUE:
            return self
        regression = QuantileRegression.fit(
            self._summary(prediction, eta),
            y / self.unit,
            tuple(end / self.unit for end in self._censoring_ends(prediction, y)),
            self._range.contains(y) * (1.0 if weights is None else weights),
        )
        return replace(self, regression=list(regression))

    def _censoring_ends(self, prediction: Ensemble, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A quantile past an end feels no pull, so only an end that outcomes reach censors it."""
        low, high = self._range.ends(prediction.samples)
        return low if (y == low[:, 0]).any() else np.full_like(low, -np.inf), high
