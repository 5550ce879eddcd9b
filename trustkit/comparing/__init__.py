"""Which of several models is better, and where."""
