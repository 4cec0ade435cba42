"""A chapter in real JupyterLab, with the settings that `make lab` installs."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time

import pytest
from playwright.sync_api import expect

CHAPTER = "normalised_descent.py"
PATIENCE = 180_000  # milliseconds


def answering(state):
    """The address that the server has written down, once it accepts connections there."""
    try:
        info = json.loads(next(state.glob("jpserver-*.json")).read_text())
        socket.create_connection(("127.0.0.1", info["port"])).close()
    except StopIteration, ValueError, OSError:
        return None
    return info["url"]


@pytest.fixture
def lab(root, tmp_path):
    """The address of a JupyterLab that serves a copy of the chapter from `tmp_path`."""
    shutil.copy(root / "notebooks" / CHAPTER, tmp_path)
    shutil.copy(root / "notebooks/jupytext.toml", tmp_path)
    state, token = tmp_path / ".jupyter", secrets.token_hex()
    (state / "labconfig").mkdir(parents=True)
    shutil.copy(root / "book/jupyterlab.json", state / "labconfig/default_setting_overrides.json")
    folders = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR"], str(state))
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"],
        cwd=tmp_path,
        env={**os.environ, **folders, "JUPYTER_TOKEN": token},
    )
    try:
        deadline = time.monotonic() + PATIENCE / 1000
        while not (url := answering(state)):
            assert server.poll() is None and time.monotonic() < deadline, "it did not start"
            time.sleep(0.2)
        yield f"{url}lab/tree/{CHAPTER}?token={token}"
    finally:
        server.terminate()
        server.wait()


def test_a_chapter_runs_with_live_sliders_and_quoted_numbers(tab, lab, root, tmp_path):
    tab.goto(lab)
    tab.get_by_text("| Idle").wait_for()
    sentence = tab.locator("p", has_text="that ratio runs through")
    sentence.wait_for()
    tab.get_by_role("menuitem", name="Run", exact=True).click()
    tab.get_by_text("Run All Cells", exact=True).click()

    image = tab.locator(".widget-html img").first
    before = image.get_attribute("src")
    tab.locator(".noUi-handle").first.press("ArrowRight")
    expect(image).not_to_have_attribute("src", before, timeout=PATIENCE)
    expect(tab.locator(".widget-htmlmath mjx-container").first).to_be_attached(timeout=PATIENCE)

    tab.locator(".book-table").wait_for()  # The last cell's output.
    expect(sentence).to_contain_text("0.157", timeout=30_000)

    with tab.expect_response(lambda r: r.request.method == "PUT" and "api/contents" in r.url):
        tab.keyboard.press("ControlOrMeta+s")
    saved = (tmp_path / CHAPTER).read_text().replace(" (ipykernel)", "")
    assert saved == (root / "notebooks" / CHAPTER).read_text()
