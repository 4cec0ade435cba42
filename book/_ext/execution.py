"""Sphinx extension: execute a page again exactly when its cells or their dependencies change.

myst-nb's cache looks at the cells alone. So each page gets a cache of its own, in a folder named
for the fingerprint of the library modules, recorded results and requirements that it uses.
"""

import shutil
from pathlib import Path

import jupytext
from fingerprint import fingerprint
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment


def read_listed_pages_only(app: Sphinx, config: Config) -> None:
    """Any other .py file would be taken for a chapter, and executed."""
    pages = (Path(page).with_suffix("").as_posix() for page in config.external_site_map)
    config.include_patterns = [f"{page}.*" for page in pages]


def cache_folder(env: BuildEnvironment, page: str) -> Path:
    cells = jupytext.read(env.doc2path(page)).cells
    code = [cell.source for cell in cells if cell.cell_type == "code"]
    root = Path(env.srcdir)
    return root / "_build" / "executed" / page / fingerprint(code, root)


def outdated_pages(app: Sphinx, env: BuildEnvironment, *_: set[str]) -> list[str]:
    """The pages whose stored doctree was read from another cache folder than is due now."""
    used = vars(env).setdefault("cache_folders", {})
    return [page for page in env.found_docs if used.get(page) != cache_folder(env, page)]


def select_cache(app: Sphinx, page: str, source: list[str]) -> None:
    """Point myst-nb at the page's cache, and delete its older ones."""
    folder = cache_folder(app.env, page)
    for stale in set(folder.parent.glob("*")) - {folder}:
        shutil.rmtree(stale)
    state = vars(app.env)
    state["cache_folders"][page] = folder
    state["mystnb_config"] = state["mystnb_config"].copy(execution_cache_path=str(folder))


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("config-inited", read_listed_pages_only, priority=950)  # Once _toc.yml is read.
    app.connect("env-get-outdated", outdated_pages)
    app.connect("source-read", select_cache)
    return {"parallel_read_safe": False}
