"""Live figures and explorers for Jupyter."""

from trustkit.widgets.bridge import show

__all__ = ["show"]
