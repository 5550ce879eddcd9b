"""One class for each kind of prediction."""

from trustkit.predictions.base import Aspect, Prediction
from trustkit.predictions.distribution import Distribution, DistributionLink
from trustkit.predictions.ensemble import Ensemble, EnsembleLink, MemberLink
from trustkit.predictions.interval import EndsLink, Interval, IntervalLink
from trustkit.predictions.link import Link
from trustkit.predictions.normal import Normal, NormalLink
from trustkit.predictions.probabilities import ClassLink, Probabilities
from trustkit.predictions.quantiles import QuantileLink, Quantiles
from trustkit.predictions.rescaled import Rescaled, RescaledLink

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

# Saved files hold these names, so an entry may be added but never changed.
Prediction.stored.table |= {
    "Distribution": Distribution,
    "Ensemble": Ensemble,
    "Interval": Interval,
    "Normal": Normal,
    "Probabilities": Probabilities,
    "Quantiles": Quantiles,
    "Rescaled": Rescaled,
}
Link.stored.table |= {
    "Distribution": DistributionLink,
    "Ensemble": EnsembleLink,
    "Ensemble members": MemberLink,
    "Interval": IntervalLink,
    "Interval ends": EndsLink,
    "Normal": NormalLink,
    "Probabilities": ClassLink,
    "Quantiles": QuantileLink,
    "Rescaled": RescaledLink,
}
