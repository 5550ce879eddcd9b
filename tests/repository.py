"""What the tests of the repository itself (lessons, manual, packaging) have in common."""

import re
from pathlib import Path

from trustkit.datasets.downloads import SOURCES

ROOT = Path(__file__).parents[1]


def data_loaded_by(code):
    """The names of the downloadable data sets whose loaders `code` calls."""
    return [name for name in SOURCES if re.search(rf"\b{name}\(\)", code)]
