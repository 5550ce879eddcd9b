"""Maps from a stated probability to a calibrated one, each fitted as the knots of a curve."""

from collections.abc import Callable

import numpy as np
from scipy.special import betaln, softmax
from sklearn.isotonic import IsotonicRegression

Knots = tuple[np.ndarray, np.ndarray]
"""A curve is `np.interp(p, *knots)`."""


def isotonic(p: np.ndarray, happened: np.ndarray, weights: np.ndarray, n_bins: int) -> Knots:
    """The increasing curve of least squared error."""
    fit = IsotonicRegression(out_of_bounds="clip").fit(p, happened, weights)
    return fit.X_thresholds_, fit.y_thresholds_


def histogram(p: np.ndarray, happened: np.ndarray, weights: np.ndarray, n_bins: int) -> Knots:
    """The observed frequency in each of `n_bins` bins of equal count. Ties share a bin."""
    cuts, n_rows, n_events = _Sorted(p, happened, weights).binned(n_bins)
    return _steps(cuts, n_events / n_rows)


def bbq(p: np.ndarray, happened: np.ndarray, weights: np.ndarray, n_bins: int) -> Knots:
    """Histograms of many sizes, averaged by their marginal likelihood.

    Each bin has a beta prior centred on its middle, and the priors of one histogram together weigh
    as much as two rows. The sizes run from a tenth of the cube root of n to ten times it.
    """
    rows, root = _Sorted(p, happened, weights), np.cbrt(len(p))
    evidences, models = [], []
    for size in range(max(1, int(root / 10)), min(int(10 * root), len(p)) + 1):
        cuts, n_rows, n_events = rows.binned(size)
        middles = np.convolve([0, *cuts, 1], [0.5, 0.5], "valid").clip(1e-6, 1 - 1e-6)
        a, b = 2 * middles / len(middles), 2 * (1 - middles) / len(middles)
        evidences.append((betaln(a + n_events, b + n_rows - n_events) - betaln(a, b)).sum())
        models.append((cuts, (a + n_events) / (a + b + n_rows)))
    likely = [pair for pair in zip(softmax(evidences), models, strict=True) if pair[0] > 1e-9]
    cuts = np.unique(np.concatenate([own_cuts for _, (own_cuts, _) in likely]))
    heights = [means[np.searchsorted(own_cuts, [*cuts, 1])] for _, (own_cuts, means) in likely]
    return _steps(cuts, np.average(heights, axis=0, weights=[weight for weight, _ in likely]))


CURVES: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray, int], Knots]] = {
    "isotonic": isotonic,
    "histogram": histogram,
    "bbq": bbq,
}


class _Sorted:
    def __init__(self, p: np.ndarray, happened: np.ndarray, weights: np.ndarray) -> None:
        order = np.argsort(p)
        weights = weights[order] * weights.sum() / (weights @ weights)  # in effective rows
        self.p, self.rows_before = p[order], np.append(0, np.cumsum(weights))
        self.events_before = np.append(0, np.cumsum(weights * happened[order]))

    def binned(self, n_bins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The largest value of each bin but the last, and each bin's rows and events."""
        shares = np.arange(1, n_bins + 1) * self.rows_before[-1] / n_bins
        lasts = np.maximum(np.searchsorted(self.rows_before, shares + 1e-6) - 2, 0)
        ends = np.unique(np.append(0, np.searchsorted(self.p, self.p[lasts], side="right")))
        n_rows, n_events = np.diff([self.rows_before[ends], self.events_before[ends]])
        return self.p[ends[1:-1] - 1], n_rows, n_events


def _steps(cuts: np.ndarray, heights: np.ndarray) -> Knots:
    """Knots of the curve that jumps to the next height just above each cut."""
    starts = np.append(0, np.nextafter(cuts, 2))
    return np.column_stack([starts, np.append(cuts, 1)]).ravel(), np.repeat(heights, 2)
