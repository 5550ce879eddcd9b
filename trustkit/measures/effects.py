"""For each group and check: how wrong the prediction is, within what bounds, and a p-value.

The formulas are those for independent rows of equal weight. Weights and clusters enter as the
number of such rows that a group is worth (Korn and Graubard, "Analysis of Health Surveys").
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from trustkit.measures.evidence import Totals, score_columns
from trustkit.measures.inference import Estimate, clopper_pearson, mean_chances, two_sided_pvalue
from trustkit.predictions import Aspect

# Clusters get two tests. The one that assumes the worst may add this share to the false alarms.
_WORST_CASE_SHARE = 0.05
_UNSEEN_VARIANCE = 3  # the rule of three: so many surprises may hide behind none observed


class Effects(NamedTuple):
    """Arrays of shape (group, check). The p-values are two-sided and not yet adjusted."""

    effect: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    pvalue: np.ndarray
    chance: np.ndarray  # the mean predicted probability, for events
    effective_size: np.ndarray  # in independent rows of equal weight


def estimate_effects(totals: Totals, checks: tuple[Aspect, ...], alpha: float) -> Effects:
    """Each bound is one-sided and fails with probability `alpha`. An empty group gets NaN."""
    has_rows = totals["count"] > 0
    if not has_rows.all():
        totals = {name: values[has_rows] for name, values in totals.items()}
    effects = Effects(*np.full((len(Effects._fields), len(has_rows), len(checks)), np.nan))
    effects.pvalue[:] = 1
    families = {"location": _Location, "spread": _Spread, "event": _Event, "coverage": _Event}
    scores = score_columns(checks)
    for j, check in enumerate(checks):
        mean = (_Score if j in scores else families[check.family])(totals, j)
        size = mean.size / mean.design_effect
        columns = *mean.effect_and_bounds(alpha), mean.pvalue(), mean.chance, size
        for table, column in zip(effects, columns, strict=True):
            table[has_rows, j] = column
    return effects


@dataclass
class _MeanResidual:
    """The mean of residual `j` in each group. Each family adds its own test and bounds."""

    totals: Totals
    j: int

    def __post_init__(self) -> None:
        totals, j = self.totals, self.j
        self.weight = totals["count"]
        self.mean = totals["residual"][:, j] / self.weight
        self.chance = totals["chance"][:, j] / self.weight
        self.is_weighted = "weight_powers" in totals
        powers = totals["weight_powers"].T if self.is_weighted else [self.weight] * 3
        self.size = self.weight**2 / powers[0]  # Kish's
        # In its long tail a sum is ruled by its heaviest rows, which makes it this much lumpier.
        self.lumpiness = np.sqrt(powers[2] / powers[0]) * self.weight / powers[0]
        linear = totals.get("reweighted_residual", totals["residual"])[:, j]
        scatter = totals["squared_residual"][:, j] - self.mean * (
            2 * linear - self.mean * powers[0]
        )
        self.variance = scatter.clip(min=0) / self.weight**2  # of the mean, were rows independent
        self.n_clusters = None  # effective
        if "cluster_variance" in totals:
            self.n_clusters = 1 / totals["cluster_concentration"][:, 0]

    def effect_and_bounds(self, alpha: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        raise NotImplementedError

    def pvalue_at(self, size: np.ndarray) -> np.ndarray:
        """The p-value, if each group is worth `size` independent rows."""
        raise NotImplementedError

    def least_variance(self) -> np.ndarray | float:
        return 0.0

    def cluster_variance(self) -> np.ndarray:
        return self.totals["cluster_variance"][:, self.j]

    @cached_property
    def design_effect(self) -> np.ndarray:
        """How many times the clusters raise the variance of the mean."""
        if self.n_clusters is None:
            return np.ones(len(self.size))
        independent = self.variance * self.size / np.maximum(self.size - 1, 1e-12)
        independent = np.maximum(independent, self.least_variance()) + 1e-300
        return (self.cluster_variance() / independent).clip(1, self.size / self.n_clusters)

    def pvalue(self) -> np.ndarray:
        pvalue = self.pvalue_at(self.size / self.design_effect)
        if self.n_clusters is None:
            return pvalue
        score = special.ndtri(pvalue.clip(min=1e-300) / 2)
        students = Estimate(score, np.ones(len(score)), self.n_clusters - 1).pvalue
        # At worst a cluster is one row, copied. That needs no estimate, so it serves few clusters.
        return np.minimum(students, self.pvalue_at(self.n_clusters) / _WORST_CASE_SHARE)

    def size_for_bounds(self, alpha: float) -> np.ndarray:
        """Fewer rows still, as Student's bounds are wider than normal ones."""
        if self.n_clusters is None:
            return self.size
        alpha = min(alpha, 0.4)  # both margins vanish at one half
        students = Estimate(self.mean, np.ones(len(self.mean)), self.n_clusters - 1).margin(alpha)
        return (self.size / self.design_effect * (special.ndtri(alpha) / students) ** 2).clip(1e-6)


class _Location(_MeanResidual):
    """A mean error in predicted standard deviations, of any shape, with Student's bounds."""

    def effect_and_bounds(self, alpha: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        freedom = (self.size if self.n_clusters is None else self.n_clusters) - 1
        variance = self.design_effect * self.variance * self.size / np.maximum(self.size - 1, 1e-12)
        margin = Estimate(self.mean, np.sqrt(variance), freedom).margin(alpha)
        return self.mean, self.mean - margin, self.mean + margin

    def pvalue_at(self, size: np.ndarray) -> np.ndarray:
        """A sample of skewed errors that misses the long tail looks steadier than was predicted."""
        variance = np.maximum(self.variance * self.size, 1) / size
        return Estimate(self.mean, np.sqrt(variance), self.size - 1).pvalue


class _Score(_Location):
    """The mean normal score, which has an exact z test."""

    def pvalue_at(self, size: np.ndarray) -> np.ndarray:
        return 2 * special.ndtr(-abs(self.mean) * np.sqrt(size))


class _Spread(_MeanResidual):
    """The root of ANEES, against chi-squared with fewer degrees of freedom for heavy tails."""

    def effect_and_bounds(self, alpha: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        anees = (1 + np.sqrt(2) * self.mean).clip(min=0)
        # Heavy tails make the squares vary more. For normal scores this is 1 ± √(6 / n).
        inflation = self.size * self.variance / np.maximum(anees, 1e-100) ** 2
        inflation[~(inflation > 1 + 2 * np.sqrt(6 / self.size))] = 1
        halves, place = np.unique(self.size_for_bounds(alpha) / inflation / 2, return_inverse=True)
        most, least = (
            (quantile(halves, alpha) / halves).clip(min=1e-200)[place]
            for quantile in (special.gammainccinv, special.gammaincinv)
        )
        return np.sqrt(anees), np.sqrt(anees / np.maximum(most, 1)), np.sqrt(anees / least)

    def pvalue_at(self, size: np.ndarray) -> np.ndarray:
        lumpiness = np.where(self.mean > 0, self.lumpiness, 1)
        freedom = size / lumpiness**2
        squares = (freedom + np.sqrt(2) * self.mean * size / lumpiness).clip(min=0)
        return 2 * np.minimum(special.chdtr(freedom, squares), special.chdtrc(freedom, squares))


class _Event(_MeanResidual):
    """Frequency minus probability, with Clopper and Pearson's bounds."""

    @cached_property
    def bins(self) -> tuple[np.ndarray, np.ndarray]:
        """For bins of like probability: their share of the trials, and of the expected events."""
        trials, expected = self.totals[f"trials {self.j}"], self.totals[f"chance {self.j}"]
        total = trials.sum(axis=1, keepdims=True)
        return trials / total, expected / total

    def least_variance(self) -> np.ndarray:
        """As predicted: rare events that happen not to occur leave almost no scatter."""
        trials, expected = self.bins
        return (expected * (1 - mean_chances(trials, expected))).sum(axis=1) / self.size

    def cluster_variance(self) -> np.ndarray:
        """Where events are too few, allow for a cluster full of them, the less the more we see."""
        frequency = self.chance + self.mean
        n_seen = np.minimum(frequency, 1 - frequency).clip(min=0) * self.size
        unseen = self.totals["cluster_concentration"][:, 0] / (1 + n_seen)
        return super().cluster_variance() + np.where(self.is_in_long_tail, 0, unseen**2)

    @property
    def is_in_long_tail(self) -> np.ndarray:
        return self.mean * (0.5 - self.chance) > 0

    def effect_and_bounds(self, alpha: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        frequency = (self.chance + self.mean).round(12).clip(0, 1)
        # Rows near 0 and 1 vary less than coins at their mean do, so each counts for more.
        observed = self.totals["squared_residual"][:, self.j] / self.weight**2
        variance = np.maximum(self.least_variance(), observed) + _UNSEEN_VARIANCE / self.size**2
        is_mixed = (self.bins[0] > 0).sum(axis=1) > 1
        worth = np.maximum(is_mixed * self.chance * (1 - self.chance) / self.size / variance, 1)
        if self.is_weighted:  # the events may fall on the heavy rows
            coins = frequency * (1 - frequency) / self.size
            worth = np.where(self.variance > coins, coins / (self.variance + 1e-300), worth)
            worth[coins == 0] = 1
        size = worth * self.size_for_bounds(alpha)
        lower, upper = clopper_pearson(size * frequency, size * (1 - frequency), alpha)
        return frequency - self.chance, lower - self.chance, upper - self.chance

    def pvalue_at(self, size: np.ndarray) -> np.ndarray:
        lumpiness = np.where(self.is_in_long_tail, self.lumpiness, 1)
        trials, expected = (each * (size / lumpiness**2)[:, None] for each in self.bins)
        count = (expected.sum(axis=1) + self.mean * size / lumpiness).round(6)
        return two_sided_pvalue(count, trials, expected)
