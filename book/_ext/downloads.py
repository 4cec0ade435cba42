"""Sphinx extension: the download menu of each executed page offers it as an .ipynb file."""

from pathlib import Path
from typing import Any

import jupytext
import nbformat
from sphinx.application import Sphinx


def offer_notebook(app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any) -> None:
    """Write the notebook without outputs, since stored sliders work only on the site."""
    if "kernelspec" in app.env.metadata.get(page, {}):
        target = Path(app.outdir, "_sources", f"{page}.ipynb")
        target.parent.mkdir(parents=True, exist_ok=True)
        nbformat.write(jupytext.read(app.env.doc2path(page)), target)
        context["ipynb_source"] = f"{page}.ipynb"


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("html-page-context", offer_notebook, priority=400)  # Before the theme's buttons.
    return {"parallel_read_safe": True}
