"""Estimate a prediction's bias, and repair it."""
