"""The app under a real JupyterHub, which refuses a script's request that lacks the XSRF token."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from tests.browser.pages import eventually
from tests.repository import ROOT
from tools.live_jupyter import serve_hub

pytestmark = pytest.mark.hub
# The setting that docs/app.md gives for Voila inside a Jupyter server.
SETTINGS = {"VoilaExporter": {"preprocessors": ["trustkit.app.serving.WithoutOtherHosts"]}}


@pytest.fixture
def hub(tmp_path):
    shutil.copy(ROOT / "notebooks/app.ipynb", tmp_path)
    (tmp_path / ".jupyter").mkdir()
    (tmp_path / ".jupyter/jupyter_server_config.json").write_text(json.dumps(SETTINGS))
    with serve_hub(tmp_path) as server:
        yield f"http://127.0.0.1:{server.port}", server.token


def is_poll(response):
    return "no_track_activity" in response.url


def test_the_app_stays_open_until_its_kernel_ends(hub, page):
    address, password = hub
    eventually(lambda: page.request.get(f"{address}/hub/login").ok)
    page.goto(f"{address}/hub/user-redirect/voila/render/app.ipynb")
    page.get_by_label("Username").fill("ann")
    page.get_by_label("Password").fill(password)
    with page.expect_response(is_poll) as poll:
        page.get_by_role("button", name="Sign in").click()
    assert poll.value.status == 200

    page.get_by_role("button", name="Rain forecasts").click()
    expect(page.get_by_label("What happened")).to_have_value("weather")
    button = page.get_by_role("button", name="Audit", exact=True)
    expect(button).to_be_enabled()

    token = poll.value.request.headers["x-xsrftoken"]
    assert page.request.delete(poll.value.url, headers={"X-XSRFToken": token}).ok
    expect(page.get_by_role("alert")).to_contain_text("The server that runs this page has stopped")
    expect(button).to_be_disabled()
