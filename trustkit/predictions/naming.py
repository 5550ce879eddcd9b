"""The names under which kinds and links are saved. Files hold them, so none may ever change."""

from collections.abc import Iterator
from typing import Any

_OWN = "own "  # before the name of a user's class, which thus never takes the name of one of ours


def stored_name(cls: type) -> str:
    """The class's `saved_as` if it states one itself, or else its name."""
    name = vars(cls).get("saved_as") or cls.__name__
    return name if _is_ours(cls) else _OWN + name


def subclass_named(base: type, name: str) -> Any:
    """The subclass of `base` that was saved under `name`, among those that are defined by now.

    A notebook may define a class several times, and then the last definition counts.
    """
    matches = [cls for cls in _subclasses(base) if stored_name(cls) == name]
    if matches:
        return matches[-1]
    raise ValueError(
        f"This result was saved with a class {name.removeprefix(_OWN)}, which is not defined here. "
        "Define or import it first."
    )


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith("trustkit.")


def _subclasses(cls: Any) -> Iterator[type]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)
