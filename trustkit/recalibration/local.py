"""Recalibration that depends on where a row lies."""

from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.predictions import Prediction
from trustkit.predictions.link import require_repair
from trustkit.recalibration.auto.search import simple_space, warn_if_full
from trustkit.recalibration.auto.terms import Correction
from trustkit.recalibration.bands import BiasBand
from trustkit.recalibration.blocks import Block
from trustkit.recalibration.conformal import ConformalScores
from trustkit.recalibration.guarantees import ConformalRecalibrator
from trustkit.recalibration.learning.correction import PREFIX, Gain, LearnedCorrection
from trustkit.recalibration.learning.learner import learn_error
from trustkit.recalibration.ridge import Ridge, require_additive
from trustkit.rows.checked import Rows
from trustkit.rows.chunked import ChunkedRows, chunked_rows
from trustkit.support.checks import require_choice
from trustkit.support.computing import draw_seed, spread_rows
from trustkit.support.results import check_result, embedded

DASK_ROWS = 1_000_000  # trees need their rows in one place
BAND_ROWS = 200_000  # with so many, the band is narrower than a fit is exact


class LocalRecalibrator(ConformalRecalibrator):
    """Learn a prediction's error as a function of the features `x`, and take it out.

    The correction acts on the logit, or on the mean and the log spread, so the result is always
    valid. Its local part fades out beyond the fitted range of `x`. A category that was not seen in
    fitting gets what the known ones have in common, and a wide band.

    Parameters
    ----------
    method : {"stack", "auto", "ridge"}, optional
        "stack", the default, combines a global map of the prediction, smooth terms and boosted
        trees by their out-of-fold loss. "auto" is a global map plus at most 12 Gaussian processes,
        chosen by marginal likelihood; it is the default if a `bandwidth` is given. "ridge" is the
        estimator of Farahi, "Toward Trustworthy Probabilistic Machine Learning": for the errors e,
        it adds b(x) = eᵀ(K + strength I)⁻¹κ(x) to the probability or to the mean.
    bandwidth : float, optional
        For "auto" and "ridge", in standard deviations of the columns. "auto" tunes it if it is not
        given, and "ridge" takes 1.
    strength : float, optional
        The penalty of "ridge"; 1 by default.
    shape : bool
        Whether to learn the skew and the tails of the errors too. A `Normal` of one output then
        comes back as a `Distribution`. The other kinds can hold a shape, and always learn it.

    Attributes
    ----------
    gain_ : (estimate, lower, upper)
        The loss that "stack" should save on a new row, out of fold, with a 95% interval.
    global_gain_ : (estimate, lower, upper)
        The same for its global map alone.
    loss_name_ : str
        The loss that those speak of.
    importance_ : pandas.Series
        Each column's share of the local gain.
    n_samples_, n_omitted_ : int
        The rows that were used, and left out.

    Examples
    --------
    >>> from scipy.special import expit
    >>> from trustkit import Probabilities
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=(4000, 2))
    >>> y = rng.random(4000) < expit(x[:, 0] + x[:, 1])
    >>> fix = LocalRecalibrator().fit(x, y, Probabilities(expit(x[:, 0])))
    >>> fix.recalibrate([[0, 1.4], [0, -1.4]], Probabilities([0.5, 0.5])).p.round(1)
    array([0.8, 0.2])
    """

    stored_name = "LocalRecalibrator"

    def __init__(
        self,
        *,
        method: str | None = None,
        bandwidth: float | None = None,
        strength: float | None = None,
        shape: bool = False,
    ) -> None:
        if method is None:
            method = "stack" if bandwidth is None else "auto"
        require_choice(method, "method", ("stack", "auto", "ridge"))
        for name, value in {"bandwidth": bandwidth, "strength": strength}.items():
            if value is not None and not (isinstance(value, Real) and 0 < value < np.inf):
                raise ValueError(f"{name} must be a positive number, but is {value!r}.")
        require_choice(shape, "shape", (False, True))
        if method != "ridge" and strength is not None:
            raise ValueError('strength needs method="ridge". The default method tunes its own.')
        if method == "stack" and bandwidth is not None:
            raise ValueError('bandwidth needs method="auto" or "ridge". "stack" tunes its own.')
        if method != "stack" and shape:
            raise ValueError('shape=True needs the default method, "stack".')
        self.method, self.bandwidth, self.strength, self.shape = method, bandwidth, strength, shape

    def __repr__(self) -> str:
        given = {k: v for k, v in self.get_params().items() if v and v != "stack"}
        return f"LocalRecalibrator({', '.join(f'{k}={v!r}' for k, v in given.items())})"

    @property
    def gain_(self) -> Gain:
        return self._learned.gain

    @property
    def global_gain_(self) -> Gain:
        return self._learned.global_gain

    @property
    def _learned(self) -> LearnedCorrection:
        if not isinstance(self._correction, LearnedCorrection):
            raise AttributeError(f"method={self.method!r} does not estimate its gain.")
        return self._correction

    @property
    def importance_(self) -> pd.Series:
        """An embedding counts as one column."""
        return self._space.columns.totals_by_source(self._learned.importance)

    @property
    def loss_name_(self) -> str:
        return self._space.link.loss_name

    def fit(
        self,
        x: Any,
        y: Any,
        prediction: Prediction,
        *,
        weights: Any = None,
        clusters: Any = None,
        nan_policy: str = "raise",
        rng: Any = 0,
    ) -> Self:
        """Learn from calibration rows, which the model was not trained on. They may be on Dask.

        Parameters
        ----------
        x : array-like or None
            The features, perhaps with embeddings. With None the repair is a global one.
        y : array-like
            The outcomes.
        prediction : Prediction
            What the model said of them.
        weights : array-like, optional
            Sampling weights. Their scale does not matter.
        clusters : array-like, optional
            A label for each row, such as its day. What a cluster's rows share is not learned.
        nan_policy : {"raise", "omit", "keep"}
            "keep" takes a missing feature as a value of its own, in new rows too.
        rng : int or numpy.random.Generator
            Deals the folds. The default makes a fit repeatable.

        Returns
        -------
        LocalRecalibrator
            Itself, fitted.

        Examples
        --------
        >>> from trustkit import Normal
        >>> fix = LocalRecalibrator().fit([1, 2, 3], [1, 0, -1], Normal([0, 0, 0], std=1))
        >>> fix.n_samples_
        3
        """
        if self.method != "stack" and (x is None or clusters is not None):
            what = "x=None" if x is None else "clusters"
            raise ValueError(f'{what} needs the default method, "stack", not {self.method!r}.')
        data = chunked_rows(
            x, y, prediction, weights=weights, clusters=clusters, nan_policy=nan_policy
        )
        if self.shape and getattr(data.sample(1).prediction, "outputs", None):
            raise ValueError("shape=True needs a prediction of one number, but this has several.")
        with self._refitting() as draft:
            if self.method == "stack":
                rows = data.gathered(DASK_ROWS)
                require_repair(rows.prediction.link(rows.y), rows.prediction)
                draft._adopt(learn_error(rows, draw_seed(rng), shape=self.shape).correction, rows)
            else:
                draft._fit_kernels(data)
            draft._keeps_missing, draft.n_omitted_ = nan_policy == "keep", data.n_omitted
        return self

    @classmethod
    def from_audit(cls, result: xr.Dataset) -> Self:
        """The repair that an audit has learned already.

        Parameters
        ----------
        result : xarray.Dataset
            From `audit`.

        Returns
        -------
        LocalRecalibrator
            Fitted to the audited rows.

        Examples
        --------
        >>> from trustkit import Probabilities, audit
        >>> result = audit(None, [1, 1, 1, 0] * 100, Probabilities([0.5] * 400), rng=0)
        >>> LocalRecalibrator.from_audit(result).recalibrate(None, Probabilities([0.5])).p.round(1)
        array([0.7])
        """
        check_result(result, "audit")
        if f"{PREFIX}method" not in result:
            raise ValueError(
                "This audit holds no repair, as those saved in format 1 do not. "
                "Use tk.LocalRecalibrator().fit(x, y, prediction)."
            )
        correction = LearnedCorrection.from_dataset(embedded(result, PREFIX))
        return cls()._adopt(correction, Rows.from_dataset(result))

    def _adopt(self, correction: LearnedCorrection, rows: Rows) -> Self:
        self._start(correction.space, ChunkedRows.in_memory(rows))
        self._correction, self._conformal = correction, correction.conformal
        self._keeps_missing = bool(np.isnan(rows.x.values).any())
        chosen = spread_rows(len(rows), BAND_ROWS)
        if rows.design.is_clustered:  # side by side, since the band sums over blocks of rows
            chosen = chosen[np.argsort(rows.design.clusters[chosen], kind="stable")]
        self._band_rows = rows[chosen]
        return self

    def _fit_band(self) -> BiasBand:
        return BiasBand.of_learner(self._learned, self._band_rows)

    def _fit_kernels(self, data: ChunkedRows) -> None:
        """For "auto" and "ridge"."""
        if self.method == "ridge":
            require_additive(data.sample(1).prediction)
        self._start(simple_space(data), data)
        self._conformal = None
        self._band = self._band_of_terms(data, self.bandwidth if self.method == "auto" else None)
        if self.method == "ridge":
            self._ridge = Ridge.fit(data, self._space, self.bandwidth or 1.0, self.strength or 1.0)
        elif isinstance(self._correction, Correction):
            warn_if_full(self._correction)

    def _repair(self, block: Block) -> Prediction:
        if self.method == "ridge":
            return self._ridge.repair(block)
        if self._correction.is_identity:
            return self._space.link.uncorrected(block.prediction)
        return self._space.link.apply(block.prediction, self._correction(block))

    def _estimate(self, block: Block) -> np.ndarray:
        effects = super()._estimate(block)
        if self.method == "ridge":  # as estimated, even where adding it would leave [0, 1]
            effects[:, : len(self._space.link.names)] = self._ridge.bias(block)
        return effects

    def _variables(self) -> dict[str, Any]:
        variables = self._learned.to_variables() if self.method == "stack" else super()._variables()
        variables |= {"bandwidth": self.bandwidth or np.nan, "strength": self.strength or np.nan}
        variables |= {"learns_shape": int(self.shape)} if self.method == "stack" else {}
        variables |= self._conformal.to_variables() if self._conformal else {}
        return variables | (self._ridge.to_variables() if self.method == "ridge" else {})

    @classmethod
    def _from_variables(cls, dataset: xr.Dataset) -> Self:
        bandwidth, strength = (
            None if dataset[name].isnull() else float(dataset[name])
            for name in ("bandwidth", "strength")
        )
        method, shape = dataset["method"].item(), bool(dataset.get("learns_shape", False))
        fix = cls(method=method, bandwidth=bandwidth, strength=strength, shape=shape)
        if "conformal_scores" in dataset:
            fix._conformal = ConformalScores.from_dataset(dataset)
        if method == "ridge":
            fix._ridge = Ridge.from_dataset(dataset)
        return fix
