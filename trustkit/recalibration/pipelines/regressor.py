"""A regressor with a locally repaired mean, a local spread and intervals."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.linear_model import LinearRegression

from trustkit.predictions import Normal, Prediction
from trustkit.predictions.estimators import mean_and_own_std
from trustkit.recalibration.pipelines.base import RecalibratedEstimator
from trustkit.support.checks import require_finite

LEAST_ADDED_VARIANCE = 1e-4  # of the squared error, so that no row has a spread of zero
PERFECT_MODEL_ERROR = 1e-12  # stands in for a squared error of zero, for the same reason


class RecalibratedRegressor(RegressorMixin, RecalibratedEstimator):
    """A regressor whose mean is repaired locally, and which gains a local spread and intervals.

    Parameters
    ----------
    estimator : regressor, optional
        Any of one output; a linear regression by default. It need not state a spread, but one from
        `return_std` is used. Wrap a model that is fitted already in `FrozenEstimator`, and give
        `fit` rows that it was not trained on.
    cv : int or splitter
        How the model's predictions for unseen rows are made. It is then fitted on all rows.
    random_state : int or numpy.random.Generator, optional
        Seeds the repair's folds.

    Attributes
    ----------
    estimator_ : regressor
        The fitted model.
    recalibrator_ : LocalRecalibrator
        Its repair, for `describe` and `gain_`.
    added_std_ : float
        The part of the error on unseen rows that the model does not state itself.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(-1, 1, (2000, 1))
    >>> model = RecalibratedRegressor().fit(x, rng.normal(4 * x[:, 0] ** 2, np.exp(x[:, 0])))
    >>> np.round(model.predict([[-0.5], [0.7]], return_std=True))
    array([[1., 2.],
           [1., 2.]])
    """

    _default_model = LinearRegression

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The repaired mean.

        Parameters
        ----------
        X : array-like or DataFrame
            With the columns that were fitted.
        return_std : bool
            Whether to return the repaired spread too.

        Returns
        -------
        numpy.ndarray
            Or, with `return_std`, the means and the standard deviations.
        """
        x, prediction = self._new_rows(X)
        repaired = self.recalibrator_.recalibrate(x, prediction)
        if return_std:
            return repaired.mean.copy(), repaired.std.copy()
        return repaired.mean.copy()

    def predict_interval(self, X: Any, level: float = 0.9) -> np.ndarray:
        """Conformal intervals, as from `LocalRecalibrator.interval`.

        Parameters
        ----------
        X : array-like or DataFrame
            With the columns that were fitted.
        level : float
            The share of outcomes to cover.

        Returns
        -------
        numpy.ndarray
            The ends, of shape (row, 2).
        """
        x, prediction = self._new_rows(X)
        interval = self.recalibrator_.interval(x, prediction, level)
        return np.column_stack([interval.lower, interval.upper])

    def _check_outcomes(self, y: np.ndarray) -> np.ndarray:
        return y.astype(float)

    def _model_output(self, model: Any, X: Any) -> np.ndarray:
        """Two columns: the mean, and the model's own standard deviation, or 0 if it has none."""
        return np.column_stack(mean_and_own_std(model, X))

    def _inspect_output(self, output: np.ndarray, y: np.ndarray) -> None:
        """The added variance is the mean squared error minus the model's own mean variance."""
        require_finite(y, "y")
        mean, own_std = output.T
        squared_error = np.mean((y - mean) ** 2) or PERFECT_MODEL_ERROR
        unexplained = squared_error - np.mean(own_std**2)
        self.added_std_ = float(np.sqrt(max(unexplained, LEAST_ADDED_VARIANCE * squared_error)))

    def _as_prediction(self, output: np.ndarray) -> Prediction:
        mean, own_std = output.T
        return Normal(mean, std=np.hypot(own_std, self.added_std_))
