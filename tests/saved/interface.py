"""The public interface as plain data. `python -m tests.saved.interface` wrote the released one."""

import inspect
import json

import ipywidgets

import trustkit as tk
from tests.saved.examples import example
from tests.saved.recipe import SAVED, make_results

RELEASED = SAVED / "interface.json"

# A prediction's other members are the interface between the layers.
PREDICTION_MEMBERS = {
    "Normal": ["mean", "std", "cov"],
    "Probabilities": ["p", "classes", "table"],
    "Ensemble": ["samples", "mean", "std"],
    "Interval": ["lower", "upper", "level"],
    "Distribution": ["frozen", "mean", "std"],
}
# How a result stores what it has learned belongs to its format, which the saved files guard.
STORAGE = {"rule", "rule_region", "step", "predicted_columns"}
RECALIBRATOR_SETTINGS = {
    "recalibrator",
    "method",
    "n_samples",
    "n_omitted",
    "bandwidth",
    "strength",
    "n_bins",
}


def public_names():
    """Each dotted name below `trustkit`, with its parameters if it can be called."""
    found = {name: getattr(tk, name) for name in tk.__all__}
    for module in ("plots", "widgets", "datasets"):
        found |= {f"{module}.{k}": getattr(found[module], k) for k in found[module].__all__}
    for name, value in list(found.items()):
        if name in PREDICTION_MEMBERS:
            members = [*PREDICTION_MEMBERS[name], "__len__", "__getitem__"]
        else:
            members = [k for k in dir(value) if inspect.isclass(value) and not k.startswith("_")]
        found |= {f"{name}.{member}": getattr(value, member, None) for member in members}
    return {name: parameters(value) for name, value in found.items() if value is not None}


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
            if (k in RECALIBRATOR_SETTINGS if name.endswith("recalibrator") else k not in STORAGE)
        }
        for name, result in results.items()
    }


if __name__ == "__main__":
    results = make_results()
    parts = {"names": public_names(), "objects": objects(results), "layouts": layouts(results)}
    lines = [
        f'"{part}": {{\n' + ",\n".join(f'"{k}": {json.dumps(v)}' for k, v in found.items()) + "\n}"
        for part, found in parts.items()
    ]
    with RELEASED.open("x") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")
