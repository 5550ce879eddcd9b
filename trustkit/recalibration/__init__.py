"""Estimate a prediction's bias, and repair it."""

from trustkit.recalibration.baselines import GlobalRecalibrator
from trustkit.recalibration.local import LocalRecalibrator

__all__ = ["GlobalRecalibrator", "LocalRecalibrator"]
