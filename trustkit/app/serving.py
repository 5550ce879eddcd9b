"""Voila's page, changed to ask no other host and to wait for a slow browser. See `voila.json`."""

from typing import Any

from nbconvert.preprocessors import Preprocessor

# anywidget gives a widget's script two seconds to load, and after that drops every message from the
# kernel. A slow or busy browser needs longer, so this page gives it five minutes.
PATIENT_START = """{
  const timeout = AbortSignal.timeout.bind(AbortSignal);
  AbortSignal.timeout = (milliseconds) => timeout(milliseconds === 2000 ? 300000 : milliseconds);
}"""
# Without an address for MathJax, Voila uses its own copy. The app shows no icons.
_TEMPLATE = """{% extends "index.html.j2" %}{% block notebook_css %}
{% set _ = page_config.update(fullMathjaxUrl=None, mathjaxConfig=None) %}
{% for line in super().splitlines() if "fontawesome-free@" not in line %}{{ line | safe }}
{% endfor %}<script>PATIENT_START</script>{% endblock %}""".replace("PATIENT_START", PATIENT_START)


class WithoutOtherHosts(Preprocessor):
    """Voila looks for templates only in Jupyter's own folders, so this hands it one as text."""

    def __init__(self, parent: Any, **options: Any) -> None:
        super().__init__(parent=parent, **options)
        parent.raw_template = _TEMPLATE

    def preprocess(self, notebook: Any, resources: Any) -> tuple[Any, Any]:
        return notebook, resources
