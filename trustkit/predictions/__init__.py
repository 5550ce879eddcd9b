"""One class for each kind of prediction."""

from trustkit.predictions.aspects import Aspect, Family, Role
from trustkit.predictions.base import Prediction
from trustkit.predictions.distribution import Distribution
from trustkit.predictions.ensemble import Ensemble
from trustkit.predictions.interval import Interval
from trustkit.predictions.link import Link
from trustkit.predictions.normal import Normal
from trustkit.predictions.probabilities import Probabilities
from trustkit.predictions.quantiles import Quantiles
from trustkit.predictions.scoring import ScoringRule

__all__ = [
    "Aspect",
    "Distribution",
    "Ensemble",
    "Family",
    "Interval",
    "Link",
    "Normal",
    "Prediction",
    "Probabilities",
    "Quantiles",
    "Role",
    "ScoringRule",
]
