"""One call that searches for the places where a model is miscalibrated."""
