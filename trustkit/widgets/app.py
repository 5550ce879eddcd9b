"""Where copies of the first release's app notebook look for the page."""

from trustkit.app.page import App

__all__ = ["App"]
