"""What quantile forecasts and intervals share: a few quantiles, and no shape between them."""

from abc import abstractmethod
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from trustkit.inputs.levels import is_same_level
from trustkit.predictions.quantitative import Knots, Quantitative
from trustkit.predictions.scoring import ScoringRule, pinball
from trustkit.predictions.tails import outlying_outcomes


class FewQuantiles(Quantitative):
    """Some quantiles of each row's outcome. They say nothing of the shape between or beyond."""

    @property
    @abstractmethod
    def values(self) -> np.ndarray:
        """The quantiles, shape (n, levels), in the order of `levels`."""

    @property
    @abstractmethod
    def levels(self) -> np.ndarray:
        """The levels, from the lowest up."""

    @abstractmethod
    def with_values(self, values: np.ndarray) -> Self:
        """The same kind and labels, with other quantiles."""

    @property
    def stated_levels(self) -> np.ndarray:
        return self.levels

    def row_levels(self) -> np.ndarray:
        """The level of each of `values`. Only a one-sided interval's differ from `levels`."""
        return np.broadcast_to(self.levels, (len(self), len(self.levels)))

    def finite_values(self) -> np.ndarray:
        """`values`, with a stand-in for the infinite end of a one-sided interval."""
        return self.values

    def knots(self) -> Knots:
        return Knots(self.finite_values(), special.ndtri(self.levels))

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        return self.values[:, self.columns_of(levels)]

    def columns_of(self, levels: np.ndarray) -> np.ndarray:
        """The columns of `values` at these levels, all of which it must have."""
        is_held = is_same_level(levels[:, None], self.levels).any(axis=1)
        if not is_held.all():
            raise ValueError(
                f"This prediction holds the quantiles at {self.levels.round(9).tolist()}, and says "
                f"nothing of the one at {levels[~is_held][0]:g}."
            )
        return abs(levels[:, None] - self.levels).argmin(axis=1)

    def share_below(self, y: np.ndarray) -> np.ndarray:
        """1 where the outcome is below a quantile and 0 where above, shape (row, level).

        A quantile q of counts or rain is right if P(y < q) ≤ level ≤ P(y ≤ q). So a tie counts by
        the share that brings like rows closest to the level: those with the same quantile, and
        about the same others.
        """
        values = self.values
        below = (y[:, None] < values).astype(float)
        is_tied = y[:, None] == values
        if not is_tied.any():
            return below
        levels = self.row_levels()
        band = _equal_count_bins(self.finite_values().mean(axis=1))
        for j in np.flatnonzero(is_tied.any(axis=0)):
            group = _groups_of_pairs(values[:, j], band)
            shortfall = np.bincount(group, levels[:, j] - below[:, j])
            n_ties = np.bincount(group, is_tied[:, j])
            share = (shortfall / n_ties.clip(min=1)).clip(0, 1)
            below[:, j] += is_tied[:, j] * share[group]
        return below

    def outliers(self, y: np.ndarray) -> np.ndarray:
        is_beyond = (y < self.values[:, 0]) | (y > self.values[:, -1])  # never an infinite end
        return is_beyond & outlying_outcomes(y, self.finite_values())

    @property
    def scoring_rules(self) -> tuple[ScoringRule, ...]:
        return (ScoringRule.INTERVAL_SCORE, ScoringRule.PINBALL_LOSS)

    def pinball_losses(self, y: np.ndarray) -> np.ndarray:
        """Shape (row, level). An infinite end, whose level is 0 or 1, has a loss of zero."""
        return pinball(self.finite_values(), self.row_levels(), y) * np.isfinite(self.values)

    def pinball_loss(self, y: np.ndarray, levels: np.ndarray | None = None) -> np.ndarray:
        if levels is None:
            return self.pinball_losses(y).mean(axis=1)
        return super().pinball_loss(y, levels)


def _equal_count_bins(values: np.ndarray) -> np.ndarray:
    """Each value's bin, of ∛n that hold equally many."""
    levels = np.linspace(0, 1, int(np.cbrt(len(values))) + 1)
    return np.searchsorted(np.quantile(values, levels), values)


def _groups_of_pairs(values: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """A number from 0 up for each distinct pair of a value and a bin."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    pairs = np.ravel_multi_index((codes, bins), (len(distinct), bins.max() + 1))
    groups, _ = pd.factorize(pairs)
    return groups
