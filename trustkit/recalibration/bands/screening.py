"""Of very many columns, those along which the centre of a band looks most wrong.

The gradients are summed in a histogram of each column. Divided by the root of its information, a
bin is a standard normal if nothing is wrong. A smooth fault of any shape then shows as too much
energy in the low frequencies of the histogram's cosine transform, as in Neyman's smooth test.
"""

import numpy as np
from scipy.fft import dct

from trustkit.recalibration.blocks import Block, ObservedBlock, TermSpace
from trustkit.recalibration.corrections.base import LinkCorrection
from trustkit.support.computing import sum_by

MAX_SUSPECTS = 24  # each adds a term to every output, and the posterior is cubic in the terms
FREQUENCIES = (2, 3, 4, 6, 8, 12, 16, 32)  # how many of the lowest are tested together
LEAST_STD = 1e-3  # of a bin's gradient, so that a bin with next to no information counts little


def suspect_columns(
    centre: LinkCorrection, blocks: list[ObservedBlock], sample: Block
) -> list[int]:
    """All columns that vary, or the `MAX_SUSPECTS` that look worst, in increasing order."""
    columns = sample.distinct_columns
    if len(columns) <= MAX_SUSPECTS:
        return columns
    space = centre.space
    slopes = [block.slopes(centre.eta(block)) for block in blocks]
    gradient = np.vstack([each.gradient for each in slopes])
    information = np.vstack([each.information for each in slopes])

    statistics = []
    for column in columns:
        values = np.concatenate([block.filled[:, column] for block in blocks])
        bins, n_bins = column_bins(space, column, values)
        statistic = smooth_test(
            gradient=sum_by(bins, gradient, n_bins).T,
            information=sum_by(bins, information, n_bins).T,
            is_ordered=not space.is_category[column],
        )
        statistics.append(statistic)
    worst = np.argsort(-np.array(statistics), kind="stable")[:MAX_SUSPECTS]
    return sorted(columns[i] for i in worst)


def column_bins(space: TermSpace, column: int, values: np.ndarray) -> tuple[np.ndarray, int]:
    """Each value's category or quantile bin, and the number of bins."""
    if space.is_category[column]:
        n_categories = len(space.columns.categories[column])
        return values.astype(int) % n_categories, n_categories  # a gap has a negative code
    quantiles = space.quantiles[column]
    distinct = np.unique(quantiles)
    # Where values repeat, the smallest may be common enough for a bin of its own.
    has_ties = len(distinct) < len(quantiles)
    edges = distinct[:-1] if has_ties else distinct[1:-1]
    return np.searchsorted(edges, values), len(edges) + 1


def smooth_test(gradient: np.ndarray, information: np.ndarray, is_ordered: bool) -> float:
    """The largest log likelihood ratio for a fault, over outputs and numbers of frequencies.

    Both arrays have shape (output, bin). If k standard normals have a mean square r > 1, the log
    likelihood ratio of the variance r against 1 is k (r - 1 - log r) / 2. Categories have no order,
    so all of their bins are tested together.
    """
    z = gradient / np.maximum(np.sqrt(information), LEAST_STD)
    null_variance = (information > 0).astype(float)
    if is_ordered:
        n_bins = z.shape[1]
        cosines = dct(np.eye(n_bins), norm="ortho")
        highest = np.minimum(FREQUENCIES, n_bins) - 1
        energy = np.cumsum((z @ cosines) ** 2, axis=1)[:, highest]
        null_energy = np.cumsum(null_variance @ cosines**2, axis=1)[:, highest]
    else:
        energy = (z**2).sum(axis=1)
        null_energy = null_variance.sum(axis=1)
    ratio = np.maximum(1, energy / np.maximum(null_energy, 1e-9))
    return float(np.max(null_energy * (ratio - 1 - np.log(ratio)) / 2))
