"""The report as a file in a browser, and on paper."""

import re

from playwright.sync_api import expect

import trustkit as tk
from tests.plots.cases import audited
from tools.live_jupyter import wait_until_drawn


def test_a_report_draws_offline_fits_the_screen_and_prints(page, tmp_path):
    tk.report(audited(), tmp_path / "audit.html")
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto((tmp_path / "audit.html").as_uri())
    page.wait_for_selector(".trustkit[data-state=drawn]")
    wait_until_drawn(page)
    slots = page.locator("[data-root]")
    expect(slots.locator(".bk-Canvas")).to_have_count(slots.count())
    expect(page.locator("ol li").first).to_have_text(audited().finding_text.values[0])
    assert (page.evaluate("window.hit"), page.locator("img").count()) == (None, 0)

    expect(page.locator(".advice")).to_be_in_viewport(ratio=1)
    expect(page.locator(".key")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
    paper = page.pdf(format="A4")
    assert len(re.findall(rb"/Type /Page\b", paper)) <= 4
    assert paper.count(b"/Subtype /Image") >= slots.count()
