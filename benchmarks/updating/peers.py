"""Other ways to keep a prediction current, with the methods that `walk` calls."""

import warnings

import numpy as np
from sklearn.dummy import DummyRegressor

import trustkit as tk
from benchmarks.updating.walks import LEVEL

MAPIE_STEP = 0.005  # of the level, for each row, as in Gibbs and Candès


class RollingGlobal:
    """One shift and spread, or one shift of the logit, from the last `n_rows` errors."""

    def __init__(self, y, prediction, n_rows):
        self.n_rows = n_rows
        self.y, self.prediction = y[-n_rows:], prediction[-n_rows:]

    def update(self, x, y, prediction, time=None):
        self.y = np.r_[self.y, y][-self.n_rows :]
        self.prediction = prediction.concatenate([self.prediction, prediction])[-self.n_rows :]

    def recalibrate(self, x, prediction):
        if prediction.has_classes:
            return self._with_shifted_logit(prediction)
        z = (self.y - self.prediction.mean) / self.prediction.std
        return tk.Normal(prediction.mean + z.mean() * prediction.std, std=z.std() * prediction.std)

    def _with_shifted_logit(self, prediction):
        y = self.prediction.encode(self.y)
        link = self.prediction.link(y)
        slopes = link.likelihood(self.prediction, y)
        shift = np.zeros(1)
        for _ in range(20):  # Newton's method
            gradient, information, _ = slopes(shift)
            shift += np.clip(gradient.sum() / information.sum(), -1, 1)
        return link.apply(prediction, shift)

    def interval(self, x, prediction, level):
        ends = np.array([1 - level, 1 + level]) / 2
        return tk.Interval(*self.recalibrate(x, prediction).quantiles(ends).T, level=level)

    def sets(self, x, prediction, level):
        past = self.recalibrate(x, self.prediction)
        chances = past.table[np.arange(len(self.y)), past.encode(self.y).astype(int)]
        return self.recalibrate(x, prediction).table >= np.quantile(chances, 1 - level)


class AdaptiveMapie:
    """MAPIE's adaptive conformal inference on the standardised errors. It gives only intervals."""

    def __init__(self, y, prediction):
        from mapie.regression import TimeSeriesRegressor

        zero = DummyRegressor(strategy="constant", constant=0).fit([[0]], [0])
        self.mapie = TimeSeriesRegressor(zero, method="aci", cv="prefit")
        self.mapie.fit(*self._as_table(y, prediction))

    def _as_table(self, y, prediction):
        return np.zeros((len(y), 1)), (y - prediction.mean) / prediction.std

    def update(self, x, y, prediction, time=None):
        table = self._as_table(y, prediction)
        with warnings.catch_warnings(action="ignore"):
            self.mapie.adapt_conformal_inference(*table, gamma=MAPIE_STEP, confidence_level=LEVEL)
            self.mapie.update(*table)

    def recalibrate(self, x, prediction):
        return prediction

    def interval(self, x, prediction, level):
        with warnings.catch_warnings(action="ignore"):
            _, ends = self.mapie.predict(
                np.zeros((len(prediction), 1)), confidence_level=level, allow_infinite_bounds=True
            )
        lower, upper = prediction.mean + prediction.std * ends[:, :, 0].T
        return tk.Interval(lower, np.maximum(lower, upper), level=level)
