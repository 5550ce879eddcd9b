"""From sums to effects: how wrong the prediction is in each group, within what bounds.

Each effect is a mean residual, and its formulas are those for independent rows of equal weight.
Weights and clusters enter as the number of such rows that a group is worth (Korn and Graubard,
"Analysis of Health Surveys").
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from trustkit.measures.binomial import clopper_pearson, count_pvalue
from trustkit.measures.evidence import TIE_ENDS, Totals, nearest_zero, score_columns, totals_at
from trustkit.measures.inference import Estimate
from trustkit.predictions.base import Aspect, Family

# Clusters get two tests. The one that assumes the worst may add this share to the false alarms.
_WORST_CASE_SHARE = 0.05
_UNSEEN_SURPRISES = 3  # the rule of three: so many may hide behind none observed
_TINY = 1e-300  # keeps a division by zero finite


class Effects(NamedTuple):
    """Arrays of shape (group, check). The p-values are two-sided and not yet adjusted."""

    effect: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    pvalue: np.ndarray
    chance: np.ndarray  # the mean predicted probability, for events
    effective_size: np.ndarray  # in independent rows of equal weight


def estimate_effects(totals: Totals, checks: tuple[Aspect, ...], alpha: float) -> Effects:
    """Each bound is one-sided and fails with probability `alpha`. An empty group gets NaN.

    With ties, a quantile q is right if P(y < q) <= level <= P(y <= q). The effect is then the
    distance to that range. It grows with both ends, so their bounds give its bounds.
    """
    lowest, highest = (totals_at(totals, end) for end in TIE_ENDS)
    low = _plain_effects(lowest, checks, alpha)
    if np.array_equal(lowest["residual"], highest["residual"]):
        return low
    high = _plain_effects(highest, checks, alpha)
    return Effects(
        effect=nearest_zero(low.effect, high.effect),
        lower=nearest_zero(low.lower, high.lower),
        upper=nearest_zero(low.upper, high.upper),
        pvalue=np.select([low.effect > 0, high.effect < 0], [low.pvalue, high.pvalue], 1.0),
        chance=low.chance,
        effective_size=np.minimum(low.effective_size, high.effective_size),
    )


def _plain_effects(totals: Totals, checks: tuple[Aspect, ...], alpha: float) -> Effects:
    has_rows = totals["count"] > 0
    if not has_rows.all():
        totals = {name: values[has_rows] for name, values in totals.items()}
    effects = Effects(*np.full((len(Effects._fields), len(has_rows), len(checks)), np.nan))
    effects.pvalue[:] = 1
    scores = score_columns(checks)
    for j, check in enumerate(checks):
        mean = (_Score if j in scores else _FAMILIES[check.family])(totals, j)
        columns = *mean.effect_and_bounds(alpha), mean.pvalue(), mean.chance, mean.effective_size
        for table, column in zip(effects, columns, strict=True):
            table[has_rows, j] = column
    return effects


class _MeanResidual(ABC):
    """The mean of residual `j` in each group, and how many independent rows it is worth."""

    def __init__(self, totals: Totals, j: int) -> None:
        self.totals, self.j, self.weight = totals, j, totals["count"]
        self.mean = totals["residual"][:, j] / self.weight
        self.chance = totals["chance"][:, j] / self.weight
        self.size = self.weight**2 / totals.get("squared_weight", self.weight)  # Kish's
        self.n_clusters = totals.get("effective_clusters")

    @abstractmethod
    def effect_and_bounds(self, alpha: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """On the scale of the tolerance."""

    @abstractmethod
    def pvalue_at(self, size: np.ndarray) -> np.ndarray:
        """The p-value, if each group is worth `size` independent rows."""

    @cached_property
    def variance(self) -> np.ndarray:
        """Of the mean, were the rows independent: Σ w² (e - mean)² / (Σ w)², multiplied out."""
        squares = self.totals["squared_residual"][:, self.j]
        linear = self.totals.get("reweighted_residual", self.totals["residual"])[:, self.j]
        scatter = (squares - 2 * self.mean * linear) / self.weight**2 + self.mean**2 / self.size
        return scatter.clip(min=0)

    @property
    def unbiased_variance(self) -> np.ndarray:
        return self.variance * self.size / np.maximum(self.size - 1, 1e-12)

    @property
    def lumpiness(self) -> np.ndarray:
        """In its long tail a sum is ruled by its heaviest rows, and is this much more skewed."""
        squares = self.totals.get("squared_weight", self.weight)
        fourths = self.totals.get("fourth_weight", self.weight)
        return np.sqrt(fourths / squares) * self.weight / squares

    def cluster_variance(self) -> np.ndarray:
        return self.totals["cluster_variance"][:, self.j]

    @cached_property
    def effective_size(self) -> np.ndarray:
        """Kish's size over the design effect, by which the clusters raise the variance."""
        if self.n_clusters is None:
            return self.size
        design_effect = self.cluster_variance() / (self.unbiased_variance + _TINY)
        return self.size / design_effect.clip(1, self.size / self.n_clusters)

    def pvalue(self) -> np.ndarray:
        pvalue = self.pvalue_at(self.effective_size)
        if self.n_clusters is None:
            return pvalue
        # The design effect is an estimate, which Student's t pays for.
        score = special.ndtri(pvalue.clip(min=_TINY) / 2)
        students = Estimate(score, 1, self.n_clusters - 1).pvalue
        # At worst a cluster is one row, copied. That needs no estimate, so it serves few clusters.
        return np.minimum(students, self.pvalue_at(self.n_clusters) / _WORST_CASE_SHARE)

    def size_for_bounds(self, alpha: float) -> np.ndarray:
        """With clusters, fewer rows still, as Student's bounds are wider than normal ones."""
        if self.n_clusters is None:
            return self.size
        alpha = min(alpha, 0.4)  # both margins vanish at one half
        widening = Estimate(0, 1, self.n_clusters - 1).margin(alpha) / special.ndtri(alpha)
        return (self.effective_size / widening**2).clip(min=1e-6)


class _Location(_MeanResidual):
    """A mean error in predicted standard deviations, of any shape, with Student's bounds."""

    def effect_and_bounds(self, alpha: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        freedom = (self.size if self.n_clusters is None else self.n_clusters) - 1
        error = np.sqrt(self.unbiased_variance * self.size / self.effective_size)
        margin = Estimate(self.mean, error, freedom).margin(alpha)
        return self.mean, self.mean - margin, self.mean + margin

    def row_variance(self) -> np.ndarray:
        """At least as predicted: skewed errors look steady while their long tail is missed."""
        return np.maximum(self.variance * self.size, 1)

    def pvalue_at(self, size: np.ndarray) -> np.ndarray:
        return Estimate(self.mean, np.sqrt(self.row_variance() / size), self.size - 1).pvalue


class _Score(_Location):
    """The mean normal score, which has an exact z test."""

    def pvalue_at(self, size: np.ndarray) -> np.ndarray:
        return 2 * special.ndtr(-abs(self.mean) * np.sqrt(size))


class _Spread(_MeanResidual):
    """The root of ANEES, the mean squared normal score, against chi-squared."""

    @property
    def anees(self) -> np.ndarray:
        return (1 + np.sqrt(2) * self.mean).clip(min=0)

    def tail_inflation(self) -> np.ndarray:
        """How much more heavy tails make the squares vary. Normal scores give 1 ± √(6 / n)."""
        inflation = self.size * self.variance / np.maximum(self.anees**2, 1e-200)
        return np.where(inflation > 1 + 2 * np.sqrt(6 / self.size), inflation, 1)

    def effect_and_bounds(self, alpha: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        freedom = self.size_for_bounds(alpha) / self.tail_inflation()
        shape, place = np.unique(freedom / 2, return_inverse=True)  # quantiles are slow
        most = (special.gammainccinv(shape, alpha) / shape).clip(min=1)[place]
        least = (special.gammaincinv(shape, alpha) / shape).clip(min=1e-200)[place]
        return np.sqrt(self.anees), np.sqrt(self.anees / most), np.sqrt(self.anees / least)

    def pvalue_at(self, size: np.ndarray) -> np.ndarray:
        lumpiness = np.where(self.mean > 0, self.lumpiness, 1)
        freedom = size / lumpiness**2
        squares = (freedom + np.sqrt(2) * self.mean * size / lumpiness).clip(min=0)
        return 2 * np.minimum(special.chdtr(freedom, squares), special.chdtrc(freedom, squares))


class _Event(_MeanResidual):
    """Frequency minus probability, with Clopper and Pearson's bounds."""

    def __init__(self, totals: Totals, j: int) -> None:
        super().__init__(totals, j)
        self.frequency = (self.chance + self.mean).round(12).clip(0, 1)
        # For bins of like probability: their share of the rows, and their mean probability.
        trials = totals[f"trials {j}"]
        self.bin_shares = trials / trials.sum(axis=1, keepdims=True)
        self.bin_chances = (totals[f"chance {j}"] / np.where(trials > 0, trials, 1)).clip(0, 1)

    def cluster_variance(self) -> np.ndarray:
        """Rare events may fill a cluster that we happened to miss: the fewer seen, the likelier."""
        n_seen = np.minimum(self.frequency, 1 - self.frequency) * self.size
        return super().cluster_variance() + self.totals["effective_clusters"] ** -2 / (1 + n_seen)

    def worth_in_coins(self) -> np.ndarray:
        """Rows near 0 and 1 vary less than coins at their mean do, so each counts for more."""
        predicted = (self.bin_shares * self.bin_chances * (1 - self.bin_chances)).sum(axis=1)
        observed = self.totals["squared_residual"][:, self.j] / self.weight**2 * self.size
        variance = np.maximum(predicted, observed) + _UNSEEN_SURPRISES / self.size
        return np.maximum(self.chance * (1 - self.chance) / variance, 1)

    def worth_if_weighted(self, worth: np.ndarray) -> np.ndarray:
        """The events may fall on the heavy rows, and then vary more than coins do."""
        coins = self.frequency * (1 - self.frequency) / self.size
        worth = np.where(self.variance > coins, coins / (self.variance + _TINY), worth)
        return np.where(coins > 0, worth, 1)

    def effect_and_bounds(self, alpha: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        worth = self.worth_in_coins()
        if "squared_weight" in self.totals:
            worth = self.worth_if_weighted(worth)
        size = worth * self.size_for_bounds(alpha)
        lower, upper = clopper_pearson(size * self.frequency, size * (1 - self.frequency), alpha)
        return self.frequency - self.chance, lower - self.chance, upper - self.chance

    def pvalue_at(self, size: np.ndarray) -> np.ndarray:
        is_in_long_tail = self.mean * (0.5 - self.chance) > 0
        lumpiness = np.where(is_in_long_tail, self.lumpiness, 1)
        trials = self.bin_shares * (size / lumpiness**2)[:, None]
        count = (trials * self.bin_chances).sum(axis=1) + self.mean * size / lumpiness
        return count_pvalue(count.round(6), trials, self.bin_chances)


_FAMILIES: dict[Family, type[_MeanResidual]] = {
    "location": _Location,
    "spread": _Spread,
    "event": _Event,
    "coverage": _Event,
}
