"""Data for the lessons: three public data sets, and the Voronoi paper's experiment."""

from trustkit.datasets.downloads import compas, football, housing
from trustkit.datasets.experiment import voronoi_experiment

__all__ = ["compas", "football", "housing", "voronoi_experiment"]
