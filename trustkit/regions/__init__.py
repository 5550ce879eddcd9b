"""Partitions of the input space, and the scoring that they share."""
