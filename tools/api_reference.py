"""Write docs/api.md from the docstrings of the public names."""

import inspect
import re
from pathlib import Path

import trustkit as tk

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
_EXAMPLE = re.compile(r"^>>> .*?(?=\n\n|\Z)", re.DOTALL | re.MULTILINE)

# A prediction's other members are the interface between the layers, and may change.
_PREDICTION_MEMBERS = {
    "Normal": ["mean", "std", "cov"],
    "Probabilities": ["p", "classes", "table"],
    "Ensemble": ["samples", "mean", "std"],
    "Interval": ["lower", "upper", "level"],
    "Quantiles": ["values", "levels"],
    "Distribution": ["frozen", "mean", "std"],
}


def public_names():
    modules = ("plots", "widgets", "datasets")
    names = {f"tk.{name}": getattr(tk, name) for name in sorted(set(tk.__all__) - set(modules))}
    for module in modules:
        package = getattr(tk, module)
        names |= {f"tk.{module}.{name}": getattr(package, name) for name in package.__all__}
    return names


def call(name, function):
    """The signature without its annotations, which the prose says better."""
    signature = inspect.signature(function)
    parameters = [
        p.replace(annotation=p.empty) for p in signature.parameters.values() if p.name != "self"
    ]
    bare = signature.replace(parameters=parameters, return_annotation=signature.empty)
    return f"`{name}{bare}`"


def prose(value):
    return _EXAMPLE.sub(lambda example: f"```pycon\n{example[0]}\n```", inspect.getdoc(value) or "")


def entry(name, value):
    if not callable(value):
        return [f"## {name}", f"`{value!r}`"]
    parts = [
        f"## {name}",
        call(name, value.__init__ if inspect.isclass(value) else value),
        prose(value),
    ]
    if members := _PREDICTION_MEMBERS.get(value.__name__):
        listed = ", ".join(f"`.{member}`" for member in members if hasattr(value, member))
        parts.append(f"Has {listed}, `len()`, and `[rows]` to select rows by position or mask.")
    elif inspect.isclass(value):
        for method, function in inspect.getmembers(value, inspect.isroutine):
            if not method.startswith("_") and function.__module__.startswith("trustkit"):
                parts += [f"### {value.__name__}.{method}", call(method, function), prose(function)]
    return parts


def page():
    parts = ["# Reference", "Made from the docstrings by `python tools/api_reference.py`."]
    parts += [part for name, value in public_names().items() for part in entry(name, value)]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
