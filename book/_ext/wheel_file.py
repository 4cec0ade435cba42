"""Sphinx extension: the site serves the library as a wheel, from every page's download menu."""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sphinx.application import Sphinx

import nsdm_book

ROOT = Path(nsdm_book.__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
WHEEL = f"nsdm_lib-{PROJECT['version']}-py3-none-any.whl"


def offer_wheel(app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any) -> None:
    button = {
        "type": "link",
        "url": context["pathto"](f"_downloads/{WHEEL}", True),
        "text": "library",
        "tooltip": "Download the library, which a notebook needs",
        "icon": "fas fa-box",
        "label": "download-library-button",
    }
    for menu in context["header_buttons"]:
        if menu.get("label") == "download-buttons":
            menu["buttons"].insert(-1, button)


def write_wheel(app: Sphinx, error: Exception | None) -> None:
    """It is built from a copy, since setuptools keeps deleted modules in the folder it works in."""
    if error:
        return
    folder = Path(app.outdir, "_downloads")
    for older in folder.glob("*.whl"):
        older.unlink()
    with TemporaryDirectory() as copy:
        for name in "nsdm_lib", "nsdm_book", "results":
            shutil.copytree(
                ROOT / name,
                Path(copy, name),
                ignore=shutil.ignore_patterns("__pycache__", "*.partial"),
            )
        for name in "pyproject.toml", "README.md", "LICENSE":
            shutil.copy(ROOT / name, copy)
        options = "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir"
        command = sys.executable, "-m", "pip", "wheel", *options, "--wheel-dir", folder, copy
        subprocess.run(command, check=True)


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("html-page-context", offer_wheel, priority=600)  # After the theme's buttons.
    app.connect("build-finished", write_wheel)
    return {"parallel_read_safe": True}
