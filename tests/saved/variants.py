"""Results that lack a usual part, or have a rare one. None of them is frozen."""

import dask.array as da
import numpy as np
import pandas as pd

import trustkit as tk
from tests.saved.examples import example, of_kind, uniforms, with_gaps


def variants():
    x, y, normal = example()
    other = tk.Normal(x["größe"].to_numpy(), std=1)
    cube, line = uniforms(80)[:3].T, uniforms(80)[0]
    days = pd.DataFrame({"day": pd.date_range("2020", periods=80, tz="Europe/Oslo")})
    design = {"weights": 1 + np.arange(80) % 3, "clusters": np.arange(80) // 2}
    few = {"n_resamples": 39}

    def on_dask(values):
        return da.from_array(np.asarray(values), chunks=40)

    lazy_y, lazy_normal = on_dask(y), tk.Normal(on_dask(normal.mean), std=1)
    lazy_groups = tk.group_regions(on_dask(np.arange(80) % 2))
    without_x = tk.audit(None, y, normal, **few)
    return {
        "cells in 3D": tk.trust_regions(cube, y, normal, other),
        "cells on a line": tk.tessellate(line),
        "groups": tk.group_regions(x["città"]),
        "balls": tk.balltree_regions(cube),
        "scored intervals": tk.score_regions(tk.interval_regions(line, line), y, normal, **design),
        "groups on Dask": lazy_groups,
        "scored on Dask": tk.score_regions(lazy_groups, lazy_y, lazy_normal),
        "audit without x": without_x,
        "remeasured without x": tk.remeasure(without_x, None, y, normal),
        "audit of categories": tk.audit(x[["città"]], y, normal, **few),
        "audit of dates": tk.audit(days, y, normal, other, **design, **few),
        "audit of gaps": tk.audit(*with_gaps(200), nan_policy="keep", **few),
        "audit of classes": tk.audit(*of_kind("classes", 200), **few),
        "comparison without x": tk.compare(None, y, {"a": normal, "b": other}),
        "monitor": tk.monitor(x, y + 9, normal, time=days["day"].array, weights=design["weights"]),
        "monitor without x": tk.monitor(None, y, normal, time=np.arange(80) // 10),
        "test of a design": tk.elce_test(x, y, normal, **design, **few),
        "test on Dask": tk.elce_test(on_dask(cube), lazy_y, lazy_normal, bandwidth=1, **few),
    }
