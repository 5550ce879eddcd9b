"""Estimate a prediction's bias, and repair it.

A recalibrator (`local.py`, `baselines.py`) holds a `Fit`: one correction from `corrections/`, the
band about its bias from `bands/`, and conformal scores. `learning/` fits the default correction.
"""
