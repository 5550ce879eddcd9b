"""A cheap look at every column and pair of columns, to shortlist where a correction may help.

Gradients are summed in a histogram. Divided by the root of its information, each cell is a
standard normal when nothing is wrong. A smooth fault then shows as too much energy in the low
frequencies of the histogram's cosine transform, whatever its shape.
"""

from dataclasses import dataclass
from functools import cache, partial
from itertools import combinations

import numpy as np
from scipy.fft import dct

from trustkit.recalibration.auto.newton import Posterior
from trustkit.recalibration.auto.terms import Blocks, Fitted
from trustkit.recalibration.blocks import Block, ObservedBlock

MAX_SUSPECTS = 24  # columns; the time is quadratic in them
COARSE_CATEGORIES = 64  # in a histogram of two columns, further categories share bins
FREQUENCIES = (2, 3, 4, 6, 8, 12, 16, 32)  # up to the number of a column's bins


@dataclass(frozen=True)
class Lead:
    """Columns along which one output looks wrong, and a rough log Bayes factor for that."""

    gain: float
    output: int
    columns: tuple[int, ...]
    frequencies: int


def screen(posterior: Posterior, blocks: Blocks) -> list[Lead]:
    """A lead for each column, and for each pair among the most suspect columns; best first."""
    subsets: list[tuple[int, ...]] = [(column,) for column in blocks.probe.distinct_columns]
    subsets += combinations(suspect_columns(posterior.correction, blocks, posterior.dispersion), 2)
    return _leads(posterior.correction, posterior.dispersion, blocks, subsets)


def suspect_columns(fitted: Fitted, blocks: Blocks, dispersion: np.ndarray) -> list[int]:
    """All columns, or, of very many, those that look worst on their own."""
    columns = blocks.probe.distinct_columns
    if len(columns) <= MAX_SUSPECTS:
        return columns
    leads = _leads(fitted, dispersion, blocks, [(column,) for column in columns])
    return sorted(list(dict.fromkeys(lead.columns[0] for lead in leads))[:MAX_SUSPECTS])


def _leads(
    fitted: Fitted, dispersion: np.ndarray, blocks: Blocks, subsets: list[tuple[int, ...]]
) -> list[Lead]:
    histograms = blocks.sum(partial(_histograms, fitted, subsets))
    leads = []
    for columns, (gradient, weight) in zip(subsets, histograms, strict=True):
        noise = np.sqrt(weight * dispersion.reshape(-1, *[1] * len(columns)))
        energy, expected = gradient / np.maximum(noise, 1e-3), (noise > 0).astype(float)
        numeric = [axis for axis, c in enumerate(columns, 1) if not blocks.space.is_category[c]]
        for axis in numeric:
            cosines = _cosines(energy.shape[axis])
            energy = (energy.swapaxes(axis, -1) @ cosines).swapaxes(axis, -1)
            expected = (expected.swapaxes(axis, -1) @ cosines**2).swapaxes(axis, -1)
        # The energy of the lowest frequencies, for each number of them, against its expectation.
        energy, expected = (_low_passes(part, numeric) for part in (energy**2, expected))
        ratio = np.maximum(1, energy / np.maximum(expected, 1e-9))
        gains = 0.5 * expected * (ratio - 1 - np.log(ratio))
        leads += [
            Lead(float(gain.max()), output, columns, FREQUENCIES[gain.argmax()])
            for output, gain in enumerate(gains)
        ]
    return sorted(leads, key=lambda lead: -lead.gain)


def _low_passes(spectrum: np.ndarray, numeric_axes: list[int]) -> np.ndarray:
    others = tuple(axis for axis in range(1, spectrum.ndim) if axis not in numeric_axes)
    spectrum = spectrum.sum(axis=others, keepdims=True)
    for axis in numeric_axes:
        spectrum = spectrum.cumsum(axis=axis)
    corner = [np.minimum(FREQUENCIES, size) - 1 for size in spectrum.shape[1:]]
    return spectrum[:, *corner]


@cache
def _cosines(size: int) -> np.ndarray:
    return dct(np.eye(size), norm="ortho")


def _histograms(
    fitted: Fitted, subsets: list[tuple[int, ...]], block: ObservedBlock
) -> tuple[np.ndarray, ...]:
    slopes = block.slopes(fitted(block))
    summands = np.vstack([slopes.gradient.T, slopes.weight.T])
    histograms = []
    for columns in subsets:
        codes, shape = zip(
            *(_bins(block, c, coarse=len(columns) > 1) for c in columns), strict=True
        )
        cell = codes[0] if len(columns) == 1 else codes[0] * shape[1] + codes[1]
        sums = [np.bincount(cell, summand, np.prod(shape)) for summand in summands]
        histograms.append(np.reshape(sums, (2, -1, *shape)))
    return tuple(histograms)


def _bins(block: Block, column: int, coarse: bool) -> tuple[np.ndarray, int]:
    """Each row's category or quantile bin, and how many of those there are."""
    if (column, coarse) not in block.kept:
        space, values = block.space, block.filled[:, column]
        if space.is_category[column]:
            size = len(space.columns.categories[column])
            size = min(size, COARSE_CATEGORIES) if coarse else size
            block.kept[column, coarse] = values.astype(int) % size, size
        else:
            quantiles = space.quantiles[column, :: 1 + coarse]
            distinct = np.unique(quantiles)
            # Where values repeat, the smallest may be common enough for a bin of its own.
            edges = distinct[:-1] if len(distinct) < len(quantiles) else distinct[1:-1]
            block.kept[column, coarse] = np.searchsorted(edges, values), len(edges) + 1
    return block.kept[column, coarse]
