"""A model and its local repair as one scikit-learn estimator."""

from trustkit.recalibration.pipelines.classifier import RecalibratedClassifier
from trustkit.recalibration.pipelines.regressor import RecalibratedRegressor

__all__ = ["RecalibratedClassifier", "RecalibratedRegressor"]
