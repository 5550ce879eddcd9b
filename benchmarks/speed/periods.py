"""What it costs to show a large monitor: its report, its saved explorer, and a step of the slider.

    python -m benchmarks.speed.periods

CPU times are given as ratios to that of the monitor itself, in the same run.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import Browser

import trustkit as tk
from benchmarks.simulations.streams import features
from benchmarks.speed.slider import TIME_STEP
from tools.live_jupyter import chromium, new_page, wait_until_drawn

SIZES = [(200, 50), (100_000, 10)]  # periods, and the rows in each
N_STEPS = 16


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def step_milliseconds(browser: Browser, path: Path) -> float:
    """The median time from a step of the slider to the painted frame, with no kernel."""
    page = new_page(browser)
    page.goto(path.as_uri())
    page.wait_for_selector(".trustkit[data-state=drawn]")
    wait_until_drawn(page)
    return float(np.median([page.locator("body").evaluate(TIME_STEP, 1) for _ in range(N_STEPS)]))


def measure(n_periods: int, n_each: int, browser: Browser, folder: Path) -> str:
    rng, period = np.random.default_rng(0), np.arange(n_periods).repeat(n_each)
    x = features(rng, len(period))
    y = rng.normal(1.0 * ((period >= n_periods // 2) & (x["depot"] == "North")))
    prediction = tk.Normal(np.zeros(len(y)), std=1)
    report, saved = folder / "report.html", folder / "saved.html"

    result, monitoring = timed(lambda: tk.monitor(x, y, prediction, time=period))
    _, reporting = timed(lambda: tk.report(result, report))
    _, saving = timed(lambda: tk.explore(result).save(saved))
    return (
        f"{n_periods:,} periods of {n_each} rows, monitored in {monitoring:.1f} s. "
        f"Report: {reporting / monitoring:.2f} times that, {report.stat().st_size / 1e6:.1f} MB. "
        f"Saved explorer: {saving / monitoring:.2f} times, {saved.stat().st_size / 1e6:.1f} MB. "
        f"A step: {step_milliseconds(browser, saved):.0f} ms."
    )


def main() -> None:
    with chromium() as browser, tempfile.TemporaryDirectory() as folder:
        for n_periods, n_each in SIZES:
            print(measure(n_periods, n_each, browser, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
