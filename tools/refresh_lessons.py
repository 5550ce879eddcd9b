"""Run lessons in real JupyterLab and save them with a picture of every figure and explorer.

    python tools/refresh_lessons.py [notebook ...] [--pictures FOLDER]

A saved output holds a PNG and stable text in place of its widget, so that it shows without a
kernel and nbval can compare it. A lesson that fails, or grows too large, is left as it was.
"""

import argparse
import base64
import io
import sys
import tempfile
from pathlib import Path

import nbformat
from live_jupyter import LiveNotebook, Server, chromium, holds_figures, new_page, serve
from PIL import Image, ImageOps
from playwright.sync_api import Browser, Locator

LESSONS = Path(__file__).resolve().parent.parent / "notebooks"
MAX_BYTES = 1_500_000
SCALE = 1.5  # Sharp on a projector, at about twice the bytes.
PALEST_INK = 215  # The next cell's border, which a screenshot can catch, is paler.
WIDGET = "application/vnd.jupyter.widget-view+json"
KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


def photograph(output: Locator) -> tuple[bytes, int]:
    """A PNG of an output without its empty margin, and its width on the page."""
    image = Image.open(io.BytesIO(output.screenshot())).convert("RGB")
    ink = image.convert("L").point(lambda grey: grey < PALEST_INK).getbbox()
    image = ImageOps.expand(image.crop(ink), border=6, fill="white")
    png = io.BytesIO()
    image.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(png, "PNG", optimize=True)
    return png.getvalue(), round(image.width / SCALE)


def run_cell(live: LiveNotebook, index: int) -> list[nbformat.NotebookNode]:
    outputs = []
    for position, output in enumerate(live.run(index)):
        if holds_figures(output):
            png, width = photograph(live.output(index, position))
            output["data"]["image/png"] = base64.b64encode(png).decode()
            output["metadata"] = {"image/png": {"width": width}}
        output.get("data", {}).pop(WIDGET, None)
        outputs.append(nbformat.from_dict(output))
    return outputs


def refresh(path: Path, browser: Browser, server: Server) -> nbformat.NotebookNode:
    """Run a copy of a lesson, so that the files it writes do not land beside the original."""
    lesson = nbformat.read(path, as_version=4)
    lesson.metadata.kernelspec = KERNEL
    lesson.metadata.pop("widgets", None)
    code = {index: cell for index, cell in enumerate(lesson.cells) if cell.cell_type == "code"}
    for cell in code.values():
        cell.outputs = []
    nbformat.write(lesson, server.folder / path.name)

    page = new_page(browser, width=1280, height=2000, scale=SCALE)
    live = LiveNotebook(page, server, path.name)
    try:
        for count, (index, cell) in enumerate(code.items(), start=1):
            cell.outputs = run_cell(live, index)
            cell.execution_count = count
    finally:
        live.close()
    return lesson


def save(lesson: nbformat.NotebookNode, path: Path) -> None:
    content = (nbformat.writes(lesson) + "\n").encode()
    if len(content) > MAX_BYTES:
        raise RuntimeError(f"It would take {len(content):,} bytes; the limit is {MAX_BYTES:,}.")
    path.write_bytes(content)
    print(f"{path.name}: {len(content) / 1000:.0f} kB")


def export_pictures(lesson: nbformat.NotebookNode, stem: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for index, cell in enumerate(lesson.cells):
        for position, output in enumerate(cell.get("outputs", [])):
            if png := output.get("data", {}).get("image/png"):
                (folder / f"{stem}_{index:02}_{position}.png").write_bytes(base64.b64decode(png))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("notebooks", nargs="*", type=Path, help="default: every lesson")
    parser.add_argument("--pictures", type=Path, help="also write each PNG into this folder")
    arguments = parser.parse_args()
    failed = False
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(Path(folder)) as server,
        chromium() as browser,
    ):
        for path in arguments.notebooks or sorted(LESSONS.glob("[0-9]*.ipynb")):
            try:
                lesson = refresh(path, browser, server)
                if arguments.pictures:
                    export_pictures(lesson, path.stem, arguments.pictures)
                save(lesson, path)
            except RuntimeError as error:
                print(f"{path.name} was not saved. {error}", file=sys.stderr)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
