"""Recalibration that depends on where a row lies."""

from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from trustkit.predictions import Interval, Prediction
from trustkit.predictions.link import Link
from trustkit.recalibration.blocks import Block
from trustkit.recalibration.conformal import ConformalScores
from trustkit.recalibration.learning.correction import LearnedCorrection
from trustkit.recalibration.learning.learner import Gain, LearnedError, learn_error
from trustkit.recalibration.recalibrator import SEARCH_ROWS, Recalibrator, assembled
from trustkit.recalibration.ridge import Ridge, require_additive
from trustkit.recalibration.space import TermSpace
from trustkit.recalibration.storage import embedded, prefixed
from trustkit.recalibration.tables import class_labels
from trustkit.rows.checked import Labels, Rows, check_rows
from trustkit.rows.chunked import chunked_rows
from trustkit.support.checks import require_choice, require_fraction
from trustkit.support.results import check_result
from trustkit.support.seeds import draw_seed, spread_rows

DASK_ROWS = 1_000_000  # trees need their rows in one place
PREFIX = "repair_"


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

    stored_name = "LocalRecalibrator"
    gain_: Gain
    global_gain_: Gain
    importance_: pd.Series
    _conformal: ConformalScores | None = None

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
        """Learn from calibration rows, which the model was not trained on. They may be on Dask."""
        if self.method != "stack" and (x is None or clusters is not None):
            what = "x=None" if x is None else "clusters"
            raise ValueError(f'{what} needs the default method, "stack", not {self.method!r}.')
        data = chunked_rows(
            x, y, prediction, weights=weights, clusters=clusters, nan_policy=nan_policy
        )
        self._conformal = None
        if self.method == "stack":
            self._adopt(learn_error(data.gathered(DASK_ROWS), draw_seed(rng), shape=self.shape))
        elif self.method == "auto":
            self._fit_correction(data, self.bandwidth)
        else:
            require_additive(data.sample(1).prediction)
            self._fit_correction(data)
            self._ridge = Ridge.fit(data, self._space, self.bandwidth or 1.0, self.strength or 1.0)
        self._keeps_missing, self.n_omitted_ = nan_policy == "keep", data.n_omitted
        return self

    def interval(
        self, x: Any, prediction: Prediction, level: float = 0.9, *, nan_policy: str = "raise"
    ) -> Interval:
        """INTERVAL"""
        require_fraction(level, "level")
        labels, repaired = self._repaired(x, prediction, nan_policy)
        ends = self._scores().interval(repaired, level)
        return assembled([Interval(*ends, level=level)], labels, prediction)

    def sets(
        self, x: Any, prediction: Prediction, level: float = 0.9, *, nan_policy: str = "raise"
    ) -> xr.DataArray:
        """SETS"""
        require_fraction(level, "level")
        labels, repaired = self._repaired(x, prediction, nan_policy)
        table = self._scores().sets(repaired, level)
        coords = labels.to_coords() | {"class": class_labels(repaired.classes), "level": level}
        return xr.DataArray(table, coords, ("sample", "class"), "in_set")

    def conformalize(
        self,
        x: Any,
        y: Any,
        prediction: Prediction,
        *,
        weights: Any = None,
        nan_policy: str = "raise",
        rng: Any = 0,
    ) -> Self:
        """CONFORMALIZE"""
        repaired = self.recalibrate(x, prediction, nan_policy=nan_policy)
        rows = check_rows(None, y, repaired, weights=weights, nan_policy=nan_policy)
        self._conformal = ConformalScores.of(
            rows.prediction, rows.y, rows.weights_or_ones, draw_seed(rng)
        )
        return self

    def _repaired(self, x: Any, prediction: Prediction, nan_policy: str) -> tuple[Labels, Any]:
        """The complete rows, and their repaired prediction."""
        labels, blocks = self._read(x, prediction, nan_policy)
        repaired = assembled([self._repair(block) for _, block in blocks], labels, prediction)
        return labels, repaired[labels.position]

    def _scores(self) -> ConformalScores:
        if self._conformal is None:
            raise ValueError(
                f"method={self.method!r} keeps no scores of unseen rows. Call "
                ".conformalize(x, y, prediction) on held-out rows first, or use the default method."
            )
        return self._conformal

    @classmethod
    def from_audit(cls, result: xr.Dataset) -> Self:
        """The repair that an audit has learned already."""
        check_result(result, "audit")
        if f"{PREFIX}method" not in result:
            raise ValueError(
                "This audit holds no repair, as those saved in format 1 do not. "
                "Use tk.LocalRecalibrator().fit(x, y, prediction)."
            )
        fix = cls._read_without_band(embedded(result, PREFIX))
        fix._band_rows = _for_band(Rows.from_dataset(result))
        return fix

    def _adopt(self, learned: LearnedError) -> Self:
        rows = learned.rows
        self._space = replace(learned.space, link=learned.shaped_link)
        self._correction, self._conformal = learned.correction, learned.conformal
        self.n_samples_, self.n_omitted_ = len(rows), rows.n_omitted
        self._keeps_missing = bool(np.isnan(rows.x.values).any())
        self.gain_, self.global_gain_ = learned.gain(), learned.gain(after="global")
        self.importance_ = pd.Series(learned.importance, list(rows.x.columns.names), float)
        self._band_rows = _for_band(rows)
        vars(self).pop("_band", None)
        return self

    def _repair(self, block: Block) -> Prediction:
        if self.method == "ridge":
            return self._ridge.repair(block)
        if self._correction.is_identity:
            return block.prediction
        return block.corrected(self._correction(block))

    def _estimate(self, block: Block) -> np.ndarray:
        effects = super()._estimate(block)
        if self.method == "ridge":  # as estimated, even where adding it would leave [0, 1]
            effects[:, : len(self._space.link.names)] = self._ridge.bias(block)
        return effects

    def _own_variables(self) -> dict[str, Any]:
        variables: dict[str, Any] = {
            "bandwidth": self.bandwidth or np.nan,
            "strength": self.strength or np.nan,
        }
        if self.method == "stack":
            variables |= {
                "learns_shape": int(self.shape),
                "gains": (("repair", "estimate"), [self.gain_, self.global_gain_]),
                "importance": ("feature", self.importance_.to_numpy()),
            }
        variables |= self._conformal.to_variables() if self._conformal else {}
        return variables | (self._ridge.to_variables() if self.method == "ridge" else {})

    @classmethod
    def _from_own_variables(cls, dataset: xr.Dataset, space: TermSpace) -> Self:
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
        if method == "stack":
            fix.gain_, fix.global_gain_ = (Gain(*row) for row in dataset["gains"].values.tolist())
            fix.importance_ = pd.Series(dataset["importance"], list(space.columns.names), float)
        return fix


def repair_variables(learned: LearnedError) -> dict[str, Any]:
    """What an audit must hold for `from_audit` and `audited_eta`."""
    dataset = LocalRecalibrator()._adopt(learned)._without_band()
    return prefixed(dataset.assign(plain_link=learned.space.link.to_json()), PREFIX)


def audited_eta(
    result: xr.Dataset, values: np.ndarray, prediction: Prediction, stage: str = "local"
) -> tuple[Link, np.ndarray]:
    """The link, and η for new rows, whose features are encoded and complete already."""
    dataset = embedded(result, PREFIX)
    space, correction = TermSpace.from_dataset(dataset), LearnedCorrection.from_dataset(dataset)
    space.link.check(prediction)
    return Link.from_json(dataset["plain_link"].item()), correction(
        Block(space, values, prediction), stage
    )


def _for_band(rows: Rows) -> Rows:
    """Clusters side by side, since the band's sums run over blocks of rows."""
    chosen = spread_rows(len(rows), SEARCH_ROWS)
    if rows.clusters is not None:
        chosen = chosen[np.argsort(rows.clusters[chosen], kind="stable")]
    return rows[chosen]
