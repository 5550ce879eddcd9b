"""The user's arrays and tables, checked once."""
