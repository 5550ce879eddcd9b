"""The page that audits an uploaded table."""
