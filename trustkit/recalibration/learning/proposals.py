"""Which smooth terms are worth fitting, judged from histograms of the rows' gradients.

Features are taken as orthogonal here, which makes a Bayes factor a plain sum. The joint fit then
drops what only seemed to help.
"""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from trustkit.recalibration.learning.cells import N_POSITIONS, Cells
from trustkit.recalibration.learning.knobs import K
from trustkit.recalibration.learning.objective import Pull
from trustkit.recalibration.learning.terms import N_STARTS, Term, column_factors, profiles

SIGNAL_TO_NOISE = 2.5 ** np.arange(-1, 14)  # of a term's best determined feature
MAX_PAIRED = 24
SKETCH_RANK = 6
SKETCH_ROWS = 32_768


class Proposal(NamedTuple):
    gain: float
    term: Term


class Proposer:
    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        self._factors = cache(lambda column: column_factors(cells, column))
        self._paired = cache(self._paired_factors)

    def lines(self, pull: Pull, line: np.ndarray) -> list[Proposal]:
        sums = [values @ line**power for values, power in _summands(pull)]
        proposals = []
        for part in range(line.shape[1]):
            gain, variance, _ = evidence(*(total[[part]] for total in sums))
            proposals.append(Proposal(gain, Term((), [], variance, np.zeros(1), part=part)))
        return proposals

    def singles(self, pull: Pull, columns: list[int]) -> dict[int, list[Proposal]]:
        """For each column its line, and its best curve if that does better."""
        proposals, summands = {}, _summands(pull)
        for column in columns:
            histograms = [(self.cells.histogram((column,), v), power) for v, power in summands]
            rivals = []
            for width, factor in self._factors(column).items():
                gain, variance, kept = evidence(*(h @ factor**power for h, power in histograms))
                term = Term(
                    (column,), [factor[:, kept]], variance, np.zeros(len(kept)), width=width
                )
                rivals.append(Proposal(gain, term))
            proposals[column] = _line_and_best(rivals)
        return proposals

    def pairs(self, pull: Pull, suspects: list[int]) -> dict[tuple[int, ...], list[Proposal]]:
        """The same for the most promising pairs. `suspects` are columns, worst first."""
        suspects = [c for c in suspects if self.cells.n_bins(c) <= N_POSITIONS + 2][:MAX_PAIRED]
        shortlist = {
            *combinations(sorted(suspects[:3]), 2),
            *self._sketched(pull, sorted(suspects)),
        }
        return {columns: self._pair(pull, columns) for columns in sorted(shortlist)}

    def patch(self, pull: Pull, columns: tuple[int, ...]) -> Proposal:
        """One hill or box. A Gaussian process pays for the whole plane to fit a small patch."""
        centred = pull.gradient - pull.weight * pull.gradient.sum() / pull.weight.sum()
        gradient, weight = (
            self.cells.histogram(columns, v).astype(np.float32) for v in (centred, pull.weight)
        )
        sides = [profiles(self.cells, column) for column in columns]
        total = weight.sum()

        def best(left: np.ndarray, right: np.ndarray) -> tuple[int, ...]:
            pulled, mass, energy = (
                np.linalg.multi_dot([a.T, h, b])
                for a, h, b in [
                    (left, gradient, right),
                    (left, weight, right),
                    (left**2, weight, right**2),
                ]
            )
            information = (energy - mass**2 / total).clip(0)
            gains = pulled**2 / (information + 1) - np.log1p(information)
            return np.unravel_index(gains.argmax(), gains.shape)

        i, j = best(*(side[:, :N_STARTS] for side in sides))
        for _ in range(2):
            i = best(sides[0], sides[1][:, [j]])[0]
            j = best(sides[0][:, [i]], sides[1])[1]
        term = Term(columns, [sides[0][:, [i]], sides[1][:, [j]]], 1.0, np.zeros(1), width=(i, j))
        feature = term.values(self.cells, np.empty(0), np.ones(1))
        feature = (feature - pull.weight @ feature / total)[:, None]
        gain, term.variance, _ = evidence(*(v @ feature**power for v, power in _summands(pull)))
        return Proposal(gain, term)

    def _pair(self, pull: Pull, columns: tuple[int, ...]) -> list[Proposal]:
        histograms = [
            (self.cells.histogram(columns, v).astype(np.float32), power)
            for v, power in _summands(pull)
        ]
        rivals, factors = [], [self._paired(column) for column in columns]
        for width in sorted({*factors[0], *factors[1]}):
            left, right = (own[max(width, min(own))] for own in factors)
            sums = [((left**power).T @ h @ right**power).ravel() for h, power in histograms]
            gain, variance, kept = evidence(*sums, K["rank"])
            i, j = np.divmod(kept, right.shape[1])
            term = Term(columns, [left[:, i], right[:, j]], variance, np.zeros(len(i)), width=width)
            rivals.append(Proposal(gain, term))
        return _line_and_best(rivals)

    def _paired_factors(self, column: int) -> dict[float, np.ndarray]:
        """With a constant, so that a pair's term holds what each column does alone."""
        factors = self._factors(column).items()
        return {
            width: np.pad(f, ((0, 0), (1, 0)), constant_values=K["const"]) for width, f in factors
        }

    def _sketched(self, pull: Pull, columns: list[int]) -> list[tuple[int, int]]:
        """The pairs whose few strongest features interact most, from one product over all."""
        if len(columns) <= 3:
            return []
        rows = np.arange(0, len(self.cells), 1 + len(self.cells) // SKETCH_ROWS)
        sketch = np.zeros((len(rows), len(columns), SKETCH_RANK), np.float32)
        for place, column in enumerate(columns):
            factors = self._factors(column)
            strongest = factors.get(1 / 6, factors[np.inf])[:, :SKETCH_RANK]
            sketch[:, place, : strongest.shape[1]] = strongest[self.cells.bins((column,))[rows]]
        sketch = sketch.reshape(len(rows), -1)
        noise = (pull.gradient[rows] ** 2 + pull.weight[rows]) / 2
        gradient = (sketch.T * pull.gradient[rows].astype(np.float32)) @ sketch
        squares = sketch**2 * np.sqrt(noise[:, None], dtype=np.float32)
        variance = squares.T @ squares
        shape = (len(columns), SKETCH_RANK) * 2
        excess = np.where(variance > 0, gradient**2 / (variance + 1e-30) - 1, 0).reshape(shape)
        freedom = (variance > 0).reshape(shape).sum(axis=(1, 3))
        z = excess.sum(axis=(1, 3)) / np.sqrt(2 * freedom + 8)
        i, j = np.triu_indices(len(columns), 1)
        return [(columns[i[k]], columns[j[k]]) for k in np.argsort(-z[i, j])[: K["short"]]]


def evidence(
    gradient: np.ndarray, information: np.ndarray, noise: np.ndarray, max_rank: int | None = None
) -> tuple[float, float, np.ndarray]:
    """The log Bayes factor of orthogonal features, their best variance, and those that matter.

    `noise` is the gradients' observed variance. Where it exceeds the information, as in a patch
    that is noisier than stated, the evidence is discounted.
    """
    if not (information > 1e-30).any():
        return -np.inf, 1.0, np.arange(0)
    strongest = np.argsort(-information)[:max_rank]
    gradient, information, noise = (
        a[strongest].astype(float) for a in (gradient, information, noise)
    )
    noise = np.maximum(noise, information) + 1e-300
    strength = information**2 / noise
    variances = SIGNAL_TO_NOISE / strength.max()
    signal = np.outer(variances, strength)
    gains = 0.5 * (signal / (1 + signal) @ (gradient**2 / noise) - np.log1p(signal).sum(axis=1))
    best = gains.argmax()
    return gains[best], variances[best], strongest[signal[best] > K["trunc"]]


def _line_and_best(rivals: list[Proposal]) -> list[Proposal]:
    """Away from the fit even a line looks bent, so the joint fit is left to choose between them."""
    best = max(rivals, key=lambda rival: rival.gain)
    return [best] if best is rivals[-1] else [best, rivals[-1]]


def _summands(pull: Pull) -> list[tuple[np.ndarray, int]]:
    """What `evidence` needs summed, each with the power of the features that it is summed with."""
    return [(pull.gradient, 1), (pull.weight, 2), (pull.gradient**2, 2)]
