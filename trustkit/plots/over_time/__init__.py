"""Figures with time on the axis, and the map that steps through periods."""
