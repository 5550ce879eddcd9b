"""Features, outcomes and predictions, checked together."""
