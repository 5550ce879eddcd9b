"""Simulated models with a known truth, shared by the studies and the tests."""
