"""Errors and limits, seeds and progress, and the stamp on a result."""
