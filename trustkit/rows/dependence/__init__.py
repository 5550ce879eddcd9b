"""Finding rows that share their noise: later hours, visits of one person, copies."""
