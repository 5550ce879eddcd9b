"""A recalibrator's conformal intervals and sets."""

from typing import Any, Self, cast

import xarray as xr

from trustkit.inputs.levels import as_level
from trustkit.predictions import Interval, Prediction
from trustkit.recalibration.conformal import ConformalScores
from trustkit.recalibration.recalibrator import Recalibrator, assembled, class_labels
from trustkit.rows.checked import Labels, check_rows
from trustkit.support.computing import draw_seed


class ConformalRecalibrator(Recalibrator):
    """A recalibrator that keeps the scores of rows that it had not seen."""

    _conformal: ConformalScores | None = None

    def interval(
        self, x: Any, prediction: Prediction, level: float = 0.9, *, nan_policy: str = "raise"
    ) -> Interval:
        """A conformal interval about the repaired prediction, so of locally right width.

        Each tail is cut where the errors of rows that the repair had not seen say so. After
        `conformalize`, a new row that is exchangeable with those rows is covered with probability
        at least `level`: on average over rows, not in every place. Without it the fit's
        out-of-fold errors serve, which is close in practice but is not proved.

        Parameters
        ----------
        x : array-like
            The columns that were fitted.
        prediction : Prediction
            What the model says of those rows.
        level : float
            The share of outcomes to cover.
        nan_policy : {"raise", "omit", "keep"}
            As in `recalibrate`.

        Returns
        -------
        Interval

        Examples
        --------
        >>> import numpy as np
        >>> from trustkit import LocalRecalibrator, Normal
        >>> y, stated = np.linspace(0, 10, 999), Normal(np.zeros(999), std=1)
        >>> found = LocalRecalibrator().fit(None, y, stated).interval(None, stated[:1], level=0.8)
        >>> found.lower.round(), found.upper.round()
        (array([1.]), array([9.]))
        """
        level = as_level(level)
        labels, repaired = self._repaired(x, prediction, nan_policy)
        ends = self._scores().interval(repaired, level)
        return cast(Interval, assembled([Interval(*ends, level=level)], labels, prediction))

    def sets(
        self, x: Any, prediction: Prediction, level: float = 0.9, *, nan_policy: str = "raise"
    ) -> xr.DataArray:
        """Conformal sets of classes, with the guarantee of `interval`.

        A set holds the classes whose repaired probability passes one threshold. That makes sets as
        small as can be on average, and one may be empty.

        Parameters
        ----------
        x : array-like
            The columns that were fitted.
        prediction : Prediction
            What the model says of those rows.
        level : float
            The share of outcomes to cover.
        nan_policy : {"raise", "omit", "keep"}
            As in `recalibrate`.

        Returns
        -------
        xarray.DataArray
            Booleans over `sample` and `class`.

        Examples
        --------
        >>> from trustkit import LocalRecalibrator, Probabilities
        >>> y, stated = [0, 0, 0, 1, 1] * 20, Probabilities([[0.58, 0.4, 0.02]] * 100)
        >>> LocalRecalibrator().fit(None, y, stated).sets(None, stated[:1]).values
        array([[ True,  True, False]])
        """
        level = as_level(level)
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
        """Cut `interval` and `sets` on further rows, which makes their guarantee exact.

        Parameters
        ----------
        x, y, prediction, weights, nan_policy
            As in `fit`, for rows that neither the model nor the repair has seen.
        rng : int or numpy.random.Generator
            Breaks the ties of discrete outcomes.

        Returns
        -------
        LocalRecalibrator
            Itself. The repair stays as it was.

        Examples
        --------
        >>> import numpy as np
        >>> from trustkit import LocalRecalibrator, Normal
        >>> stated = Normal(np.zeros(19), std=1)
        >>> fix = LocalRecalibrator().fit(None, [1, -1], stated[:2])
        >>> fix.conformalize(None, range(19), stated).interval(None, stated[:1]).upper.round()
        array([18.])
        """
        repaired = self.recalibrate(x, prediction, nan_policy=nan_policy)
        rows = check_rows(None, y, repaired, weights=weights, nan_policy=nan_policy)
        self._conformal = ConformalScores.of(
            rows.prediction, rows.y, rows.design.weights, draw_seed(rng)
        )
        return self

    def _repaired(self, x: Any, prediction: Prediction, nan_policy: str) -> tuple[Labels, Any]:
        """The complete rows, and their repaired prediction."""
        labels, blocks = self._read(x, prediction, nan_policy)
        repaired = assembled([self._repair(block) for _, block in blocks()], labels, prediction)
        return labels, repaired[labels.position]

    def _scores(self) -> ConformalScores:
        if self._conformal is None:
            raise ValueError(
                f"method={self.method!r} keeps no scores of unseen rows. Call "
                ".conformalize(x, y, prediction) on held-out rows first, or use the default method."
            )
        return self._conformal
