"""Write docs/api.md from the docstrings of the public names."""

import inspect
import re
import textwrap
from pathlib import Path

from numpydoc.docscrape import NumpyDocString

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


def public_methods(value):
    """Our own methods of a class, without those that follow scikit-learn's conventions."""
    if not inspect.isclass(value) or value.__name__ in _PREDICTION_MEMBERS:
        return {}
    return {
        f"{value.__name__}.{name}": method
        for name, method in inspect.getmembers(value, inspect.isroutine)
        if not re.match("_|[gs]et_params|set_.*_request", name)
        and method.__module__.startswith("trustkit")
    }


def parameters_of(value):
    signature = inspect.signature(value.__init__ if inspect.isclass(value) else value)
    return [p for p in signature.parameters.values() if p.name != "self"]


def sections_of(value):
    return NumpyDocString(inspect.getdoc(value) or "")


def call(name, value):
    """The signature without its annotations, which the prose says better."""
    bare = [p.replace(annotation=p.empty) for p in parameters_of(value)]
    return f"`{name}{inspect.Signature(bare)}`"


def item(name, kind, description):
    head = f"`{name}` (*{kind}*)" if name and kind else f"`{name}`" if name else f"*{kind}*"
    text = "\n".join(description)
    return "- " + textwrap.indent(f"{head}: {text}" if text else head, "  ").lstrip()


def prose(value):
    sections = sections_of(value)
    parts = ["\n".join(sections[name]) for name in ("Summary", "Extended Summary")]
    for name in ("Parameters", "Attributes", "Returns", "Raises"):
        if sections[name]:
            parts += [f"**{name}**", "\n".join(item(*entry) for entry in sections[name])]
    parts += ["\n".join(sections[name]) for name in ("Notes", "Examples")]
    return [_EXAMPLE.sub(lambda example: f"```pycon\n{example[0]}\n```", part) for part in parts]


def entry(name, value):
    if not callable(value):
        return [f"## {name}", f"`{value!r}`"]
    parts = [f"## {name}", call(name, value), *prose(value)]
    if members := _PREDICTION_MEMBERS.get(value.__name__):
        listed = ", ".join(f"`.{member}`" for member in members)
        parts.append(f"Has {listed}, `len()`, and `[rows]` to select rows by position or mask.")
    for label, method in public_methods(value).items():
        parts += [f"### {label}", call(method.__name__, method), *prose(method)]
    return parts


def page():
    parts = ["# Reference", "Made from the docstrings by `python tools/api_reference.py`."]
    parts += [part for name, value in public_names().items() for part in entry(name, value)]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
