"""Sphinx extension: execute a page again exactly when its cells or their dependencies change.

myst-nb's cache looks at the cells alone. So each page gets a cache of its own, in a folder named
for the fingerprint of the library modules, recorded results and requirements that it uses.
Pages execute side by side, as many at once as the environment variable JOBS says, while Sphinx
reads those that are done.
"""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from forked_kernels import kernel_manager
from jupyter_cache import get_cache
from jupyter_cache.base import CacheBundleIn
from jupyter_cache.executors.utils import single_nb_execution
from labels import read_page
from myst_nb.core.config import NbParserConfig
from myst_nb.core.read import create_nb_reader
from nbformat import NotebookNode
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.environment import BuildEnvironment
from sphinx.errors import ExtensionError
from sphinx.util import logging

from nsdm_book.presentation.fingerprint import fingerprint

logger = logging.getLogger(__name__)


def read_listed_pages_only(app: Sphinx, config: Config) -> None:
    """Any other .py file would be taken for a chapter, and executed."""
    pages = (Path(page).with_suffix("").as_posix() for page in config.external_site_map)
    config.include_patterns = [f"{page}.*" for page in pages]


def cache_folder(env: BuildEnvironment, page: str) -> Path:
    cells = read_page(Path(env.doc2path(page))).cells
    code = [cell.source for cell in cells if cell.cell_type == "code"]
    root = Path(env.srcdir)
    return root / "_build" / "executed" / page / fingerprint(code, root)


def outdated_pages(app: Sphinx, env: BuildEnvironment, *_: set[str]) -> list[str]:
    """Choose each page's cache folder, and name the pages that were last read from another."""
    used = vars(env).get("cache_folders", {})
    due = vars(env)["cache_folders"] = {page: cache_folder(env, page) for page in env.found_docs}
    return [page for page in due if used.get(page) != due[page]]


def page_config(env: BuildEnvironment, page: str) -> NbParserConfig:
    folder = vars(env)["cache_folders"][page]
    return vars(env)["mystnb_config"].copy(execution_cache_path=str(folder))


def unexecuted(env: BuildEnvironment, page: str) -> NotebookNode | None:
    """The page's notebook, unless its cache has these cells already. Older caches are deleted."""
    path, config = env.doc2path(page), page_config(env, page)
    text = Path(path).read_text("utf-8")
    reader = create_nb_reader(path, vars(env)["myst_config"], config, text)
    if reader is None:  # Plain Markdown.
        return None
    folder, notebook = Path(config.execution_cache_path), reader.read(text)
    for stale in set(folder.parent.glob("*")) - {folder}:
        shutil.rmtree(stale)
    try:
        get_cache(folder).match_cache_notebook(notebook)
    except KeyError:
        return notebook
    return None


def execute(path: Path, notebook: NotebookNode, config: NbParserConfig, manager: type) -> None:
    """Execute the page at `path`, and store it where myst-nb will look."""
    options = {"timeout": config.execution_timeout, "kernel_manager_class": manager}
    result = single_nb_execution(notebook, str(path.parent), allow_errors=False, **options)
    if result.err:
        logger.warning(f"{path}: a cell failed.\n{result.err}")
        raise result.err
    bundle = CacheBundleIn(notebook, str(path), data={"execution_seconds": result.time})
    get_cache(config.execution_cache_path).cache_notebook_bundle(bundle, check_validity=False)
    logger.info(f"{path.name}: its cells took {result.time:.0f} s")


def start_executing(app: Sphinx, env: BuildEnvironment, pages: list[str]) -> None:
    """Long pages go first, so that the cores finish together. Sphinx reads each as it ends."""
    paths = {page: Path(env.doc2path(page)) for page in pages}
    due = {page: notebook for page in pages if (notebook := unexecuted(env, page))}
    pages.sort(key=lambda page: (page in due, -paths[page].stat().st_size))
    pool, manager = ThreadPoolExecutor(int(os.environ.get("JOBS", 1))), kernel_manager(len(due))
    vars(app)["runs"] = {
        page: pool.submit(execute, paths[page], due[page], page_config(env, page), manager)
        for page in pages
        if page in due
    }
    # If Sphinx stops early, as at a misprint, the pages that have not begun are dropped.
    app.connect("build-finished", lambda *_: pool.shutdown(cancel_futures=True))


def await_page(app: Sphinx, page: str, source: list[str]) -> None:
    """A page that fails stops no other, so that one build finds every fault."""
    runs = vars(app)["runs"]
    if page in runs and (error := runs[page].exception()):
        failed = [name for name, run in runs.items() if run.exception()]
        raise ExtensionError(f"these pages failed: {failed}", error)
    vars(app.env)["mystnb_config"] = page_config(app.env, page)


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("config-inited", read_listed_pages_only, priority=950)  # Once _toc.yml is read.
    app.connect("env-get-outdated", outdated_pages)
    app.connect("env-before-read-docs", start_executing)
    app.connect("source-read", await_page)
    return {"parallel_read_safe": False}
