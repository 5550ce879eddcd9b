"""The models' losses on the same rows, and who is shown to win on any set of them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from trustkit.auditing.boxes import after_search
from trustkit.comparing.gaps import Duel
from trustkit.comparing.losses import Losses
from trustkit.rows.checked import Rows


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
        weights = self.rows.weights_or_ones * inside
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
