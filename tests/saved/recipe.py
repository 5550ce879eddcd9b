"""How the saved files were made: `python -m tests.saved.recipe` adds any that are missing.

A file that exists is never rewritten, since it stands for what users have saved. Beside each,
`answers.json` holds what the release that wrote it gave for new rows. Run this with
`OPENBLAS_CORETYPE=Haswell`, the matrix routines with which the test computes them again.
"""

import json
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr
from scipy import stats

import trustkit as tk
from tests.saved.examples import KINDS, SHAPES, example, of_kind, of_shape, uniforms

SAVED = Path(__file__).parent
CLASS_METHODS = ("platt", "temperature", "isotonic", "histogram", "bbq")


def make_results():
    """One small result of each layout."""
    x, y, normal = example()
    plane, size = x[["größe", "深さ"]], x["größe"].to_numpy()
    other = tk.Normal(size, std=1)
    other_kinds = {
        "classes": (np.where(y > 0, "sì", "no"), tk.Probabilities(size, classes=["no", "sì"])),
        "ensemble": (y, tk.Ensemble(np.sin(np.arange(320)).reshape(80, 4))),
        "interval": (y, tk.Interval(-size, size, level=0.5)),
        "distribution": (np.round(abs(y)), tk.Distribution(stats.poisson(1 + size))),
        "outputs": (np.c_[y, y[::-1]], tk.Normal(plane, cov=[[1, 0.5], [0.5, 1]])),
    }
    groups, audit = tk.group_regions(x["città"]), tk.audit(x, y, normal, n_resamples=39, rng=0)
    return {
        "tessellation": tk.tessellate(plane),
        "intervals": tk.interval_regions(x["größe"], size, window=3, min_samples=20),
        "merged": tk.merge_regions(tk.tessellate(plane), size, min_cells=3),
        "voronoi": tk.trust_regions(plane, y, normal, other, rng=0),
        "kdtree": tk.score_regions(tk.kdtree_regions(plane), y, normal, rng=0),
        "balltree": tk.score_regions(tk.balltree_regions(plane), y, normal, rng=0),
        **{
            f"groups_{k}": tk.score_regions(groups, *pair, rng=0) for k, pair in other_kinds.items()
        },
        "audit": audit,
        "remeasured": tk.remeasure(audit, x, y, normal, rng=0),
        "comparison": tk.compare(x, y, {"più": normal, "新": other}, audit=False),
        "elce_test": tk.elce_test(x, y, normal, n_resamples=39, rng=0),
        "elce_comparison": tk.compare_elce(x, y, normal, other, rng=0),
        "local_recalibrator": tk.LocalRecalibrator().fit(x, y, normal).to_dataset(),
        "global_recalibrator": tk.GlobalRecalibrator(method="variance")
        .fit(x, y, normal)
        .to_dataset(),
    }


def more_results():
    """Every rule, link and method. A name ends in the example that the result was made from."""
    results = {f"audit-{name}": audit_of(name) for name in (*SHAPES, *KINDS)}
    fixes = {("local", kind): tk.LocalRecalibrator() for kind in KINDS}
    for kind in ("normal", "binary"):
        fixes["ridge", kind] = tk.LocalRecalibrator(method="ridge", bandwidth=3)
    for kind in KINDS:
        for method in CLASS_METHODS if kind in ("binary", "classes") else ["variance"]:
            fixes[method, kind] = tk.GlobalRecalibrator(method=method)
    for (method, kind), fix in fixes.items():
        results[f"{method}-{kind}"] = fix.fit(
            *of_kind(kind, 300 if kind in ("binary", "classes", "interval") else 110)
        ).to_dataset()
    return results


def audit_of(name):
    x, y, prediction = rows_of(f"audit-{name}")
    reference = None
    if name == "Near_any_row":  # a region of Voronoi cells
        reference = tk.Normal(SHAPES[name][1](*x.T) + uniforms(len(x))[4] / 100, std=1)
    return tk.audit(x, y, prediction, reference, n_resamples=99, rng=0)


def rows_of(name, **which):
    """The rows behind a file, or with `n` and `start` new rows like them."""
    source = name.partition("-")[2]
    if not source:
        return example()
    return (of_shape if source in SHAPES else of_kind)(source, **which)


def answers(name, saved):
    """What a loaded result gives for new rows, the last of which lies far outside."""
    kind = saved.attrs["trustkit_result"]
    x, _, prediction = rows_of(name, n=12 if kind == "recalibrator" else 200, start=5000)
    x = x.copy()
    getattr(x, "iloc", x)[-1, 0] = 50
    if kind == "recalibrator":
        fix = getattr(tk, saved["recalibrator"].item()).from_dataset(saved)
        groups = np.arange(len(x)) % 2
        tables = {
            "bias": fix.bias(x, prediction),
            "group_bias": fix.group_bias(x, prediction, groups),
        }
        found = {f"{k}.{v}": table[v].values for k, table in tables.items() for v in table}
        return found | numbers_of(fix.recalibrate(x, prediction))
    if kind in ("regions", "scored", "audit", "comparison") and name != "remeasured":
        return {"locate": tk.locate(saved, x, prediction=prediction).values}
    return {}


def numbers_of(prediction):
    if isinstance(prediction, tk.Distribution):
        return {"mean": prediction.mean, "cdf": prediction.frozen.cdf(3)}
    members = {
        tk.Normal: ["mean", "std", "cov"],
        tk.Probabilities: ["p"],
        tk.Ensemble: ["samples"],
        tk.Interval: ["lower", "upper"],
        tk.Quantiles: ["values"],
    }
    return {name: getattr(prediction, name) for name in members[type(prediction)]}


def add_if_missing(name, result):
    path = SAVED / f"format_{result.attrs['trustkit_format']}" / f"{name}.nc"
    path.parent.mkdir(exist_ok=True)
    if not path.exists():
        result.to_netcdf(path)
    record = path.with_name("answers.json")
    known = json.loads(record.read_text()) if record.exists() else {}
    known.setdefault(name, answers(name, xr.load_dataset(path)))
    dump = partial(json.dumps, default=np.ndarray.tolist, separators=(",", ":"))
    record.write_text("{\n" + ",\n".join(f'"{k}":{dump(v)}' for k, v in known.items()) + "\n}\n")


if __name__ == "__main__":
    for name, result in (make_results() | more_results()).items():
        add_if_missing(name, result)
