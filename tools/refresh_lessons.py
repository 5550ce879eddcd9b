"""Run lessons and save them with their outputs.

    python -m tools.refresh_lessons [notebook ...] [--pictures FOLDER]

Each figure and explorer keeps its still picture, but not its widget, whose number differs from run
to run. A lesson that fails, or grows too large, is left as it was.
"""

import argparse
import base64
import os
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

ROOT = Path(__file__).resolve().parents[1]
LESSONS = sorted(ROOT.glob("notebooks/[0-9]*.ipynb"))
MAX_BYTES = 1_500_000
WIDGET = "application/vnd.jupyter.widget-view+json"
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def run(path: Path, **environment: str) -> nbformat.NotebookNode:
    """Run a lesson in a folder of its own, so that the files it writes land nowhere else."""
    lesson = nbformat.read(path, as_version=4)
    lesson.metadata.kernelspec = KERNEL
    lesson.metadata.pop("widgets", None)
    client = NotebookClient(
        lesson, store_widget_state=False, record_timing=False, coalesce_streams=True
    )
    with tempfile.TemporaryDirectory() as folder:
        # Whether a progress bar appears depends on the machine's speed.
        client.execute(cwd=folder, env=os.environ | environment | {"TQDM_DISABLE": "1"})
    for cell in lesson.cells:
        for output in cell.get("outputs", []):
            output.get("data", {}).pop(WIDGET, None)
    return lesson


def save(lesson: nbformat.NotebookNode, path: Path) -> None:
    content = (nbformat.writes(lesson) + "\n").encode()
    if len(content) > MAX_BYTES:
        raise ValueError(f"It would take {len(content):,} bytes; the limit is {MAX_BYTES:,}.")
    path.write_bytes(content)
    print(f"{path.name}: {len(content) / 1000:.0f} kB")


def export_pictures(lesson: nbformat.NotebookNode, stem: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, cell in enumerate(lesson.cells):
        for position, output in enumerate(cell.get("outputs", [])):
            if png := output.get("data", {}).get("image/png"):
                (folder / f"{stem}_{index:02}_{position}.png").write_bytes(base64.b64decode(png))


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("notebooks", nargs="*", type=Path, help="default: every lesson")
    parser.add_argument("--pictures", type=Path, help="also write each PNG into this folder")
    options, failed = parser.parse_args(arguments), False
    for path in options.notebooks or LESSONS:
        try:
            lesson = run(path)
            if options.pictures:
                export_pictures(lesson, path.stem, options.pictures)
            save(lesson, path)
        except (CellExecutionError, ValueError) as error:
            print(f"{path.name} was not saved. {error}", file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
