"""Results as one HTML file that opens offline."""

from trustkit.reporting.document import report

__all__ = ["report"]
