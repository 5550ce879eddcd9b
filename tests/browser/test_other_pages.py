"""Notebook 7, Voila, the report, and the pictures that lessons are saved with."""

import base64
import io
import subprocess
import sys
from pathlib import Path

import nbformat
from PIL import Image
from playwright.sync_api import expect

import trustkit as tk
from tests.browser.pages import eventually, figure, picture
from tests.plots.cases import audited
from tools.live_jupyter import LiveNotebook, serve, wait_until_drawn, write_notebook

ROOT = Path(__file__).parents[2]
EXPLORER = f"""
import sys; sys.path.append({str(ROOT)!r})
import trustkit as tk; from tests.plots.cases import voronoi
tk.explore(voronoi(2000))
"""


def assert_the_slider_repaints(page):
    page.locator(".trustkit-figures").wait_for()
    wait_until_drawn(page)
    before = picture(figure(page))
    page.locator(".noUi-handle").first.press("ArrowLeft")
    expect(page.locator(".widget-readout").first).to_have_text("0.45")
    eventually(lambda: picture(figure(page)) != before)


def test_an_explorer_works_in_notebook_7(page, jupyter):
    write_notebook(jupyter.folder / "seven.ipynb", [EXPLORER])
    notebook = LiveNotebook(page, jupyter, "seven.ipynb", app="notebook")
    notebook.run(0)
    assert_the_slider_repaints(page)
    notebook.close()


def test_an_explorer_works_in_voila(page, tmp_path):
    with serve(tmp_path, voila=write_notebook(tmp_path / "page.ipynb", [EXPLORER])) as server:
        page.goto(server.url())
        assert_the_slider_repaints(page)
        page.close()


def test_a_report_draws_offline_and_keeps_odd_names_as_text(page, tmp_path):
    tk.report(audited(), tmp_path / "audit.html")
    page.goto((tmp_path / "audit.html").as_uri())
    page.wait_for_function("Bokeh.documents[0]?.is_idle")
    expect(page.locator("[role=figure] .bk-Canvas")).to_have_count(4)
    expect(page.locator("h3")).to_have_text(f"1. {audited().description.values[0]}")
    assert (page.evaluate("window.hit"), page.locator("img").count()) == (None, 0)


def test_a_refreshed_lesson_holds_its_picture_and_a_failing_one_is_left_alone(browser, tmp_path):
    lesson = write_notebook(
        tmp_path / "good.ipynb",
        [
            "import trustkit as tk\n"
            "plot = tk.plots.blank(title='Red')\n"
            "plot.quad(0, 1, 1, 0, color='red')\n"
            "tk.widgets.show(plot)"
        ],
    )
    failing = write_notebook(tmp_path / "bad.ipynb", ["1 / 0"])
    untouched = failing.read_bytes()
    command = [sys.executable, ROOT / "tools" / "refresh_lessons.py", lesson, failing]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (run.returncode, "ZeroDivisionError" in run.stderr) == (1, True)
    assert failing.read_bytes() == untouched

    [output] = nbformat.read(lesson, as_version=4).cells[0].outputs
    assert output.data.keys() == {"image/png", "text/plain"}
    assert output.data["text/plain"] == "<Figure: Red>"
    image = Image.open(io.BytesIO(base64.b64decode(output.data["image/png"]))).convert("RGB")
    red, green, _ = image.getpixel((image.width // 2, image.height // 2))
    assert red > 240 > 15 > green
