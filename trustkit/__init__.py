"""Where can I trust this model's uncertainty, how sure is that, and how do I fix the rest?"""

from importlib import import_module
from typing import Any

from trustkit.auditing.auditor import audit
from trustkit.auditing.held_out import remeasure
from trustkit.auditing.summaries import describe
from trustkit.inputs.files import read_table
from trustkit.kernels.comparison import compare_elce
from trustkit.kernels.estimate import elce
from trustkit.kernels.significance import elce_test
from trustkit.measures.curves import calibration_curve
from trustkit.measures.overall import anees, coverage, ece, ence, mse, nll, qce, uce
from trustkit.predictions import Distribution, Ensemble, Interval, Normal, Probabilities
from trustkit.predictions.adapters import from_arviz, from_sklearn
from trustkit.predictions.distances import distance
from trustkit.recalibration import GlobalRecalibrator, LocalRecalibrator
from trustkit.regions.cells import tessellate
from trustkit.regions.groups import group_regions
from trustkit.regions.intervals import interval_regions
from trustkit.regions.locating import locate
from trustkit.regions.merging import merge_regions
from trustkit.regions.scoring import score_regions
from trustkit.regions.trees import balltree_regions, kdtree_regions
from trustkit.regions.voronoi import trust_regions

__all__ = [
    "Distribution",
    "Ensemble",
    "GlobalRecalibrator",
    "Interval",
    "LocalRecalibrator",
    "Normal",
    "Probabilities",
    "anees",
    "audit",
    "balltree_regions",
    "calibration_curve",
    "compare_elce",
    "coverage",
    "describe",
    "distance",
    "ece",
    "elce",
    "elce_test",
    "ence",
    "from_arviz",
    "from_sklearn",
    "group_regions",
    "interval_regions",
    "kdtree_regions",
    "locate",
    "merge_regions",
    "mse",
    "nll",
    "qce",
    "read_table",
    "remeasure",
    "score_regions",
    "tessellate",
    "trust_regions",
    "uce",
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
