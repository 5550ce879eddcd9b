"""What a manual shows of the interface, as plain data.

`released_manual.json` holds that of the last release. When a release is made,
`python -m tests.saved.manual` writes it anew from this checkout's manual.
"""

import inspect
import json
import re
from importlib import import_module
from pathlib import Path

import ipywidgets

import trustkit as tk
from tests.saved.examples import example
from tests.saved.frozen import SAVED
from tests.saved.recipe import make_results

RELEASED = SAVED / "released_manual.json"

_DOTTED_NAME = re.compile(r"\btk((?:\.[A-Za-z]\w*)+)")
_IMPORT = re.compile(r"from (trustkit[\w.]*) import (\w+(?:, \w+)*)")
_METHOD_HEADING = re.compile(r"^### (\w+\.\w+)$", re.MULTILINE)
_MEMBERS = re.compile(r"^## tk\.(\w+)$(?:(?!^## ).)*?^Has (`.*?)$", re.MULTILINE | re.DOTALL)
_CALL = re.compile(r"\btk((?:\.\w+)+)\(((?:[^()]|\([^()]*\))*)\)")
# How a result stores what it has learned belongs to its format, which the frozen files guard.
_STORAGE = {"rule", "step"}
_RECALIBRATOR_SETTINGS = {
    "recalibrator",
    "method",
    "n_samples",
    "n_omitted",
    "bandwidth",
    "strength",
    "n_bins",
}


def manual_text(root):
    """The README, the manual's pages and the source of the notebooks in a checkout."""
    pages = [root / "README.md", *sorted(root.glob("docs/*.md"))]
    texts = [page.read_text(encoding="utf-8") for page in pages]
    for path in sorted(root.glob("notebooks/*.ipynb")):
        cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
        texts += ["".join(cell["source"]) for cell in cells]
    return "\n".join(texts)


def shown_names(text):
    """Each name that `text` writes after `tk.`, imports or lists, as "module:attribute"."""
    names = {f"trustkit:{dotted[1:]}" for dotted in _DOTTED_NAME.findall(text)}
    names |= {f"trustkit:{method}" for method in _METHOD_HEADING.findall(text)}
    for module, imported in _IMPORT.findall(text):
        names |= {f"{module}:{name}" for name in imported.split(", ")}
    for kind, members in _MEMBERS.findall(text):
        names |= {f"trustkit:{kind}.{member}" for member in re.findall(r"`\.(\w+)`", members)}
    return sorted(names)


def shown_keywords(text):
    """Each (name, keyword) that `text` shows in a call such as `tk.audit(x, y, p, rng=0)`."""
    pairs = set()
    for dotted, arguments in _CALL.findall(text):
        own_arguments = re.sub(r"\([^()]*\)|\"[^\"]*\"", "", arguments)
        keywords = re.findall(r"(?:^|,)\s*(\w+)=(?!=)", own_arguments)
        pairs |= {(f"trustkit:{dotted[1:]}", keyword) for keyword in keywords}
    return sorted(pairs)


def resolve(name):
    module, _, dotted = name.partition(":")
    value = import_module(module)
    for attribute in dotted.split("."):
        value = getattr(value, attribute)
    return value


def exists(name):
    try:
        resolve(name)
    except (ImportError, AttributeError):
        return False
    return True


def parameters(value):
    if not callable(value):
        return None
    listed = inspect.signature(value).parameters.values()
    return [[p.name, p.kind.name, p.default is not p.empty] for p in listed]


def narrowings(old, new):
    """The ways in which a call that the `old` parameters took is refused by the `new` ones."""
    kinds = {name: kind for name, kind, _ in new}
    found = []
    for at, (name, kind, _) in enumerate(old):
        if kind.startswith("VAR") and kind not in kinds.values():
            found.append(f"{name} went")
        if kind == "KEYWORD_ONLY" and kinds.get(name) not in (kind, "POSITIONAL_OR_KEYWORD"):
            found.append(f"{name} went")
        if kind == "POSITIONAL_OR_KEYWORD" and [p[:2] for p in new[at : at + 1]] != [[name, kind]]:
            found.append(f"{name} moved or went")
    required = {name for name, _, has_default in old if not has_default}
    for name, kind, has_default in new:
        if not (has_default or kind.startswith("VAR") or name in required):
            found.append(f"{name} is required")
    return found


def objects(results):
    """The public attributes of what public functions return."""
    x, y, normal = example()
    made = {f"explore({k})": tk.explore(results[k]) for k in ("voronoi", "audit", "elce_test")}
    inherited = set(dir(ipywidgets.VBox()))
    made["LocalRecalibrator.fit"] = tk.LocalRecalibrator().fit(x, y, normal)
    made["GlobalRecalibrator.fit"] = tk.GlobalRecalibrator(method="variance").fit(x, y, normal)
    return {
        name: [k for k in dir(value) if not k.startswith("_") and k not in inherited]
        for name, value in made.items()
    }


def layouts(results):
    """The dimensions of each result's variables."""
    x, y, normal = example()
    fix = tk.LocalRecalibrator().fit(x, y, normal)
    results = results | {
        "bias": fix.bias(x, normal),
        "group_bias": fix.group_bias(x, normal, x["città"]),
        "calibration_curve": tk.calibration_curve(y, normal),
        "distance": tk.distance(normal, normal).to_dataset(name="distance"),
        "locate": tk.locate(results["audit"], x, normal).to_dataset(),
    }
    return {
        name: {
            k: list(variable.dims)
            for k, variable in result.variables.items()
            if (k in _RECALIBRATOR_SETTINGS if name.endswith("recalibrator") else k not in _STORAGE)
        }
        for name, result in results.items()
    }


def shown_interface(root):
    """The names, attributes and variables of the imported trustkit that its manual mentions."""
    text, results = manual_text(root), make_results()
    words = set(re.findall(r"\w+", text))
    return {
        "names": {name: parameters(resolve(name)) for name in shown_names(text)},
        "objects": {
            name: [attribute for attribute in attributes if attribute in words]
            for name, attributes in objects(results).items()
        },
        "layouts": {
            name: {variable: dims for variable, dims in layout.items() if variable in words}
            for name, layout in layouts(results).items()
        },
    }


if __name__ == "__main__":
    parts = shown_interface(Path(tk.__file__).parents[1])
    lines = [
        f'"{part}": {{\n' + ",\n".join(f'"{k}": {json.dumps(v)}' for k, v in found.items()) + "\n}"
        for part, found in parts.items()
    ]
    RELEASED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
