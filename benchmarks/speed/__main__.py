"""Every speed target, each figure beside its baseline from the same run.

    python -m benchmarks.speed [PART ...]

The parts are elce, regions, merging, tables, recalibrator, audit, scaling, lessons and slider.
Each figure comes from a process of its own, after one small call that loads compiled code. Short
calls are repeated and the least CPU time counts. Peak memory is the whole process's, with input.
"""

import argparse
import os
import platform
import tempfile
import time
from pathlib import Path

from benchmarks.recalibration.peers import HAS_MCGRAD
from benchmarks.speed.memory import as_megabytes
from benchmarks.speed.tables import FILES
from benchmarks.speed.timing import timed
from benchmarks.speed.workloads import PUBLIC
from trustkit.datasets.downloads import cached_path

DENSE = ("dense", 4000)
MILLION = 1_000_000


def line(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names: str) -> None:
    print()
    line(*names)
    line(*["---"] * len(names))


def compare(
    name: str, n_rows: int, baseline: tuple[str, int], most: float, megabytes: float | None = None
) -> None:
    ours, theirs = timed(name, n_rows), timed(*baseline)
    ratio = ours.seconds / theirs.seconds
    is_met = ratio <= most and (megabytes is None or ours.megabytes < megabytes)
    line(
        f"{name}, {n_rows:,} rows",
        f"{ours.seconds:.3g}",
        f"{baseline[0]}, {baseline[1]:,} rows",
        f"{theirs.seconds:.3g}",
        f"{ratio:.3g}",
        f"{ours.megabytes:.0f}",
        f"{most:g}" + (f", {megabytes:g} MB" if megabytes else ""),
        "yes" if is_met else "NO",
    )


def elce() -> None:
    compare("one bandwidth", 4000, DENSE, 1 / 5)
    compare("elce_test", 4000, DENSE, 2)
    compare("elce_test", MILLION, DENSE, 150, megabytes=2000)


def regions() -> None:
    for n_rows in (100_000, MILLION):
        compare("trust_regions", n_rows, ("Voronoi", n_rows), 1, megabytes=2000)


def merging() -> None:
    compare("rescore", 100_000, ("Voronoi", 100_000), 0.05)
    compare("merge and score, independent", 100_000, ("Voronoi", 100_000), 0.05)
    compare("merge and score", 100_000, ("Voronoi", 100_000), 0.05)


def tables() -> None:
    for name in FILES:
        compare(f"read_table, {name}", 200_000, (f"read_csv, {name}", 200_000), 5)


def recalibrator() -> None:
    for n_rows, times_dense in ((5000, 2), (100_000, 20)):
        target = (("MCGrad", n_rows), 1) if HAS_MCGRAD else (DENSE, times_dense)
        compare("LocalRecalibrator.fit", n_rows, *target)


def audit() -> None:
    compare("audit", 100_000, DENSE, 50)


def scaling() -> None:
    for name in PUBLIC:
        compare(name, MILLION, (name, 100_000), 20)


def lessons() -> None:
    header("Lesson", "First picture, s", "Whole, s", "Peak MB", "Target", "Met")
    for path in sorted(Path(__file__).parents[2].glob("notebooks/[0-9]*.ipynb")):
        _time_lesson(path)


def _time_lesson(path: Path) -> None:
    """From a cold kernel to the first output that is a picture."""
    import nbformat
    from nbclient import NotebookClient

    lesson = nbformat.read(path, as_version=4)
    needs = lesson.metadata.get("trustkit", {}).get("data", [])
    if not all(cached_path(name).exists() for name in needs):
        return line(path.stem, "", "", "", "", "not run: see `make data`")
    report = "import resource; print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    lesson.cells.append(nbformat.v4.new_code_cell(report))
    pictures = []

    def note_picture(cell: nbformat.NotebookNode, **_: object) -> None:
        formats = {name for output in cell.outputs for name in output.get("data", {})}
        if "application/vnd.jupyter.widget-view+json" in formats:
            pictures.append(time.perf_counter() - start)

    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        client = NotebookClient(lesson, on_cell_executed=note_picture)
        client.execute(cwd=folder)
    whole, peak = time.perf_counter() - start, as_megabytes(int(lesson.cells[-1].outputs[0].text))
    is_met = "yes" if pictures[0] <= 10 and peak < 1000 else "NO"
    line(path.stem, f"{pictures[0]:.1f}", f"{whole:.0f}", f"{peak:.0f}", "10 s, 1000 MB", is_met)


def slider() -> None:
    from benchmarks.speed import slider

    print()
    slider.main(list(slider.TARGETS))


def main() -> None:
    ratios = (elce, regions, merging, tables, recalibrator, audit, scaling)
    parts = {part.__name__: part for part in (*ratios, lessons, slider)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="all by default")
    chosen = set(parser.parse_args().parts or parts)
    if unknown := chosen - set(parts):
        parser.error(f"there is no part {sorted(unknown)}; choose from {list(parts)}")
    os.environ["TQDM_DISABLE"] = "1"
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    if any(parts[name] in ratios for name in chosen):
        header("Work", "Seconds", "Baseline", "Seconds", "Ratio", "Peak MB", "At most", "Met")
    for name, part in parts.items():
        if name in chosen:
            part()


if __name__ == "__main__":
    main()
