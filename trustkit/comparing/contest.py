"""Who is shown to win on a set of rows: the mean difference in loss, and how sure it is.

Differences are often skewed: a model wins a little on most rows, and loses much on a few. A set
that happens to lack those few fools Student's test, and a search finds just such sets. So the
variance grows with the size of the claim, as in Bernstein's inequality; see docs/comparing.md.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import numpy as np

from trustkit.auditing.boxes import after_search
from trustkit.comparing.losses import Losses
from trustkit.measures.inference import Estimate, mean_in_sets
from trustkit.rows.checked import Rows

_NORMAL_SURPRISE = np.sqrt(8 / np.pi)  # E|z|³ / Ez², for which Student's test allows already
_ROUNDING = 1e-9  # of the losses; a smaller difference is none


class Gap(NamedTuple):
    """A mean. Were the truth m lower, or m higher, its variance would be greater by m · `skew`."""

    value: float
    standard_error: float
    freedom: float
    skew: np.ndarray

    @property
    def pvalue(self) -> float:
        """Two-sided, against no difference."""
        variance = self.standard_error**2 + self.skew[int(self.value < 0)] * abs(self.value)
        return float(Estimate(*np.array([self.value, np.sqrt(variance), self.freedom])).pvalue)

    def bounds(self, alpha: float) -> tuple[float, float]:
        """The means that the test would not reject at `alpha`."""
        quantile = Estimate(*np.array([[0], [1], [self.freedom]])).margin(alpha / 2).item()
        if np.isinf(quantile):
            return -np.inf, np.inf
        half = quantile**2 * self.skew / 2
        below, above = half + np.hypot(half, quantile * self.standard_error)
        return self.value - below, self.value + above


@dataclass(frozen=True)
class Duel:
    """A model against a rival. Differences are the rival's loss less the model's."""

    rows: Rows
    losses: Losses
    model: int
    rival: int

    @cached_property
    def differences(self) -> np.ndarray:
        own, other = self.losses.values[:, [self.model, self.rival]].T
        return np.where(np.isclose(own, other, rtol=_ROUNDING, atol=0), 0, other - own)

    def gap(self, inside: np.ndarray, values: np.ndarray | None = None) -> Gap:
        """The mean of the differences, or of what is left of them, in some rows."""
        return self._estimate(inside, values, self._skew(inside), against_rest=False)

    def contrast(self, inside: np.ndarray, values: np.ndarray | None = None) -> Gap:
        """The same, less their mean in the other rows."""
        skew = self._skew(inside) + self._skew(~inside)[::-1]
        return self._estimate(inside, values, skew, against_rest=True)

    def _estimate(
        self, inside: np.ndarray, values: np.ndarray | None, skew: np.ndarray, *, against_rest: bool
    ) -> Gap:
        values, rows = self.differences if values is None else values, self.rows
        mean = mean_in_sets(values, inside[:, None], rows.design, against_rest=against_rest)
        return Gap(mean.value.item(), mean.standard_error.item(), mean.freedom.item(), skew)

    def _skew(self, inside: np.ndarray) -> np.ndarray:
        return 2 / 3 * self._row_surprise / (self.rows.design.weights @ inside)

    @cached_property
    def _deviations(self) -> np.ndarray:
        mean = self.rows.design.mean(self.differences)
        return self.rows.design.weights * (self.differences - mean)

    @cached_property
    def _row_surprise(self) -> np.ndarray:
        """Of classes, also what the models expect: a rare one may not have come at all."""
        seen, table = _surprise(self._deviations), self.losses.of_classes
        if table is None:
            return seen
        possible = table[:, :, self.rival] - table[:, :, self.model]
        weighted = self.rows.design.weights[:, None] * possible
        return np.maximum(seen, _surprise(weighted, self.losses.chances))


def _surprise(deviations: np.ndarray, chances: np.ndarray | None = None) -> np.ndarray:
    """How much larger than a normal's the large deviations are: downwards, and upwards.

    It is at least the skewness, which alone would miss two places that are skewed opposite ways.
    """
    squares = deviations**2 * (1 if chances is None else chances)
    spread = np.sqrt(squares.sum() / len(deviations))
    sides = (np.maximum(-deviations, 0), np.maximum(deviations, 0))
    sizes = [(side * squares).sum() / (((side > 0) * squares).sum() or 1) for side in sides]
    skew = (deviations * squares).sum() / (squares.sum() or 1) * np.array([-1, 1])
    return np.maximum(np.array(sizes) - _NORMAL_SURPRISE * spread, skew).clip(0)


@dataclass(frozen=True)
class Contest:
    rows: Rows
    names: list[str]
    losses: Losses
    alpha: float

    @property
    def part_alpha(self) -> float:
        """One half is for all rows together, and one for the places."""
        return self.alpha / 2

    @cached_property
    def everyone(self) -> np.ndarray:
        return np.ones(len(self.rows), dtype=bool)

    @cached_property
    def pairs(self) -> dict[tuple[int, ...], Duel]:
        ordered = permutations(range(len(self.names)), 2)
        return {pair: Duel(self.rows, self.losses, *pair) for pair in ordered}

    @property
    def n_pairs(self) -> int:
        """The outcomes choose the leader, so a claim about it pays for every pair."""
        return len(self.pairs) // 2

    @property
    def duels(self) -> list[Duel]:
        """The leader against each rival, the closest first."""
        leader, *rivals = self.ranking()
        return [self.pairs[leader, rival] for rival in rivals]

    def mean_losses(self, inside: np.ndarray) -> np.ndarray:
        weights = self.rows.design.weights * inside
        return weights @ self.losses.values / weights.sum()

    def ranking(self, inside: np.ndarray | None = None) -> list[int]:
        losses = self.mean_losses(self.everyone if inside is None else inside)
        return np.argsort(losses, kind="stable").tolist()

    def winner(self, inside: np.ndarray, cost: float = 0) -> tuple[str, float]:
        """The model that is shown to beat every other, or "", and the p-value of that claim."""
        first, *others = self.ranking(inside)
        pvalue = max(self.pairs[first, other].gap(inside).pvalue for other in others)
        # Any of the models might have come first; a two-sided p-value allows for two.
        pvalue = after_search(pvalue, cost + np.log(len(self.names) / 2))
        return self.names[first] if pvalue <= self.part_alpha else "", min(2 * pvalue, 1)
