"""Calibration measures and tests, computed from sums over rows."""
