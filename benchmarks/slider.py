"""From a key press on a slider to the painted frame, in real JupyterLab.

    python -m benchmarks.slider [rows ...]

The baseline is an empty round trip: the same kind of slider, moving a line of two points. Its
steps alternate with the explorer's, so that both meet the same load.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from tools.live_jupyter import LiveNotebook, chromium, new_page, serve, write_notebook

TARGETS = {3_000: 2, 100_000: 4}  # At most this many empty round trips.
KEYS = (["ArrowRight"] * 4 + ["ArrowLeft"] * 8 + ["ArrowRight"] * 4) * 2

# A step ends with the frame after the last repaint of any figure. Quiet shows which was the last.
TIME_STEP = """
async (output, key) => {
  const doc = output.querySelector(".trustkit-figures").bokehDocument
  const plots = [...doc.views_manager.all_views()].filter((view) => view.repainted)
  let painted = null
  const note = () => requestAnimationFrame(() => (painted = performance.now()))
  plots.forEach((plot) => plot.repainted.connect(note))
  const start = performance.now()
  output.querySelector(".noUi-handle").dispatchEvent(new KeyboardEvent("keydown", { key }))
  while (painted === null || performance.now() - painted < 250) {
    if (performance.now() - start > 60000) throw new Error("The picture never changed.")
    await new Promise((go) => setTimeout(go, 50))
  }
  plots.forEach((plot) => plot.repainted.disconnect(note))
  return painted - start
}
"""


def empty_round_trip() -> Any:
    import ipywidgets
    from bokeh.plotting import figure

    from trustkit.widgets.bridge import BokehView

    plot = figure(width=400, height=200, x_range=(0, 1), y_range=(0, 20))
    source = plot.line([0, 1], [0, 0]).data_source
    slider = ipywidgets.SelectionSlider(options=range(20), value=10)
    slider.observe(lambda change: source.data.update(y=[0, change["new"]]), "value")
    return ipywidgets.VBox([slider, BokehView([plot], is_steered=True)])


def explorer(kind: str, n_rows: int) -> Any:
    """A bump of extra noise that the reference knows of, and noisy distances: ragged regions."""
    import trustkit as tk

    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, (n_rows, 2))
    noise = 1 + 2 * np.exp(-((x - 1) ** 2).sum(axis=1))
    y, base = rng.normal(0, noise), tk.Normal(np.zeros(n_rows), std=1)
    if kind == "ELCE":
        return tk.explore(tk.elce_test(x, y, base, rng=1))
    drift = 0.03 * (x**2).sum(axis=1) * rng.normal(1, 0.1, n_rows)
    return tk.explore(tk.trust_regions(x, y, base, tk.Normal(drift, std=noise), rng=1))


def time_steps(live: LiveNotebook, cell: int) -> np.ndarray:
    """Milliseconds, as (step, 2): the empty round trip in cell 1, and the explorer in `cell`."""
    outputs = [live.output(index, -1) for index in (1, cell)]
    return np.array([[output.evaluate(TIME_STEP, key) for output in outputs] for key in KEYS])


def main(sizes: list[int]) -> None:
    cases = [(kind, n_rows) for n_rows in sizes for kind in ("Voronoi", "ELCE")]
    root = str(Path(__file__).parents[1])
    cells = [f"import sys; sys.path.append({root!r}); from benchmarks.slider import *"]
    cells += ["empty_round_trip()", *(f"explorer{case}" for case in cases)]
    print(
        "| Explorer | Rows | Median ms | 90% ms | Empty ms | Ratio | Target |",
        "|---" * 7 + "|",
        sep="\n",
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(Path(folder)) as server,
        chromium() as browser,
    ):
        write_notebook(server.folder / "slider.ipynb", cells)
        live = LiveNotebook(new_page(browser, height=1500), server, "slider.ipynb")
        live.run(0)
        live.run(1)
        for cell, (kind, n_rows) in enumerate(cases, start=2):
            live.run(cell)
            times = time_steps(live, cell)
            (empty, full), slow = np.median(times, axis=0), np.quantile(times[:, 1], 0.9)
            print(
                f"| {kind} | {n_rows:,} | {full:.0f} | {slow:.0f} | {empty:.0f} "
                f"| {full / empty:.1f} | {TARGETS.get(n_rows, '')} |",
                flush=True,
            )
            live.command("notebook:clear-cell-output")
        live.close()


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or list(TARGETS))
