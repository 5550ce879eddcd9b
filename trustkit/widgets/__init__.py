"""Live figures and explorers for Jupyter."""

from trustkit.widgets.bridge import show
from trustkit.widgets.dispatch import explore

__all__ = ["explore", "show"]
