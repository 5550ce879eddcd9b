"""How the saved files were made: `python -m tests.saved.recipe` adds any that are missing.

A file that exists is never rewritten, since it stands for what users have saved.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import trustkit as tk
from trustkit.support.results import FORMAT


def example():
    """Rows without random draws, so that they are the same in every version of NumPy."""
    k = np.arange(1, 81)
    x = pd.DataFrame({"größe": k * 0.618 % 1, "深さ": k * 0.414 % 1}, index=[f"é{i}" for i in k])
    x["città"] = np.where(k % 3, "Zürich", "東京")
    y = stats.norm.ppf(k * 0.7321 % 1) + 3 * (k % 3 == 0)
    return x, y, tk.Normal(np.zeros(80), std=1)


def make_results():
    x, y, normal = example()
    plane, size = x[["größe", "深さ"]], x["größe"].to_numpy()
    other_kinds = {
        "classes": (np.where(y > 0, "sì", "no"), tk.Probabilities(size, classes=["no", "sì"])),
        "ensemble": (y, tk.Ensemble(np.sin(np.arange(320)).reshape(80, 4))),
        "interval": (y, tk.Interval(-size, size, level=0.5)),
        "distribution": (np.round(abs(y)), tk.Distribution(stats.poisson(1 + size))),
        "outputs": (np.c_[y, y[::-1]], tk.Normal(plane, cov=[[1, 0.5], [0.5, 1]])),
    }
    groups = tk.group_regions(x["città"])
    return {
        "tessellation": tk.tessellate(plane),
        "intervals": tk.interval_regions(x["größe"], size, window=3, min_samples=20),
        "voronoi": tk.trust_regions(plane, y, normal, tk.Normal(size, std=1), rng=0),
        "kdtree": tk.score_regions(tk.kdtree_regions(plane), y, normal, rng=0),
        "balltree": tk.score_regions(tk.balltree_regions(plane), y, normal, rng=0),
        **{
            f"groups_{k}": tk.score_regions(groups, *pair, rng=0) for k, pair in other_kinds.items()
        },
        "audit": tk.audit(x, y, normal, n_resamples=39, rng=0),
        "elce_test": tk.elce_test(x, y, normal, n_resamples=39, rng=0),
        "local_recalibrator": tk.LocalRecalibrator().fit(x, y, normal).to_dataset(),
        "global_recalibrator": tk.GlobalRecalibrator(method="variance")
        .fit(x, y, normal)
        .to_dataset(),
    }


if __name__ == "__main__":
    folder = Path(__file__).parent / f"format_{FORMAT}"
    folder.mkdir(exist_ok=True)
    for name, result in make_results().items():
        if not (path := folder / f"{name}.nc").exists():
            result.to_netcdf(path)
