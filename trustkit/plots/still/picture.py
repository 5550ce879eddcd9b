"""Several figures side by side in one small PNG."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any

from bokeh import models
from PIL import Image, ImageDraw, ImageOps

from trustkit.plots.still.panel import SHARPNESS, panel_of
from trustkit.plots.style import MUTED

MAX_BYTES = 200_000  # A notebook holds a third more, as text.
PAGE_WIDTH = 1060  # That of JupyterLab's outputs on a laptop.


def still_output(
    *blocks: Sequence[Any], columns: int | None = None, note: str = ""
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The data and metadata of a notebook's output.

    Each block begins a new row, and its figures wrap as on the page, or after so many `columns`.
    Figures in a list or in one of Bokeh's layouts stand above each other.
    """
    rows = [row for figures in blocks for row in _rows(figures, columns)]
    picture = _above_each_other([_side_by_side(row) for row in rows])
    if note:
        picture = ImageOps.expand(picture, (0, 0, 0, 26), "white")
        ImageDraw.Draw(picture).text((8, picture.height - 24), note, MUTED, font_size=17)
    metadata = {"image/png": {"width": round(picture.width / SHARPNESS)}}
    return {"image/png": _small_png(picture)}, metadata


def _rows(figures: Sequence[Any], columns: int | None) -> list[list[Image.Image]]:
    rows: list[list[Image.Image]] = [[]]
    for figure in figures:
        stack = _above_each_other([panel_of(plot) for plot in _plots_in(figure)])
        row = rows[-1]
        is_too_wide = sum(image.width for image in [*row, stack]) > PAGE_WIDTH * SHARPNESS
        if row and (len(row) == columns or is_too_wide):
            rows.append([])
        rows[-1].append(stack)
    return rows


def _plots_in(figure: Any) -> Iterator[models.Plot]:
    if isinstance(figure, models.Plot):
        yield figure
    children = figure if isinstance(figure, list) else getattr(figure, "children", ())
    for child in children:
        is_in_grid = isinstance(child, tuple)  # then it comes with its row and column
        yield from _plots_in(child[0] if is_in_grid else child)


def _side_by_side(images: Sequence[Image.Image]) -> Image.Image:
    width = sum(image.width for image in images)
    height = max((image.height for image in images), default=0)
    whole, left = _white(width, height), 0
    for image in images:
        whole.paste(image, (left, 0))
        left += image.width
    return whole


def _above_each_other(images: Sequence[Image.Image]) -> Image.Image:
    width = max((image.width for image in images), default=0)
    height = sum(image.height for image in images)
    whole, top = _white(width, height), 0
    for image in images:
        whole.paste(image, (0, top))
        top += image.height
    return whole


def _white(width: int, height: int) -> Image.Image:
    return Image.new("RGB", (max(width, 1), max(height, 1)), "white")


def _small_png(picture: Image.Image) -> bytes:
    """The picture in 256 colours, shrunk until it takes at most `MAX_BYTES`."""
    while True:
        file = BytesIO()
        picture.quantize(method=Image.Quantize.MAXCOVERAGE).save(file, "PNG")
        if file.tell() <= MAX_BYTES:
            return file.getvalue()
        picture = picture.resize((picture.width * 3 // 4, picture.height * 3 // 4))
