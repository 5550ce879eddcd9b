"""Where can I trust this model's uncertainty, how sure is that, and how do I fix the rest?"""

from importlib import import_module
from typing import Any

from trustkit.predictions import Distribution, Ensemble, Interval, Normal, Probabilities
from trustkit.predictions.distances import distance

__all__ = [
    "Distribution",
    "Ensemble",
    "Interval",
    "Normal",
    "Probabilities",
    "distance",
]

# Bokeh and ipywidgets are slow to import, so these load on first use.
_LAZY_MODULES = ("datasets", "plots", "widgets")
_LAZY_FUNCTIONS = {"explore": "widgets", "report": "reporting"}


def __getattr__(name: str) -> Any:
    if name in _LAZY_MODULES:
        return import_module(f"trustkit.{name}")
    if name in _LAZY_FUNCTIONS:
        return getattr(import_module(f"trustkit.{_LAZY_FUNCTIONS[name]}"), name)
    raise AttributeError(f"module 'trustkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_LAZY_MODULES, *_LAZY_FUNCTIONS])
