"""Recalibration that depends on where a row lies."""

from numbers import Real
from typing import Any, Self

import numpy as np
import xarray as xr

from trustkit.predictions.base import Prediction
from trustkit.recalibration.blocks import Block
from trustkit.recalibration.recalibrator import Recalibrator
from trustkit.recalibration.ridge import Ridge, require_additive
from trustkit.recalibration.space import TermSpace
from trustkit.rows.chunked import chunked_rows
from trustkit.support.checks import require_choice


class LocalRecalibrator(Recalibrator):
    """Estimate a prediction's bias as a function of the features `x`, and take it out.

    `method="auto"` adds a correction η(x) to the logit, or to the mean and the log spread, so that
    the result is always valid. η is a global map of the prediction plus a few Gaussian processes,
    each over a few columns. Their columns, bandwidths and strengths are chosen by marginal
    likelihood, and a prediction that shows no fault comes back unchanged. The local part fades
    out beyond the fitted range of `x`. A category not seen in fitting counts as equally far from
    all known ones, so it gets roughly what they have in common, and a wide band.

    `method="ridge"` is the estimator of Farahi, "Toward Trustworthy Probabilistic Machine
    Learning": b(x) = eᵀ(K + strength I)⁻¹κ(x) for the errors e. It is added to the probability or
    to the mean. `bandwidth` and `strength` both default to 1.

    `bandwidth` is in standard deviations of the columns. With "auto" it fixes that of every term.

    >>> from scipy.special import expit
    >>> from trustkit import Probabilities
    >>> rng = np.random.default_rng(0)
    >>> x = rng.normal(size=(4000, 2))
    >>> y = rng.random(4000) < expit(x[:, 0] + x[:, 1])
    >>> fix = LocalRecalibrator().fit(x, y, Probabilities(expit(x[:, 0])))
    >>> fix.recalibrate([[0, 1.4], [0, -1.4]], Probabilities([0.5, 0.5])).p.round(1)
    array([0.8, 0.2])
    """

    def __init__(
        self, *, method: str = "auto", bandwidth: float | None = None, strength: float | None = None
    ) -> None:
        require_choice(method, "method", ("auto", "ridge"))
        for name, value in {"bandwidth": bandwidth, "strength": strength}.items():
            if value is not None and not (isinstance(value, Real) and 0 < value < np.inf):
                raise ValueError(f"{name} must be a positive number, but is {value!r}.")
        if method == "auto" and strength is not None:
            raise ValueError('strength needs method="ridge". The default method tunes its own.')
        self.method, self.bandwidth, self.strength = method, bandwidth, strength

    def __repr__(self) -> str:
        given = {"method": self.method, "bandwidth": self.bandwidth, "strength": self.strength}
        settings = ", ".join(f"{k}={v!r}" for k, v in given.items() if v not in (None, "auto"))
        return f"LocalRecalibrator({settings})"

    def fit(self, x: Any, y: Any, prediction: Prediction, *, nan_policy: str = "raise") -> Self:
        """Learn from calibration rows, which the model was not trained on. They may be on Dask."""
        if x is None:
            raise ValueError("x must hold features, but is None. Or use tk.GlobalRecalibrator.")
        data = chunked_rows(x, y, prediction, nan_policy=nan_policy)
        if self.method == "auto":
            self._fit_correction(data, self.bandwidth)
            return self
        require_additive(data.sample(1).prediction)
        self._fit_correction(data)
        self._ridge = Ridge.fit(data, self._space, self.bandwidth or 1.0, self.strength or 1.0)
        return self

    def _repair(self, block: Block) -> Prediction:
        if self.method == "ridge":
            return self._ridge.repair(block)
        if not self._correction.terms:
            return block.prediction
        return self._space.link.apply(block.prediction, self._correction(block))

    def _estimate(self, block: Block) -> np.ndarray:
        effects = super()._estimate(block)
        if self.method == "ridge":  # as estimated, even where adding it would leave [0, 1]
            effects[:, : len(self._space.link.names)] = self._ridge.bias(block)
        return effects

    def _own_variables(self) -> dict[str, Any]:
        settings = {"bandwidth": self.bandwidth or np.nan, "strength": self.strength or np.nan}
        return settings | (self._ridge.to_variables() if self.method == "ridge" else {})

    @classmethod
    def _from_own_variables(cls, dataset: xr.Dataset, space: TermSpace) -> Self:
        bandwidth, strength = (
            None if dataset[name].isnull() else float(dataset[name])
            for name in ("bandwidth", "strength")
        )
        fix = cls(method=dataset["method"].item(), bandwidth=bandwidth, strength=strength)
        if fix.method == "ridge":
            fix._ridge = Ridge.from_dataset(dataset)
        return fix
