"""How much of a learned correction to apply to rows that may be unlike the fitted ones.

A correction that is wrong does most of its harm through a narrowed spread. So it is never just
scaled down: it is pooled with a safer prediction, and their disagreement widens the result.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from trustkit.predictions import Prediction
from trustkit.predictions.link import Link
from trustkit.recalibration.blocks import Block, TermSpace
from trustkit.rows.design import Dependence, SamplingDesign
from trustkit.rows.familiarity.novelty import Familiarity
from trustkit.support.computing import spread_rows

# Clusters that were found hold only part of what rows share. With this share, the 90% intervals
# for other storms cover 86% after a fit to shuffled ones, and not 81%.
FOUND_HEDGE = 0.1
_USUAL_WIDENING = 1.1  # of the typical spread, by which a 90% interval comes to cover 93%
_FEW_UNITS = 20  # too few to cut a 90% interval; with fewer, a hedge may widen ever more
_N_HALVINGS = 12  # of the range in which the hedge is sought
_WIDENING_ROWS = 500  # enough for a median


@dataclass(frozen=True)
class Caution:
    """Which rows a correction knows, and the share `hedge` that the original keeps in all rows."""

    familiarity: Familiarity
    hedge: float

    def applied(
        self, block: Block, eta: np.ndarray, fallback: np.ndarray, novelty: np.ndarray
    ) -> np.ndarray:
        """`eta` pooled with `fallback` by each row's `novelty`, and then with the original.

        The fallback narrows no spread: its negative log spreads count as 0.
        """
        link = block.space.link
        fallback = fallback.copy()
        fallback[:, link.stretch_outputs] = fallback[:, link.stretch_outputs].clip(0)
        pooled = link.pooled(block.prediction, eta, fallback, novelty)
        return hedged(link, block.prediction, pooled, self.hedge)

    def to_variables(self) -> dict[str, Any]:
        return self.familiarity.to_variables() | {"hedge": self.hedge}

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, space: TermSpace) -> "Caution":
        return cls(Familiarity.from_dataset(dataset, space), float(dataset["hedge"]))


def hedged(link: Link, prediction: Prediction, eta: np.ndarray, hedge: float) -> np.ndarray:
    """`eta` pooled with the original prediction, which gets the share `hedge`."""
    return link.pooled(prediction, eta, np.zeros_like(eta), np.full(len(eta), hedge))


def choose_hedge(
    link: Link, prediction: Prediction, eta: np.ndarray, design: SamplingDesign
) -> float:
    """The share that the original keeps, in case new rows differ in a way that no column shows.

    Of G + 1 exchangeable clusters, the new one is the most unusual with probability 1 / (G + 1).
    That is the share. For clusters of n rows that the user did not give, it is at least
    `FOUND_HEDGE` times 1 - G / n, the share of rows that repeat a cluster. It is then lowered until
    it widens the typical spread by at most 1.1 + (20 / G)². Independent rows get 0.
    """
    if not design.is_clustered or not eta.any():
        return 0.0
    hedge = 1 / (design.n_units + 1)
    if design.dependence != Dependence.GIVEN:
        hedge = max(hedge, FOUND_HEDGE * (1 - design.n_units / len(design)))
    if not link.stretch_outputs:
        return hedge

    rows = spread_rows(len(eta), _WIDENING_ROWS)
    most_widening = _USUAL_WIDENING + (_FEW_UNITS / design.n_units) ** 2

    def is_allowed(share: float) -> bool:
        change = hedged(link, prediction[rows], eta[rows], share) - eta[rows]
        return bool(np.median(change[:, link.stretch_outputs]) <= np.log(most_widening))

    if is_allowed(hedge):
        return hedge
    low, high = 0.0, hedge
    for _ in range(_N_HALVINGS):
        middle = (low + high) / 2
        if is_allowed(middle):
            low = middle
        else:
            high = middle
    return low
