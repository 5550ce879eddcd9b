"""One class for each kind of prediction."""

from trustkit.predictions import own_kinds  # noqa: F401 - saved results may name its classes
from trustkit.predictions.base import Aspect, Prediction
from trustkit.predictions.distribution import Distribution
from trustkit.predictions.ensemble import Ensemble
from trustkit.predictions.interval import Interval
from trustkit.predictions.link import Link
from trustkit.predictions.normal import Normal
from trustkit.predictions.probabilities import Probabilities
from trustkit.predictions.quantiles import Quantiles

__all__ = [
    "Aspect",
    "Distribution",
    "Ensemble",
    "Interval",
    "Link",
    "Normal",
    "Prediction",
    "Probabilities",
    "Quantiles",
]
