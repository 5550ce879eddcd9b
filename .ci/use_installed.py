"""Use an installed trustkit as a newcomer would. Run it from an empty folder."""

import sys
from pathlib import Path

import xarray as xr

import trustkit as tk

assert Path(tk.__file__).is_relative_to(sys.prefix), f"{tk.__file__} is not an installed copy"

data = tk.datasets.voronoi_experiment()
svi = tk.Normal(data.svi_mean, std=data.svi_std)
nuts = tk.Normal(data.nuts_mean, std=data.nuts_std)

tk.audit(data.x, data.y, svi, rng=0).to_netcdf("audit.nc")
audit = xr.load_dataset("audit.nc")
assert audit.overall_pvalue < 0.05

tk.report(audit, "audit.html")
assert "miscalibrated" in Path("audit.html").read_text(encoding="utf-8")

regions = tk.trust_regions(data.x, data.y, svi, nuts)
for result in (audit, regions, tk.elce_test(data.x, data.y, svi, rng=0)):
    explorer = tk.explore(result)
    assert "application/vnd.jupyter.widget-view+json" in str(explorer._repr_mimebundle_())
    assert "openOffline" in explorer.to_html(max_bytes=0)

assert tk.plots.region_map(regions)._repr_mimebundle_()[0]["image/png"].startswith(b"\x89PNG")

print(f"trustkit works from {Path(tk.__file__).parent}")
