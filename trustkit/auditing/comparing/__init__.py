"""Which of several models is better, and where. Begin at `run_comparison` in `comparison.py`."""
