"""Scoring all fixed candidates at once, on the outcomes and on simulated ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np

from trustkit.auditing.binned_sums import adder_for
from trustkit.auditing.candidates import View
from trustkit.auditing.strength import COUNT, MIN_ROWS, TOTAL, VARIANCE, strength
from trustkit.predictions import Aspect
from trustkit.regions.rules import Rule
from trustkit.support.progress import progress

Simulator = Callable[[slice, slice], np.ndarray]  # rows, resamples -> (row, aspect, resample)
_CACHED_VALUES = 2**19
_MOST_SUMS = 2**24
_N_SIGNS, _FEWEST_CLUSTERS = 200, 8


@dataclass(frozen=True)
class Seed:
    """A view's best candidate. Its score is its strength less its cost."""

    rule: Rule
    aspect: int
    sign: int
    score: float


class Scanner:
    """The views' candidates, laid out so that one pass over the rows sums them all."""

    def __init__(
        self,
        views: list[View],
        n_rows: int,
        aspects: tuple[Aspect, ...],
    ) -> None:
        self._views, self._aspects = views, aspects
        self._inflations: list[np.ndarray] = []  # for clustered rows: (aspect, candidate)
        self._min_rows = min(MIN_ROWS, n_rows)
        binnings = {id(binning): binning for view in views for binning in view.binnings}
        self._cells = np.array([np.zeros(n_rows, np.uint8), *(a.cell for a in binnings.values())])
        number = {key: k + 1 for k, key in enumerate(binnings)}
        self._shapes = [
            tuple(binning.members.shape[1] for binning in view.binnings) for view in views
        ]
        self._starts = np.cumsum([0, *(np.prod(shape, dtype=int) for shape in self._shapes)])
        self._layout = np.zeros((len(views), 2, 3), dtype=np.intp)  # binning numbers and strides
        for layout, view, shape in zip(self._layout, views, self._shapes, strict=True):
            for k, binning in enumerate(view.binnings):
                layout[:, k] = number[id(binning)], np.prod(shape[k + 1 :])
        self._add_to_cells = adder_for(n_rows * len(views))
        self._costs = [
            reduce(np.add.outer, [a.cost for a in view.binnings], np.array([view.cost])).ravel()
            for view in views
        ]

    def allow_for(
        self, clusters: np.ndarray, inflation: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Standardise for clusters that raise the variance of the total by `inflation`.

        A candidate's variance rises with its crowding: how many of its rows share a row's cluster.
        Random signs on the clusters measure that. A candidate of few clusters is dropped, since
        their luck cannot be told from a fault, and would drown every other candidate's null.
        """
        signs = rng.choice(np.array([-1, 1], np.float32), (clusters.max() + 1, 1 + _N_SIGNS))
        signs[:, 0] = 1
        sums = np.zeros((self._starts[-1], 1 + _N_SIGNS), dtype=np.float32)
        for start in range(0, len(clusters), 4096):
            self._add(sums, rows := slice(start, start + 4096), signs[clusters[rows]])
        sizes = np.bincount(clusters)
        correlation = (inflation[:, None] - 1) / max(sizes @ sizes / len(clusters) - 1, 1)
        for totals, cost in zip(self._candidates(sums), self._costs, strict=True):
            count = totals[:, 0].clip(min=1)
            crowding = ((totals[:, 1:] ** 2).mean(axis=1) / count).clip(min=1)
            cost[(count < _FEWEST_CLUSTERS * crowding) & (count < len(clusters))] = np.inf
            self._inflations.append(1 + correlation * (crowding - 1))

    @property
    def n_candidates(self) -> int:
        return sum(map(len, self._costs))

    def scores(self, rows: np.ndarray, tallies: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """For each view: the scores (aspect, candidate) and tallies (4, aspect, candidate)."""
        sums = np.zeros((self._starts[-1], tallies[0].size))
        self._add(sums, rows, tallies)
        for k, (candidates, cost) in enumerate(
            zip(self._candidates(sums), self._costs, strict=True)
        ):
            tally = candidates.reshape(len(cost), -1, 4).T
            if self._inflations:
                tally[VARIANCE] *= self._inflations[k]
            scores = np.array([self._strength(j, *tally[:, j]) for j in range(tally.shape[1])])
            yield np.where(tally[COUNT] >= self._min_rows, scores - cost, -np.inf), tally

    def seeds(self, rows: np.ndarray, tallies: np.ndarray, n_best: int = 30) -> list[Seed]:
        """The best candidates of the best views, best first. `tallies` are those of `rows`."""
        best = []
        for view, (scores, tally) in zip(self._views, self.scores(rows, tallies), strict=True):
            aspect, candidate = np.unravel_index(scores.argmax(), scores.shape)
            sign = 1 if tally[TOTAL, aspect, candidate] > 0 else -1
            best.append((float(scores.max()), view, int(candidate), int(aspect), sign))
        best.sort(key=lambda entry: -entry[0])
        return [
            Seed(_rule(view, candidate), aspect, sign, score)
            for score, view, candidate, aspect, sign in best[:n_best]
            if score > -np.inf
        ]

    def null_maxima(self, tallies: np.ndarray, simulate: Simulator, n_resamples: int) -> np.ndarray:
        """The best score of each simulated set of outcomes."""
        n_rows, n_aspects = tallies.shape[:2]
        fixed = [
            (tally, np.where(tally[COUNT, 0] >= self._min_rows, cost, np.inf))
            for (_, tally), cost in zip(
                self.scores(np.arange(n_rows), tallies), self._costs, strict=True
            )
        ]
        batch = int(np.clip(_MOST_SUMS // (self._starts[-1] * n_aspects), 8, 250))
        chunk = max(_CACHED_VALUES // (batch * n_aspects), 64)
        maxima = np.full(n_resamples, -np.inf)
        for first in progress(range(0, n_resamples, batch), "Simulating the search"):
            resamples = slice(first, min(first + batch, n_resamples))
            best = maxima[resamples]
            sums = np.zeros((self._starts[-1], n_aspects * len(best)), dtype=np.float32)
            for start in range(0, n_rows, chunk):
                rows = slice(start, start + chunk)
                self._add(sums, rows, simulate(rows, resamples))
            for totals, (tally, cost) in zip(self._candidates(sums), fixed, strict=True):
                for j, total in enumerate(totals.reshape(len(cost), n_aspects, -1).swapaxes(0, 1)):
                    self._raise_maxima(best, j, tally[:, j], total, cost)
        return maxima

    def _raise_maxima(
        self, best: np.ndarray, j: int, tally: np.ndarray, totals: np.ndarray, cost: np.ndarray
    ) -> None:
        """`totals` is (candidate, resample). Few candidates are ever extreme enough to matter."""
        count, _, variance, chance = tally
        extremes = np.array([totals.min(axis=1), totals.max(axis=1)])
        at_most = self._strength(j, count, extremes, variance, chance).max(axis=0) - cost
        if len(keep := np.flatnonzero(at_most > best.min())):
            count, _, variance, chance = tally[:, keep, None]
            scores = self._strength(j, count, totals[keep], variance, chance) - cost[keep, None]
            np.maximum(best, scores.max(axis=0), out=best)

    def _strength(
        self, j: int, count: np.ndarray, total: np.ndarray, variance: np.ndarray, chance: np.ndarray
    ) -> np.ndarray:
        if not self._inflations:
            return strength(self._aspects[j].family, count, total, variance, chance)
        return total**2 / (2 * variance + 1e-12)

    def _add(self, sums: np.ndarray, rows: np.ndarray | slice, values: np.ndarray) -> None:
        cells = np.ascontiguousarray(self._cells[:, rows])
        flat = np.ascontiguousarray(values.reshape(len(values), -1))
        self._add_to_cells(sums, self._starts[:-1], self._layout, cells, flat)

    def _candidates(self, sums: np.ndarray) -> Iterator[np.ndarray]:
        """For each view, the sums of its cells added up into its candidates."""
        for view, start, stop in zip(self._views, self._starts, self._starts[1:], strict=False):
            block, n_done = sums[start:stop], 1
            for binning in view.binnings:
                block = binning.members @ block.reshape(n_done, binning.members.shape[1], -1)
                n_done *= len(binning.members)
            yield block.reshape(n_done, -1)


def _rule(view: View, candidate: int) -> Rule:
    options = np.unravel_index(candidate, [len(binning.members) for binning in view.binnings])
    return tuple(
        binning.condition(int(k)) for binning, k in zip(view.binnings, options, strict=True)
    )
