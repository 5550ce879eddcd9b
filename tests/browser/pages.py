"""Reading and pointing at the figures on a page, as a user's eye and hand would."""

import base64
import io
import time

import numpy as np
from PIL import Image
from playwright.sync_api import Locator

from tools.live_jupyter import PATIENCE

PLOT = """el.closest('.trustkit-figures').bokehDocument.views_manager.roots
    .find((view) => el.contains(view.el))"""


def figure(output: Locator, index: int = 0) -> Locator:
    return output.get_by_role("figure").nth(index)


def picture(figure: Locator) -> str:
    """What is painted on a figure's canvases, without the tooltips and toolbar above them."""
    return figure.evaluate(f"(el) => {PLOT}.canvas_view.compose().canvas.toDataURL()")


def pixels(figure: Locator) -> np.ndarray:
    png = base64.b64decode(picture(figure).partition(",")[2])
    return np.asarray(Image.open(io.BytesIO(png)), dtype=int)


def point_at(figure: Locator, x: float, y: float) -> None:
    """Put the mouse on a point, given in the units of the axes."""
    figure.scroll_into_view_if_needed()
    left, top = figure.evaluate(
        f"""(el, [x, y]) => {{
            const plot = {PLOT}, box = plot.canvas_view.el.getBoundingClientRect();
            const {{ x_scale, y_scale }} = plot.frame;
            return [box.left + x_scale.compute(x), box.top + y_scale.compute(y)];
        }}""",
        [x, y],
    )
    figure.page.mouse.move(left - 1, top)
    figure.page.mouse.move(left, top)


def tap(figure: Locator, x: float, y: float) -> None:
    point_at(figure, x, y)
    figure.page.mouse.down()
    figure.page.mouse.up()


def eventually(condition) -> None:
    deadline = time.monotonic() + PATIENCE / 3
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.05)
