"""Searches for the places where a model is miscalibrated, or differs from another.

They give numbers and rules. Begin at `run_audit` in `auditor.py`.
"""
