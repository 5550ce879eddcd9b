"""The usual recalibrations, which see the prediction and nothing else."""

from functools import partial
from typing import Any, Self

import numpy as np
import xarray as xr
from scipy.optimize import brentq, minimize_scalar
from scipy.special import betaln, expit, log_softmax, softmax
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from trustkit.predictions import Distribution, Normal, Prediction, Probabilities
from trustkit.predictions.few_quantiles import FewQuantiles
from trustkit.predictions.link import Link
from trustkit.predictions.probabilities import ClassLink
from trustkit.recalibration.auto.search import simple_space
from trustkit.recalibration.bands import BiasBand
from trustkit.recalibration.blocks import Block
from trustkit.recalibration.recalibrator import Recalibrator
from trustkit.rows.checked import Rows, check_rows
from trustkit.rows.chunked import ChunkedRows
from trustkit.rows.design import effective_size
from trustkit.support.checks import require_choice, require_count, warn
from trustkit.support.computing import spread_rows
from trustkit.support.results import joined, parted

METHODS = ("platt", "temperature", "isotonic", "histogram", "bbq", "variance")
_LOG_LIMIT = 20.0  # of a stretch; no spread is wrong by a factor of 500 million
_DEFAULT_BINS = 10  # deciles, as is the custom
_ROWS_FOR_SHIFT = 300  # holding a skewed mean takes quadrature, and few rows give the usual shift
_ROUNDING = 1e-12  # the relative error that sums and differences leave in a probability
Knots = tuple[np.ndarray, np.ndarray]  # a curve is `np.interp(p, *knots)`


class GlobalRecalibrator(Recalibrator):
    """One map of the prediction for all rows, behind the interface of `LocalRecalibrator`.

    `x` is not used and may be None, so `bias` is that of all rows with the same prediction: a
    fault that depends on `x` shows neither in it nor in its band. The methods, for `Probabilities`:

    - "platt": expit(a + b logit p), fitted to smoothed labels (Platt, "Probabilistic Outputs for
      Support Vector Machines").
    - "temperature": softmax(log p / T) (Guo et al., "On Calibration of Modern Neural Networks").
    - "isotonic": the increasing curve of least squared error.
    - "histogram": the observed frequency in each of `n_bins` bins of equal count.
    - "bbq": many histograms, averaged by marginal likelihood (Naeini et al., "Obtaining Well
      Calibrated Probabilities Using Bayesian Binning").

    None returns a chance of exactly 0 or 1. With several classes all but "temperature" treat each
    against the rest, and then normalise. For every other kind, "variance" multiplies the spread by
    one factor and keeps each row's mean. For a `Normal` the factor is the root mean square of the
    standardised errors.

    Parameters
    ----------
    method : {"platt", "temperature", "isotonic", "histogram", "bbq", "variance"}
        See above.
    n_bins : int
        For "histogram" only.

    Examples
    --------
    >>> fix = GlobalRecalibrator(method="variance").fit(None, [2, -2], Normal([0, 0], std=1))
    >>> fix.recalibrate(None, Normal([5.0], std=3)).std
    array([6.])
    """

    stored_name = "GlobalRecalibrator"
    _parameters: list[np.ndarray]
    _keeps_mean = True  # saved fits of format 1 stretch a distribution about its median

    def __init__(self, *, method: str, n_bins: int = _DEFAULT_BINS) -> None:
        require_choice(method, "method", METHODS)
        require_count(n_bins, "n_bins")
        if n_bins != _DEFAULT_BINS and method != "histogram":
            warn(
                f"n_bins={n_bins} has no effect on method={method!r}.", 'Only "histogram" uses it.'
            )
        self.method, self.n_bins = method, n_bins

    def __repr__(self) -> str:
        return f"GlobalRecalibrator(method={self.method!r})"

    def fit(
        self,
        x: Any,
        y: Any,
        prediction: Prediction,
        *,
        weights: Any = None,
        nan_policy: str = "raise",
    ) -> Self:
        """Learn from calibration rows, which the model was not trained on.

        Parameters
        ----------
        x : None
            Not used.
        y : array-like
            The outcomes.
        prediction : Prediction
            What the model said of them.
        weights : array-like, optional
            Sampling weights.
        nan_policy : {"raise", "omit"}
            "omit" leaves out incomplete rows.

        Returns
        -------
        GlobalRecalibrator
            Itself, fitted.

        Examples
        --------
        >>> GlobalRecalibrator(method="platt").fit(None, [0, 1], Probabilities([0.2, 0.6]))
        GlobalRecalibrator(method='platt')
        """
        rows = check_rows(None, y, prediction, weights=weights, nan_policy=nan_policy)
        self._require_meaning(prediction)
        data = ChunkedRows.in_memory(rows)
        with self._refitting() as draft:
            draft._start(simple_space(data), data)
            draft._band_rows, draft._keeps_mean = rows, True
            draft._parameters = self._fit_parameters(draft._space.link, rows)
        return self

    def _require_meaning(self, prediction: Prediction) -> None:
        if self.method == "variance" and isinstance(prediction, Probabilities):
            raise ValueError(
                'method="variance" scales a spread, but a probability fixes its own variance. '
                'Use "temperature".'
            )
        if self.method != "variance" and not isinstance(prediction, Probabilities):
            raise ValueError(
                f"method={self.method!r} maps class probabilities, but this "
                f'{type(prediction).__name__} has none. Use "variance".'
            )

    def _fit_parameters(self, link: Link, rows: Rows) -> list[np.ndarray]:
        """Two rows of numbers per output: a curve's knots, or an intercept and a slope."""
        prediction, weights = rows.prediction, rows.design.weights
        if not (isinstance(link, ClassLink) and isinstance(prediction, Probabilities)):
            return [np.array([[eta], [0.0]]) for eta in _log_stretches(link, rows)]
        happened, outputs = link.happened(prediction, rows.y), range(link.n_outputs)
        if self.method == "temperature":
            slope = _inverse_temperature(link.scores(prediction), happened, weights)
            return [np.array([[0.0], [slope]]) for _ in outputs]
        if self.method == "platt":
            logits = link.logits(prediction)
            return [_platt(logits[:, j], happened[:, j], weights) for j in outputs]
        curves: dict[str, Any] = {
            "isotonic": _isotonic,
            "histogram": partial(_histogram, n_bins=self.n_bins),
        }
        table, curve = link.table(prediction), curves.get(self.method, _bbq)
        return [
            _short_of_certain(curve(table[:, j], happened[:, j], weights), table[:, j], weights)
            for j in outputs
        ]

    def _fit_band(self) -> BiasBand:
        return self._band_of_terms(ChunkedRows.in_memory(self._band_rows))

    def _repair(self, block: Block) -> Prediction:
        link, prediction = self._space.link, block.prediction
        intercepts, slopes = np.transpose([pair[:, 0] for pair in self._parameters])
        if not (isinstance(link, ClassLink) and isinstance(prediction, Probabilities)):
            if self._keeps_mean and isinstance(prediction, Distribution):
                return link.apply(prediction, link.stretching(prediction, intercepts[1]))
            return link.apply(prediction, np.tile(intercepts, (len(block), 1)))
        if self.method == "temperature":
            return link.apply(prediction, (slopes - 1) * link.scores(prediction))
        if self.method == "platt":
            chances = expit(intercepts + slopes * link.logits(prediction))
            return link.with_chances(prediction, chances)
        table = link.table(prediction)
        chances = [np.interp(table[:, j], *knots) for j, knots in enumerate(self._parameters)]
        return link.with_chances(prediction, np.column_stack(chances))

    def _variables(self) -> dict[str, Any]:
        lengths = [pair.shape[1] for pair in self._parameters]
        return super()._variables() | {
            "n_bins": self.n_bins,
            "keeps_mean": int(self._keeps_mean),
            "map_length": ("link_output", lengths),
            **joined("map_parameters", self._parameters),
        }

    @classmethod
    def _from_variables(cls, dataset: xr.Dataset) -> Self:
        fix = cls(method=dataset["method"].item(), n_bins=int(dataset["n_bins"]))
        fix._keeps_mean = bool(dataset.get("keeps_mean", False))
        shapes = [(2, length) for length in dataset["map_length"].values]
        fix._parameters = parted(dataset, "map_parameters", shapes)
        return fix


def _platt(logits: np.ndarray, happened: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row counts partly for both labels, which keeps the slope finite on separable scores."""
    n_events = weights @ happened
    target = np.where(happened, (n_events + 1) / (n_events + 2), 1 / (len(happened) - n_events + 2))
    fit = LogisticRegression(C=1e8, tol=1e-8, max_iter=1000).fit(
        np.tile(logits, 2)[:, None],
        np.repeat([1, 0], len(logits)),
        sample_weight=np.concatenate([weights * target, weights * (1 - target)]),
    )
    return np.array([fit.intercept_, fit.coef_[0]])


def _inverse_temperature(scores: np.ndarray, happened: np.ndarray, weights: np.ndarray) -> float:
    if scores.shape[1] == 1:
        scores, happened = np.hstack([scores, 0 * scores]), np.hstack([happened, ~happened])

    def log_loss(log_slope: float) -> float:
        return -log_softmax(np.exp(log_slope) * scores, axis=1)[happened] @ weights / len(weights)

    return float(np.exp(minimize_scalar(log_loss, bounds=(-7, 7), options={"xatol": 1e-8}).x))


def _log_stretches(link: Link, rows: Rows) -> np.ndarray:
    """The η, the same for all rows, that moves no mean and leaves no error in the mean spread."""
    eta, prediction = np.zeros(link.n_outputs), rows.prediction
    if isinstance(prediction, Normal):
        z = ((rows.y - prediction.mean) / prediction.std).reshape(len(rows), -1)
        eta[z.shape[1] :] = 0.5 * np.log(rows.design.mean(z**2).clip(np.exp(-2 * _LOG_LIMIT)))
        return eta
    slopes, few = link.likelihood(prediction, rows.y), spread_rows(len(rows), _ROWS_FOR_SHIFT)
    spread = min(1, link.n_outputs - 1)

    def eta_at(log_stretch: float) -> np.ndarray:
        return link.stretching(prediction[few], log_stretch).mean(axis=0)

    def excess(log_stretch: float) -> float:
        gradient = slopes(np.tile(eta_at(log_stretch), (len(rows), 1))).gradient
        return gradient[:, spread] @ rows.design.weights

    if isinstance(prediction, FewQuantiles) and not np.ptp(prediction.finite_values(), 1).any():
        raise ValueError(
            'method="variance" scales a spread, but a single quantile or a one-sided interval has '
            "none. Use tk.LocalRecalibrator."
        )
    if (direction := np.sign(excess(0))) == 0:
        return eta
    for limit in direction * np.array([1, 2, 4, _LOG_LIMIT]):
        if excess(limit) * direction <= 0:
            return eta_at(brentq(excess, 0, limit, xtol=1e-6))
    raise ValueError(
        "No factor on the spread calibrates these rows: their means are too far off, or too many "
        "have no spread at all, or an outcome exactly at the centre. Use tk.LocalRecalibrator."
    )


def _short_of_certain(curve: Knots, p: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The curve's knots, with a height of 0 or 1 moved inwards.

    If none of the m rows at a height had the event, Jeffreys' estimate 0.5 / (m + 1) replaces the
    0, or the curve's next height if that is lower. A height of 1 is treated alike.
    """
    places, heights = curve
    fitted = np.interp(p, places, heights)
    margins = []
    for end in (0, 1):
        at_end = weights[np.isclose(fitted, end, rtol=0, atol=_ROUNDING)]
        n_rows = effective_size(at_end) if len(at_end) else len(p)
        distances = abs(heights - end)
        margins.append(distances[distances > _ROUNDING].min(initial=0.5 / (n_rows + 1)))
    return np.array([places, heights.clip(margins[0], 1 - margins[1])])


def _isotonic(p: np.ndarray, happened: np.ndarray, weights: np.ndarray) -> Knots:
    fit = IsotonicRegression(out_of_bounds="clip").fit(p, happened, weights)
    return fit.X_thresholds_, fit.y_thresholds_


def _histogram(p: np.ndarray, happened: np.ndarray, weights: np.ndarray, n_bins: int) -> Knots:
    """The observed frequency in each of `n_bins` bins of equal count. Ties share a bin."""
    cuts, n_rows, n_events = _Sorted(p, happened, weights).binned(n_bins)
    return _steps(cuts, n_events / n_rows)


def _bbq(p: np.ndarray, happened: np.ndarray, weights: np.ndarray) -> Knots:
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


class _Sorted:
    def __init__(self, p: np.ndarray, happened: np.ndarray, weights: np.ndarray) -> None:
        order = np.argsort(p)
        weights = weights[order] * weights.sum() / (weights @ weights)  # in effective rows
        self.p, self.rows_before = p[order], np.append(0, np.cumsum(weights))
        self.events_before = np.append(0, np.cumsum(weights * happened[order]))

    def binned(self, n_bins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The upper edge of each bin but the last, and each bin's rows and events."""
        shares = np.arange(1, n_bins + 1) * self.rows_before[-1] / n_bins
        lasts = np.maximum(np.searchsorted(self.rows_before, shares + 1e-6) - 2, 0)
        edges = self.p[lasts] * (1 + _ROUNDING)  # so that 0.3 and 1 - 0.7 share a bin
        ends, firsts = np.unique(np.searchsorted(self.p, edges, side="right"), return_index=True)
        ends = np.append(0, ends)
        n_rows, n_events = np.diff([self.rows_before[ends], self.events_before[ends]])
        return edges[firsts[:-1]], n_rows, n_events


def _steps(cuts: np.ndarray, heights: np.ndarray) -> Knots:
    """Knots of the curve that jumps to the next height just above each cut."""
    starts = np.append(0, np.nextafter(cuts, 2))
    return np.column_stack([starts, np.append(cuts, 1)]).ravel(), np.repeat(heights, 2)
