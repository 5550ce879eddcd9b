"""Errors, limits, progress, seeds and compiling."""
