"""What the project's files must agree on, and what the library may lean on."""

import ast
import re
import sys
import tomllib
from pathlib import Path

import jupytext
import pytest

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
PAGES = [*ROOT.glob("notebooks/*.py"), *ROOT.glob("book/*.md"), *ROOT.glob("book/manual/*.md")]
# Each part of the library may import only those before it.
LAYERS = """ranks signals checks store fingerprint geometry isolation optimizer curvature problem
diagnostics watching monitor sweeping plot"""


def test_every_mention_of_the_python_version_agrees():
    version = (ROOT / ".python-version").read_text().strip()
    assert PROJECT["requires-python"] == f">={version}"
    assert f"Programming Language :: Python :: {version}" in PROJECT["classifiers"]
    assert (ROOT / ".binder/runtime.txt").read_text().strip() == f"python-{version}"


def test_the_library_imports_one_way_and_only_its_own_dependencies():
    layers = LAYERS.split()
    declared = {re.match(r"\w+", line)[0] for line in PROJECT["dependencies"]}
    for file in ROOT.glob("nsdm_lib/**/*.py"):
        part = file.relative_to(ROOT).with_suffix("").parts[1]
        inner = layers if part == "__init__" else layers[: layers.index(part) + 1]
        outer = declared | sys.stdlib_module_names | ({"matplotlib"} if part == "plot" else set())
        # The oldest Python that runs the library from source must be able to read it.
        for node in ast.walk(ast.parse(file.read_text("utf-8"), feature_version=(3, 12))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    top, *rest = f"{getattr(node, 'module', alias.name)}.{alias.name}".split(".")
                    assert rest[0] in inner if top == "nsdm_lib" else top in outer, (
                        file,
                        top,
                        rest,
                    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_names_the_file_that_holds_its_label(page):
    """The site goes by the label alone, so only JupyterLab would notice."""
    cells = jupytext.read(page, fmt="md:myst" if page.suffix == ".md" else None).cells
    prose = "".join(cell.source for cell in cells if cell.cell_type == "markdown")
    links = re.findall(r"\]\(([\w./-]*)#([\w-]+)\)", prose)
    holders = [
        ((page.parent / file if file else page).read_text("utf-8"), label) for file, label in links
    ]
    assert [label for text, label in holders if f"({label})=" not in text] == []
