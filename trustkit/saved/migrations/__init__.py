"""One step for each change of format. Only `trustkit.saved.opening` calls them."""
