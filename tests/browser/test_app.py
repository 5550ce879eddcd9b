"""The app as Voila serves it, from upload to download."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.repository import ROOT
from tools.live_jupyter import serve, wait_until_drawn
from trustkit.app.transfer import MAX_BYTES

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def app(page, tmp_path):
    with serve(tmp_path, voila=ROOT / "notebooks/app.ipynb") as server:
        page.goto(server.url())
        yield page


def upload(page, name, content):
    file = {"name": name, "mimeType": "text/csv", "buffer": content}
    page.get_by_label("Upload a table").set_input_files(file)


def choose(page, label, option):
    page.locator(".trustkit-field", has_text=label).locator("select").select_option(label=option)


def download(page, button):
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    return started.value.path()


def test_from_upload_to_download(app):
    rng = np.random.default_rng(0)
    age = rng.integers(18, 80, 1500)
    truth = np.where(age < 30, 0.75, 0.3)
    table = pd.DataFrame({"age": age, MARKUP: "=1+1", "p": 0.3, "y": rng.binomial(1, truth)})

    expect(app.get_by_text("up to 10 MB")).to_be_visible()
    upload(app, "huge.csv", b"0" * (MAX_BYTES + 1))
    expect(app.get_by_role("alert")).to_contain_text("huge.csv is over the limit of 10 MB")
    upload(app, "full.csv", b" " * MAX_BYTES)  # the largest file that must still get through
    expect(app.get_by_role("alert")).to_contain_text("The file is empty")

    saved = "Scores\n\n" + table.to_csv(sep=";", decimal=",", index=False)
    upload(app, "scores.csv", saved.encode("utf-8-sig"))
    expect(app.locator(".trustkit-preview")).to_contain_text(MARKUP)
    app.get_by_role("button", name="Audit", exact=True).click()
    expect(app.get_by_role("alert")).to_contain_text("Choose the column that holds the outcome")

    choose(app, "What happened", "y")
    expect(app.locator(".trustkit-field", has_text="that it predicts")).to_contain_text("1")
    choose(app, "Its probability", "p")
    choose(app, "Columns to search", ["age", MARKUP])
    app.get_by_role("button", name="Audit", exact=True).click()
    expect(app.locator(".trustkit-explorer")).to_contain_text("predicted 30%")
    wait_until_drawn(app)
    assert app.locator("img[src=x]").count() == 0

    assert "predicted 30%" in download(app, "Download the report").read_text(encoding="utf-8")
    better = pd.read_csv(download(app, "Download recalibrated predictions"))
    assert (better[MARKUP] == "'=1+1").all()
    assert np.square(better["p (recalibrated)"] - truth).mean() < np.square(0.3 - truth).mean() / 4

    choose(app, "Columns to search", "age")  # The audit no longer matches the form.
    expect(app.locator(".trustkit-explorer")).to_have_count(0)
