"""One class for each method of recalibration. `base.py` says what they have in common."""
