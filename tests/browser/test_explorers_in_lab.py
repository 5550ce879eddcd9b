"""The three explorers, driven by mouse and keyboard in real JupyterLab with no network."""

from ast import literal_eval
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.pages import eventually, figure, picture, pixels, point_at, tap
from tests.plots.cases import MARKUP, TEX
from tools.live_jupyter import wait_until_drawn

CELLS = [
    f"import sys; sys.path.append({str(Path(__file__).parents[2])!r})\n"
    "import time, trustkit as tk; from tests.plots.cases import *",
    "cells = tk.explore(voronoi(2000)); cells",
    "test = tk.explore(elce_tested()); test",
    "audit = tk.explore(audited(), columns=[MARKUP, TEX]); audit",
    """
from ipywidgets import VBox
from trustkit.plots.maps import RegionMap
from trustkit.widgets.bridge import BokehView

twins = [RegionMap(cells.result, title="", width=400, height=300) for _ in range(2)]
for twin in twins:
    twin.figure.x_range.update(start=0, end=1)  # so that marks reach beyond the frame
    twin.paint(cells.result, "verdict")
VBox([BokehView([twins[0].figure], is_steered=True), BokehView([twins[1].figure])])
""",
]
VORONOI, ELCE, AUDIT, TWINS = 1, 2, 3, 4


def value(lab, expression):
    return literal_eval(lab.evaluate(expression))


def press(output, slider, key):
    output.locator(".noUi-handle").nth(slider).press(key)


def test_the_threshold_slider_repaints_the_map(lab):
    output = lab.output(VORONOI)
    before, quantile = picture(figure(output)), value(lab, "cells.quantile")
    press(output, 0, "ArrowLeft")
    eventually(lambda: picture(figure(output)) != before)
    assert value(lab, "cells.result.threshold_quantile.item()") == pytest.approx(quantile - 0.05)


def test_hovering_gives_a_regions_numbers_and_a_tap_selects_it(lab):
    output = lab.output(VORONOI)
    region = value(lab, "tk.locate(cells.result, [[1, 1]]).item()")
    n_rows = value(lab, f"cells.result.n_samples[{region}].item()")
    point_at(figure(output), 1, 1)
    tooltip = lab.page.locator(".bk-tooltip-content").filter(visible=True)
    expect(tooltip).to_contain_text(f"rows: {n_rows:,}")
    expect(tooltip).to_contain_text("verdict: miscalibrated")
    tap(figure(output), 1, 1)
    expect(output).to_contain_text("Selected:")
    assert value(lab, "cells.region, len(cells.selection)") == (region, n_rows)


def test_a_zoom_fetches_a_sharper_image_and_a_reload_keeps_everything(lab):
    output = lab.output(VORONOI)
    image = "cells._map.renderer.data_source.data"
    point_at(figure(output), 0.5, 0.5)
    lab.page.keyboard.down("Control")
    lab.page.mouse.wheel(0, -200)
    lab.page.keyboard.up("Control")
    eventually(lambda: value(lab, f"float({image}['dw'][0])") < 4)
    lab.evaluate("setattr(cells, 'quantile', 0.7)")
    lab.reload()
    expect(output.locator(".widget-readout").first).to_have_text("0.7")
    on_page = output.locator(".trustkit-figures").evaluate(
        """(el) => {
            const [map] = el.bokehDocument.roots()
            const shades = map.renderers[0].data_source.data.shade[0]
            return [map.x_range.end - map.x_range.start, shades.reduce((a, b) => a + b, 0)]
        }"""
    )
    in_kernel = value(lab, f"float({image}['dw'][0]), int({image}['shade'][0].sum())")
    assert on_page == pytest.approx(in_kernel)
    before = picture(figure(output))
    press(output, 0, "ArrowLeft")
    eventually(lambda: picture(figure(output)) != before)


def test_the_shortcuts_paint_what_plain_bokeh_paints(lab):
    steered, plain = (figure(lab.output(TWINS), k) for k in range(2))
    levels = "(el) => el.parentNode.bokehDocument.roots()[0].renderers[0].level"
    assert (steered.evaluate(levels), plain.evaluate(levels)) == ("overlay", "glyph")

    def are_alike():
        first, second = pixels(steered), pixels(plain)
        return first.shape == second.shape and (abs(first - second) > 8).mean() < 0.01

    # The first change adds a colour bar, and the second touches only the marks.
    for result in ("cells.result", "cells.result.assign(uce=1 - cells.result.uce)"):
        before = picture(plain)
        lab.evaluate(f"[twin.paint({result}, 'uce', limits=(0, 1)) for twin in twins]")
        eventually(lambda before=before: picture(plain) != before)
        eventually(are_alike)


def test_the_bandwidth_slider_steers_every_picture(lab):
    output = lab.output(ELCE)
    before = [picture(figure(output, k)) for k in range(4)]
    press(output, 0, "ArrowLeft")
    eventually(lambda: all(picture(figure(output, k)) != before[k] for k in range(4)))
    statistic = value(lab, "test._sweep.at(test.bandwidth).statistic")
    expect(output).to_contain_text(f"ELCE² = {statistic:.3g}")


def test_a_slow_kernel_skips_stale_steps(lab):
    slow = "lambda change: steps.append(change['new']) or time.sleep(1)"
    lab.evaluate(f"globals().update(steps=[]) or test.observe({slow}, 'strength')")
    handle = lab.output(ELCE).locator(".noUi-handle").nth(1)
    handle.evaluate(
        """(el) => [..."RRRLLLLLLL"].forEach((way) => el.dispatchEvent(
            new KeyboardEvent("keydown", {key: way === "R" ? "ArrowRight" : "ArrowLeft"})))"""
    )
    eventually(lambda: value(lab, "test.strength") == 0.1)
    assert value(lab, "len(steps)") <= 2


def test_an_error_of_a_real_slider_move_shows_on_the_page(lab):
    lab.evaluate("setattr(test._sweep, 'at', lambda *_: 1 / 0)")
    press(lab.output(ELCE), 0, "ArrowRight")
    expect(lab.output(ELCE).get_by_role("alert")).to_contain_text("ZeroDivisionError")
    lab.evaluate("delattr(test._sweep, 'at')")


def test_findings_can_be_chosen_by_keyboard_and_odd_names_stay_text(lab):
    output = lab.output(AUDIT)
    before = picture(figure(output))
    output.get_by_role("button", name="Next worst region").press("Enter")
    eventually(lambda: picture(figure(output)) != before)
    expect(output.get_by_role("radio").nth(1)).to_be_checked()
    sentence = value(lab, "audit.result.description.values[0]")
    assert MARKUP in sentence
    expect(output).to_contain_text(f"Selected: {sentence}")
    expect(output.locator("option", has_text=TEX)).to_have_count(2)

    dots = "audit._map.renderer.data_source.data"
    point_at(figure(output), *value(lab, f"float({dots}['x'][-1]), float({dots}['y'][-1])"))
    expect(lab.page.locator(".bk-tooltip-content").filter(visible=True)).to_contain_text(sentence)
    typeset = output.locator(".trustkit-figures").evaluate(
        "(el) => [...el.bokehDocument.views_manager.all_views()].some((v) => v.model.type == 'TeX')"
    )
    assert (typeset, lab.page.evaluate("window.hit")) == (False, None)
    expect(output.locator("img, mjx-container")).to_have_count(0)
    output.get_by_role("radio").first.click()
    eventually(lambda: value(lab, "audit.region") is None)


def test_nothing_is_cut_off_in_a_narrow_window(lab):
    size = lab.page.viewport_size
    lab.page.set_viewport_size({"width": 520, "height": 1200})
    parts = lab.page.locator(".trustkit-explorer :is(canvas, select, .noUi-target, .bk-Canvas)")
    fits = """(parts) => parts.length > 0 && parts.every((part) => {
        const { left, right } = part.getBoundingClientRect()
        return left >= 0 && right <= 520
    })"""
    eventually(lambda: parts.evaluate_all(fits))
    lab.page.set_viewport_size(size)
    wait_until_drawn(lab.page)
