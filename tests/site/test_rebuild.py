"""A tiny book with the real configuration: what executes again, what fails, and downloads."""

import re
import shutil
import subprocess
import sys

import jupytext
import nbformat
import pytest
from bs4 import BeautifulSoup

from nsdm_book.presentation.fingerprint import fingerprint

PAGE = """\
# ---
# jupyter:
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # A page

# %%
from myst_nb import glue

from nsdm_lib.outer import answer

with open("executions", "a") as log:
    log.write("x")
glue("answer", answer, display=False)

# %% [markdown]
# The answer is {eval}`quote("answer")`.
"""


@pytest.fixture
def book(root, tmp_path):
    """Its small nsdm_lib stands in for the real one, because the page runs in the same folder."""
    book = tmp_path / "a book"
    for folder in "book/_ext", "book/_static":
        shutil.copytree(root / folder, book / folder)
    for file in "_config.yml", "requirements.txt", "book/references.bib":
        shutil.copy(root / file, book / file)
    for file, text in {
        "_toc.yml": "{format: jb-book, root: page}",
        "page.py": PAGE,
        "nsdm_lib/__init__.py": "",
        "nsdm_lib/outer.py": "from .inner import answer",
        "nsdm_lib/inner.py": "answer = 41",
        "nsdm_lib/unused.py": "",
    }.items():
        (book / file).parent.mkdir(exist_ok=True)
        (book / file).write_text(text)
    return book


def build(book):
    command = "from jupyter_book.cli.main import main; main()"
    arguments = [sys.executable, "-c", command, "build", book, "--warningiserror", "--keep-going"]
    return subprocess.run(arguments, capture_output=True, text=True)


def test_a_page_executes_again_only_when_its_results_may_differ(book):
    def rebuilt():
        result = build(book)
        assert result.returncode == 0, result.stdout + result.stderr
        return len((book / "executions").read_text()), (book / "_build/html/page.html").read_text()

    count, html = rebuilt()
    assert count == 1 and ">41</span>" in html

    (book / "page.py").write_text(PAGE.replace("The answer", "The result"))
    (book / "nsdm_lib/unused.py").write_text("changed = True")
    count, html = rebuilt()
    assert count == 1 and "The result is" in html and ">41</span>" in html

    (book / "nsdm_lib/inner.py").write_text("answer = 4200")
    count, html = rebuilt()
    assert count == 2 and ">4200</span>" in html

    (book / "nsdm_lib/inner.py").write_text("raise ArithmeticError('no answer')")
    result = build(book)
    assert result.returncode != 0 and "no answer" in result.stdout + result.stderr


def test_forked_kernels_share_nothing_and_a_failing_page_stops_no_other(book):
    """From three pages on, kernels are forked."""
    (book / "_toc.yml").write_text("{format: jb-book, root: page, chapters: [file: a, file: b]}")
    alone = "import torch\nassert not hasattr(torch, 'seen')\ntorch.seen = True\n"
    for name in "page", "a", "b":
        (book / f"{name}.py").write_text(PAGE.replace("with open", f"{alone}with open"))
    with (book / "a.py").open("a") as longest:  # It goes first.
        longest.write("\n# %%\nraise ArithmeticError('no answer')\n")
    result = build(book)
    said = result.stdout + result.stderr
    assert result.returncode != 0 and "no answer" in said and "these pages failed: ['a']" in said
    assert (book / "executions").read_text() == "xxx"


def set_address(book, address):
    config = book / "_config.yml"
    config.write_text(re.sub("repository_url:.*", f"repository_url: {address}", config.read_text()))


def test_the_repositorys_address_is_all_that_binder_buttons_need(book):
    address = "https://github.com/OWNER/REPOSITORY"
    set_address(book, f"{address}.git")
    (book / "_toc.yml").write_text("{format: jb-book, root: index, chapters: [file: notebooks/a]}")
    (book / "notebooks").mkdir()
    text = PAGE.partition("# %%\n")[0] + "# See {cite}`liu_poster,nsd2026`.\n"
    (book / "notebooks/a.py").write_text(text)
    jupytext.write(jupytext.reads(text, "py:percent"), book / "index.md", fmt="myst")
    with (book / "index.md").open("a") as index:
        index.write("\n```{bibliography}\n```\n")
    result = build(book)
    assert result.returncode == 0, result.stdout + result.stderr

    for source in "index.md", "notebooks/a.py":
        page = (book / "_build/html" / source).with_suffix(".html")
        (link,) = BeautifulSoup(page.read_bytes(), "html.parser").select("a[href*=mybinder]")
        binder = "https://mybinder.org/v2/gh/OWNER/REPOSITORY/main"
        assert link["href"] == f"{binder}?urlpath=lab/tree/{source}"

        download = (book / "_build/html/_sources" / source).with_suffix(".ipynb")
        first, _, prose, last = (cell.source for cell in nbformat.read(download, 4).cells)
        assert f'"nsdm-lib[book] @ git+{address}"' in first
        assert "See [1, 2]." in prose and "1. Liu, Chen, Zhou, Zhao. *Toward" in last


def test_a_download_spells_out_its_references_to_other_pages(book):
    (book / "_toc.yml").write_text("{format: jb-book, root: page, chapters: [file: other]}")
    (book / "other.md").write_text(
        "(other)=\n# Another page\n\n$$\na = b\n$$ (eq-nsd-7)\n\n$$\nb = c\n$$ (own)\n\n"
        ":::{prf:remark}\n:label: nsd-11\nIt holds.\n:::\n"
    )
    (book / "page.py").write_text(
        PAGE.partition("# %%\n")[0]
        + "# {prf:ref}`nsd-11`, {prf:ref}`that remark <nsd-11>`, {eq}`eq-nsd-7`, {eq}`own`, "
        "[](#other), [on $[0, 1]$](#other), [0, 1) and [a link](#other), {func}`~a.b`."
    )
    result = build(book)
    assert result.returncode == 0, result.stdout + result.stderr
    prose = nbformat.read(book / "_build/html/_sources/page.ipynb", 4).cells[-1].source
    assert prose.endswith(
        "Remark 11, that remark, (7), (a), *Another page*, on $[0, 1]$, [0, 1) and a link, `b`."
    )


def test_an_address_that_binder_cannot_use_fails_the_build(book):
    set_address(book, "git@example.org:OWNER/REPOSITORY.git")
    result = build(book)
    assert result.returncode != 0
    assert "repository_url must read https://" in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("cell", "edited", "matters"),
    [
        ("import nsdm_lib.outer", "requirements.txt", True),
        ("import nsdm_lib.outer", "nsdm_lib/__init__.py", True),
        ("from nsdm_lib import outer", "nsdm_lib/inner.py", True),
        ("import nsdm_lib.outer", "results/run.nc", False),
        ("importlib.import_module(name)", "nsdm_lib/unused.py", True),
        ("open('../results/run.nc')", "results/run.nc", True),
        ("!nsdm record run", "results/run.nc", True),
    ],
)
def test_what_the_fingerprint_covers(book, cell, edited, matters):
    before = fingerprint([cell], book)
    (book / edited).parent.mkdir(exist_ok=True)
    (book / edited).write_text("changed = True")
    assert (fingerprint([cell], book) != before) == matters
