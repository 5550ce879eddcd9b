"""The one place where a method's name chooses its class."""

import xarray as xr

from trustkit.recalibration.corrections.base import Correction
from trustkit.recalibration.corrections.curves import BayesianBinning, Histogram, Isotonic
from trustkit.recalibration.corrections.ridge import Ridge
from trustkit.recalibration.corrections.saved_terms import SavedTerms
from trustkit.recalibration.corrections.scaling import Platt, Temperature
from trustkit.recalibration.corrections.stack import Stack
from trustkit.recalibration.corrections.variance import VarianceScaling

_LOCAL: list[type[Correction]] = [Stack, Ridge]
_GLOBAL: list[type[Correction]] = [
    Platt,
    Temperature,
    Isotonic,
    Histogram,
    BayesianBinning,
    VarianceScaling,
]
_ALL: list[type[Correction]] = [*_LOCAL, *_GLOBAL, SavedTerms]

LOCAL_METHODS = tuple(correction.method for correction in _LOCAL)
GLOBAL_METHODS = tuple(correction.method for correction in _GLOBAL)
CORRECTIONS = {correction.method: correction for correction in _ALL}


def read_correction(dataset: xr.Dataset) -> Correction:
    """The correction whose `method` and variables a Dataset holds."""
    return CORRECTIONS[dataset["method"].item()].from_dataset(dataset)
