"""Results as one HTML file that opens offline."""

from trustkit.reporting.document import report, report_html

__all__ = ["report", "report_html"]
