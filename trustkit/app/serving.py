"""Keeps Voila's page from asking another host for an icon font. `voila.json` names this class."""

from typing import Any

from nbconvert.preprocessors import Preprocessor

_TEMPLATE = """{% extends "index.html.j2" %}{% block notebook_css %}
{% for line in super().splitlines() if "fontawesome-free@" not in line %}{{ line | safe }}
{% endfor %}{% endblock %}"""


class WithoutIconFont(Preprocessor):
    """Voila looks for templates only in Jupyter's own folders, so this hands it one as text."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.parent.raw_template = _TEMPLATE

    def preprocess(self, notebook: Any, resources: Any) -> tuple[Any, Any]:
        return notebook, resources
