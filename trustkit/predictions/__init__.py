"""One class for each kind of prediction."""

from trustkit.predictions.base import Aspect, Prediction
from trustkit.predictions.distribution import Distribution
from trustkit.predictions.ensemble import Ensemble
from trustkit.predictions.interval import Interval
from trustkit.predictions.normal import Normal
from trustkit.predictions.probabilities import Probabilities

__all__ = [
    "Aspect",
    "Distribution",
    "Ensemble",
    "Interval",
    "Normal",
    "Prediction",
    "Probabilities",
]
