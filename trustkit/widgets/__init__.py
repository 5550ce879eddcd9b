"""Live figures and explorers for Jupyter."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from trustkit.widgets.dispatch import explore

if TYPE_CHECKING:
    from trustkit.widgets.bridge import show

__all__ = ["explore", "show"]


def __getattr__(name: str) -> Any:
    """`show` loads on first use, so that `explore` can set the page to work before Bokeh loads."""
    if name == "show":
        return import_module("trustkit.widgets.bridge").show
    raise AttributeError(f"module 'trustkit.widgets' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
