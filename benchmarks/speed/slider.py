"""The explorers' speed in real JupyterLab: the first picture, and from key press to painted frame.

    python -m benchmarks.speed.slider [rows ...] [--against CHECKOUT]

The slider's baseline is a bare round trip: an ipywidgets slider that has the kernel move a line of
two points, on a figure with no axes. Its steps alternate with the explorer's, so that both meet the
same load. `--against` names a checkout of another version, whose first picture is timed too.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import Browser

from tools.live_jupyter import LiveNotebook, Server, chromium, new_page, serve, write_notebook

ROOT = Path(__file__).parents[2]
TARGETS = {3_000: 0.75, 100_000: 1.25}  # At most this many bare round trips.
STEPS = [1] * 4 + [-1] * 8 + [1] * 4
N_FIRST_PICTURES = 3

# A step ends with the frame after the last repaint of any figure. Quiet shows which was the last.
TIME_STEP = """
async (output, step) => {
  const doc = output.querySelector(".trustkit").bokehDocument
  const plots = [...doc.views_manager.all_views()].filter((view) => view.repainted)
  const [ours, widget] = ["input[type=range]", ".noUi-handle"].map((s) => output.querySelector(s))
  let painted = null
  const note = () => requestAnimationFrame(() => (painted = performance.now()))
  plots.forEach((plot) => plot.repainted.connect(note))
  const start = performance.now()
  ours?.stepUp(step), ours?.dispatchEvent(new Event("input"))
  widget?.dispatchEvent(new KeyboardEvent("keydown", { key: step > 0 ? "Right" : "Left" }))
  while (painted === null || performance.now() - painted < 300) {
    if (performance.now() - start > 60000) throw new Error("The picture never changed.")
    await new Promise((go) => setTimeout(go, 50))
  }
  plots.forEach((plot) => plot.repainted.disconnect(note))
  return painted - start
}
"""
TIME_FIRST_PICTURE = """
async () => {
  jupyterapp.shell.currentWidget.content.activeCellIndex = 1
  const start = performance.now()
  jupyterapp.commands.execute("notebook:run-cell")
  const views = () => document.querySelector("[data-state=drawn]")?.bokehDocument.views_manager
  while (!views()?.roots.every((view) => view.is_idle)) await new Promise((go) => setTimeout(go, 9))
  await new Promise(requestAnimationFrame)
  return (performance.now() - start) / 1000
}
"""
RESULT = """
import numpy as np, trustkit as tk

def result(kind, n_rows):
    "A bump of extra noise that the reference knows of, and noisy distances: ragged regions."
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, (n_rows, 2))
    noise = 1 + 2 * np.exp(-((x - 1) ** 2).sum(axis=1))
    y, base = rng.normal(0, noise), tk.Normal(np.zeros(n_rows), std=1)
    if kind == "ELCE":
        return tk.elce_test(x, y, base, rng=1)
    drift = 0.03 * (x**2).sum(axis=1) * rng.normal(1, 0.1, n_rows)
    return tk.trust_regions(x, y, base, tk.Normal(drift, std=noise), rng=1)
"""


def bare_round_trip() -> Any:
    import ipywidgets
    from bokeh.plotting import figure

    from trustkit.widgets.bridge import BokehView

    bare = {"x_axis_type": None, "y_axis_type": None, "toolbar_location": None}
    plot = figure(width=400, height=100, x_range=(0, 1), y_range=(0, 20), **bare)
    source = plot.line([0, 1], [0, 0]).data_source
    slider = ipywidgets.SelectionSlider(options=range(20), value=10)
    slider.observe(lambda change: source.data.update(y=[0, change["new"]]), "value")
    return ipywidgets.VBox([slider, BokehView([plot])])


def notebook(browser: Browser, server: Server, root: Path, cells: list[str]) -> LiveNotebook:
    """A fresh page and kernel, in which the first cell has run with the trustkit of `root`."""
    opening = f"import sys; sys.path.insert(0, {str(root)!r}){RESULT}"
    write_notebook(server.folder / "timed.ipynb", [opening + cells[0], *cells[1:]])
    live = LiveNotebook(new_page(browser, height=1500), server, "timed.ipynb")
    live.run(0)
    return live


def first_picture(browser: Browser, server: Server, root: Path) -> float:
    """Seconds from running the cell, with Bokeh not yet loaded in the kernel or in the page."""
    live = notebook(browser, server, root, ["r = result('Voronoi', 3000)", "tk.explore(r)"])
    seconds = live.page.evaluate(TIME_FIRST_PICTURE)
    live.close()
    return seconds


def print_steps(browser: Browser, server: Server, sizes: list[int]) -> None:
    cases = [(kind, n_rows) for n_rows in sizes for kind in ("Voronoi", "ELCE")]
    cells = ["from benchmarks.speed.slider import bare_round_trip", "bare_round_trip()"]
    live = notebook(browser, server, ROOT, cells + [f"tk.explore(result{c})" for c in cases])
    live.run(1)
    print("| Explorer | Rows | ms | Kernel busy, ms | Bare, ms | Ratio | Target |\n" + "|---" * 7)
    for cell, (kind, n_rows) in enumerate(cases, start=2):
        live.run(cell)
        outputs = [live.output(index) for index in (1, cell)]
        times = [[output.evaluate(TIME_STEP, step) for output in outputs] for step in STEPS * 2]
        live.start("import time; time.sleep(600)")
        busy = np.median([outputs[1].evaluate(TIME_STEP, step) for step in STEPS])
        live.command("notebook:interrupt-kernel")
        bare, full = np.median(times, axis=0)
        numbers = f"{full:.0f} | {busy:.0f} | {bare:.0f} | {full / bare:.2f}"
        print(f"| {kind} | {n_rows:,} | {numbers} | {TARGETS.get(n_rows, '')} |", flush=True)
        live.command("notebook:clear-cell-output")
    live.close()


def main(sizes: list[int], against: Path | None = None) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(Path(folder)) as server,
        chromium() as browser,
    ):
        print_steps(browser, server, sizes)
        roots = [ROOT, against] if against else [ROOT]
        runs = [[first_picture(browser, server, r) for r in roots] for _ in range(N_FIRST_PICTURES)]
        for root, seconds in zip(roots, np.median(runs, axis=0), strict=True):
            print(f"First picture of 3,000 rows, by {root.name}: {seconds:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", type=int, default=list(TARGETS))
    parser.add_argument("--against", type=Path)
    options = parser.parse_args()
    main(options.rows, options.against)
