import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.broker.conftest import bootstrap, broker, deployment  # noqa: F401
from tests.broker.tools import UnavailableError, or_skip

PATIENCE_MS = 120_000


def _chromium():
    if path := shutil.which("chromium") or shutil.which("chromium-browser"):
        return path
    raise UnavailableError("chromium is not installed")


@pytest.fixture(scope="module")
def chromium():
    path = or_skip(_chromium)
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(chromium):
    """A script's error, an alert, a breach of the page's policy or a request to elsewhere fails the test."""
    faults = []
    with chromium.new_context(viewport={"width": 1280, "height": 800}, timezone_id="Asia/Kolkata") as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (dialog.type == "alert" and faults.append(dialog), dialog.accept()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
        yield page
    assert not faults
