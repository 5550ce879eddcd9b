"""The statistics of an ensemble's members: ranks, halves, losses and coverage."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

from trustkit.predictions.aspects import ZERO, SideCheck
from trustkit.predictions.distributional import COVERAGE_LEVEL, Distributional, mean_check
from trustkit.predictions.gaussian import draw_scores, normal_log_density
from trustkit.predictions.location_scale import typical
from trustkit.predictions.mistakes import warn_if_reversed
from trustkit.predictions.quantiles import Quantiles
from trustkit.predictions.quantitative import Knots
from trustkit.predictions.scoring import ScoringRule, member_levels, pinball
from trustkit.support.checks import InputError, Mistake, warn

_ROWS_FOR_ORDER = 1000  # enough to see that members are sorted
_SORTED_BY_CHANCE = 30  # minus the log of the chance below which that is no accident
_MOST_RELIABLE = 0.99  # so that members that all agree are still lent some spread
_OUTLIER_FACTOR = 3  # under 1 in 100 calibrated ensembles then has one, even with heavy tails


class SpreadShrinkage(NamedTuple):
    """The spread of a few members is noisy, and can be zero, so it is shrunk to the overall one."""

    overall_std: float
    reliability: float  # the share of the differences between rows' spreads that is real

    @classmethod
    def of(cls, samples: np.ndarray) -> Self:
        """The reliability is Spearman and Brown's 2 r / (1 + r).

        r is the correlation, over the rows, between the spreads of the odd and the even members.
        """
        if samples.shape[1] < 2:
            return cls(0.0, 0.0)
        even = samples[:, 0::2].std(axis=1)
        odd = samples[:, 1::2].std(axis=1)
        r = max(np.corrcoef(even, odd)[0, 1], 0) if np.ptp(even) and np.ptp(odd) else 0
        overall_std = np.sqrt(samples.var(axis=1, ddof=1).mean())
        return cls(float(overall_std), float(min(2 * r / (1 + r), _MOST_RELIABLE)))

    def shrink(self, std: np.ndarray) -> np.ndarray:
        return self.reliability * std + (1 - self.reliability) * self.overall_std


class Members(Distributional):
    """All that an `Ensemble` knows, except how it is read in and how it is repaired.

    Members are random draws, unless a repair has made them quantiles at the `member_levels`.
    """

    scoring_rule = ScoringRule.CRPS

    @property
    def samples(self) -> np.ndarray:
        """Shape (n, members)."""
        return self._arrays["samples"]

    @property
    def n_members(self) -> int:
        return self.samples.shape[1]

    @property
    def _are_quantiles(self) -> bool:
        return self._settings.get("are_quantiles", False)

    @property
    def mean(self) -> np.ndarray:
        return self.samples.mean(axis=1)

    @property
    def std(self) -> np.ndarray:
        """With Bessel's correction. Half of a two-member ensemble has a spread of 0."""
        return self.samples.std(axis=1, ddof=min(1, self.n_members - 1))

    def log_density(self, y: np.ndarray) -> np.ndarray:
        """Of the normal with the members' mean and spread; NaN where the members all agree."""
        std = self.std
        return normal_log_density(y, self.mean, np.where(std > 0, std, np.nan))

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        ranks = np.minimum(levels * self.n_members, self.n_members - 1).astype(int)
        return np.sort(self.samples)[:, ranks]

    def quantile_edges(self) -> np.ndarray:
        return np.linspace(0, 1, self.n_members + 1)

    def knots(self) -> Knots:
        return Knots(np.sort(self.samples), special.ndtri(self.rank_edges()[1:-1]))

    # Ranks and checks.

    def rank_edges(self) -> np.ndarray:
        if self._are_quantiles:
            return np.r_[0, member_levels(self.n_members), 1]
        return np.linspace(0, 1, self.n_members + 2)

    def normal_scores(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Drawn from the bin of the outcome's rank, or from those of all ranks that it ties."""
        if self._are_quantiles:  # their ties are no sample of the outcome's
            settings = {"levels": member_levels(self.n_members).tolist()}
            quantiles = Quantiles._assemble({"values": np.sort(self.samples)}, None, settings)
            return quantiles.normal_scores(y, rng)
        n_below = (self.samples < y[:, None]).sum(axis=1)
        n_at_most = (self.samples <= y[:, None]).sum(axis=1)
        edges = self.rank_edges()
        return draw_scores(edges[n_below], edges[n_at_most + 1], rng)

    def side_checks(self, y: np.ndarray, residuals: np.ndarray) -> list[SideCheck]:
        """Rain's ranks are mostly drawn among tied zeros, so also check its amount and its chance.

        Scale and chance come from the outcome and the members alike, as any could be the outcome.
        """
        checks = super().side_checks(y, residuals)
        if self._are_quantiles:  # a few of them give the mean and the chance only roughly
            return checks
        pool = np.column_stack([self.samples, y])
        error = y - self.mean
        shrinkage = SpreadShrinkage.of(self.samples)
        if not shrinkage.overall_std:
            shrinkage = shrinkage._replace(overall_std=typical(abs(error)))
        error_std = shrinkage.shrink(pool.std(axis=1, ddof=1)) * np.sqrt(1 + 1 / self.n_members)
        chance_of_zero = (pool == 0).mean(axis=1)
        zero_check = SideCheck(ZERO, (y == 0) - chance_of_zero, chance_of_zero)
        return [*checks, mean_check(error / error_std), zero_check]

    def expected_squared_error(self) -> np.ndarray:
        """Ranks cannot show how far out an outcome is. It counts as one more member."""
        return self.std**2 * (1 + 1 / self.n_members)

    def outliers(self, y: np.ndarray) -> np.ndarray:
        """Also those much further beyond the members than any member is beyond the others.

        Distances are in units of the row's range plus the mean range, as its own may be zero.
        """
        members = np.sort(self.samples)
        lowest = members[:, 0]
        highest = members[:, -1]
        mean_range = (highest - lowest).mean()
        if self._are_quantiles or not mean_range:
            return super().outliers(y)
        unit = highest - lowest + mean_range
        outer_gaps = np.diff(members)[:, [0, -1]]
        farthest_member = (outer_gaps / (unit[:, None] - outer_gaps)).max()
        beyond = abs(y - y.clip(lowest, highest)) / unit
        return (beyond > max(_OUTLIER_FACTOR * farthest_member, 1)) | super().outliers(y)

    def warn_of_mistakes(self, y: np.ndarray) -> None:
        warn_if_reversed(self.mean, y, "samples", "Is their sign right?")

    def split(self) -> tuple[Self, Self]:
        """The two halves of the members. Quantiles are not random, and stay whole."""
        if self._are_quantiles:
            return self, self
        _refuse_sorted(self.samples[:_ROWS_FOR_ORDER])
        first, second = np.hsplit(self.samples, [self.n_members // 2])
        return self.with_arrays({"samples": first}), self.with_arrays({"samples": second})

    # Losses and coverage.

    @property
    def scoring_rules(self) -> tuple[ScoringRule, ...]:
        """Not the log loss, since members have no likelihood."""
        return (ScoringRule.CRPS, ScoringRule.INTERVAL_SCORE, ScoringRule.PINBALL_LOSS)

    def loss(self, y: np.ndarray) -> np.ndarray:
        return self.crps(y)

    def crps(self, y: np.ndarray) -> np.ndarray:
        """E|X - y| - E|X - X'| / 2 over the members, written as a pinball loss of sorted ones."""
        return 2 * pinball(np.sort(self.samples), member_levels(self.n_members), y).mean(axis=1)

    def fair_crps(self, y: np.ndarray) -> np.ndarray:
        """As `crps`, but X and X' are never the same member."""
        return 2 * pinball(np.sort(self.samples), np.linspace(0, 1, self.n_members), y).mean(axis=1)

    def central_level(self, wanted: float) -> float:
        """At most the probability of the members' whole range."""
        chance_below_all = self.rank_edges()[1]
        return min(wanted, float(round(1 - 2 * chance_below_all, 9)))

    def warn_if_unresolved(self, level: float, consequence: str) -> None:
        widest = self.central_level(level)
        if widest < level:
            rounded_down = np.floor(widest * 1000) / 1000
            warn(
                f"{self.n_members} members are too few for level {level:g}: their whole "
                f"range holds the outcome with probability {widest:.3g}. {consequence}",
                f"Ask for a level of at most {rounded_down:g}, or draw more members.",
            )

    def is_covered(
        self, y: np.ndarray, level: float | None, rng: np.random.Generator
    ) -> np.ndarray:
        """By rank; or for a level beyond the members' range, by Student's prediction interval."""
        level = level or COVERAGE_LEVEL
        if self.central_level(level) == level:
            return super().is_covered(y, level, rng)
        self.warn_if_unresolved(level, "Beyond them, normal tails are assumed.")
        t = special.stdtrit(self.n_members - 1, (1 + level) / 2)
        half_width = t * np.sqrt(1 + 1 / self.n_members) * self.std
        is_among_members = (self.samples.min(axis=1) <= y) & (y <= self.samples.max(axis=1))
        return is_among_members | (abs(y - self.mean) <= half_width)

    def interval_between(self, ends: np.ndarray) -> np.ndarray:
        """Interpolated between members, by the ranks that an outcome can take."""
        return self.outcomes_at(special.ndtri(ends))


def _refuse_sorted(samples: np.ndarray) -> None:
    """Refuse members that are in order in every row, unless that could well be chance."""
    steps = np.diff(samples)
    if not ((steps >= 0).all() or (steps <= 0).all()):
        return
    n_distinct = 1 + np.count_nonzero(steps, axis=1)
    log_n_orders = special.gammaln(n_distinct + 1).sum()  # k distinct values have k! orders
    if log_n_orders > _SORTED_BY_CHANCE:
        raise InputError(
            "samples must be in no order, but every row is sorted, so that half of the members "
            "is no fair draw.",
            "Shuffle draws with rng.permuted(samples, axis=1); for quantiles use tk.Quantiles.",
            mistake=Mistake.SORTED_MEMBERS,
            argument="samples",
        )
