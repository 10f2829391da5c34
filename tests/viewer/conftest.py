import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import chainflow
from chainflow.testing import Script
from chainflow.trace.reading import SavedRun
from chainflow.viewer import save

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")  # Playwright holds this thread's event loop while it lives
def browser():
    if not (chromium := shutil.which("chromium")):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def record(write):
    """Runs a pipeline on scripted replies, and gives the run's folder."""

    def record(pipeline, replies, rows=({},)):
        model = Script(replies) if isinstance(replies, dict) else replies
        with chainflow.Session(model, trace_dir=".chainflow") as session:
            first, *_ = session.map(write("demo.yaml", pipeline), rows)
        return first.folder

    return record


@pytest.fixture
def view(browser, tmp_path):
    """Opens a run's page. A script error, or a request for anything else, fails the test."""
    page, troubles, path = browser.new_page(), [], tmp_path / "page.html"
    page.set_default_timeout(10_000)
    page.on("pageerror", troubles.append)
    page.on("request", lambda sent: sent.url.startswith(path.as_uri()) or troubles.append(sent.url))

    def view(folder, place=""):
        save(SavedRun(Path(folder)), path)
        page.goto(path.as_uri() + place)
        return page

    yield view
    page.close()
    assert not troubles
