"""`make lab` itself, in a copy of the checkout, from the front page to a live slider."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import time

import pytest
from playwright.sync_api import expect

CHAPTER = "notebooks/normalised_descent.py"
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
    """The address that `make lab` opens."""
    for name in "book", "notebooks":
        shutil.copytree(root / name, tmp_path / name)
    for name in "Makefile", ".python-version", "pyproject.toml", "requirements.txt", ".uv", ".venv":
        (tmp_path / name).symlink_to(root / name)
    state, token = tmp_path / ".jupyter", secrets.token_hex()
    state.mkdir()
    (state / "jupyter_server_config.json").write_text('{"ServerApp": {"ip": "127.0.0.1"}}')
    folders = dict.fromkeys(["JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR"], str(state))
    env = os.environ | folders | {"JUPYTER_TOKEN": token, "BROWSER": "true", "MAKEFLAGS": ""}
    server = subprocess.Popen(["make", "lab"], cwd=tmp_path, env=env, process_group=0)
    try:
        deadline = time.monotonic() + PATIENCE / 1000
        while not (url := answering(state)):
            assert server.poll() is None and time.monotonic() < deadline, "it did not start"
            time.sleep(0.2)
        yield f"{url}?token={token}"
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def test_a_link_leads_to_a_chapter_that_runs_with_live_sliders(tab, lab, root, tmp_path):
    tab.goto(lab)
    tab.get_by_role("link", name="The three optimisers are one").click()
    sentence = tab.locator("p", has_text="that ratio runs through")
    sentence.wait_for()
    tab.get_by_text("| Idle").wait_for()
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
    assert saved == (root / CHAPTER).read_text()
