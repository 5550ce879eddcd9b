"""Keeps Voila's page from asking other hosts for anything. `voila.json` names this class."""

from typing import Any

from nbconvert.preprocessors import Preprocessor

# Without an address for MathJax, Voila uses its own copy. The app shows no icons.
_TEMPLATE = """{% extends "index.html.j2" %}{% block notebook_css %}
{% set _ = page_config.update(fullMathjaxUrl=None, mathjaxConfig=None) %}
{% for line in super().splitlines() if "fontawesome-free@" not in line %}{{ line | safe }}
{% endfor %}{% endblock %}"""


class WithoutOtherHosts(Preprocessor):
    """Voila looks for templates only in Jupyter's own folders, so this hands it one as text."""

    def __init__(self, parent: Any, **options: Any) -> None:
        super().__init__(parent=parent, **options)
        parent.raw_template = _TEMPLATE

    def preprocess(self, notebook: Any, resources: Any) -> tuple[Any, Any]:
        return notebook, resources
