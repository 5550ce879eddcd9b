"""The one learner of a prediction's error: a global map, smooth terms and trees, out of fold."""
