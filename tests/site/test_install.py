"""The library and the downloaded notebooks, installed in new environments outside the checkout.

Nothing is downloaded. An environment borrows from the running one exactly those distributions that
the wheel's metadata asks for, so an import that is not declared fails as it would for a user.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import nbformat
import pytest
from IPython.core.inputtransformer2 import TransformerManager
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nsdm_book.presentation.fingerprint import imported_names
from nsdm_book.subjects.recording import load

OFFLINE = ["--no-index", "--no-build-isolation", "--no-cache-dir", "--quiet"]
NEW = "nsdm_book/subjects/newcomer/__init__.py"


def run(*command, cwd):
    """The command's output, with nothing of the checkout or its environment on any path."""
    env = {key: value for key, value in os.environ.items() if not key.startswith(("PYTHON", "GIT"))}
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def required(distribution, extra):
    requirements = map(Requirement, distribution.requires or [])
    return [r for r in requirements if not r.marker or r.marker.evaluate({"extra": extra})]


def declared(wheel):
    """The wheel's metadata."""
    return next(iter(metadata.distributions(path=[str(wheel)])))


def site_packages(folder):
    return Path(sysconfig.get_path("purelib", "venv", {"base": folder}))


def environment(folder, wheel, extra=""):
    """Make an environment with the wheel's dependencies and theirs. Return its `bin` folder."""
    venv.create(folder, symlinks=True)
    pending, seen, entries = required(declared(wheel), extra), set(), {}
    while pending:
        requirement = pending.pop()
        distribution = metadata.distribution(requirement.name)
        for name in {(distribution.name, each) for each in ["", *requirement.extras]} - seen:
            seen.add(name)
            pending += required(distribution, name[1])
            # `distribution.files` would look each file up on the disk.
            tops = {
                re.split("[/,]", line)[0] for line in distribution.read_text("RECORD").splitlines()
            }
            entries |= {top: distribution.locate_file(top) for top in tops - {"..", "__pycache__"}}
    for name, target in entries.items():
        (site_packages(folder) / name).symlink_to(target)
    return folder / "bin"


def install(programs, what):
    python = programs / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", *OFFLINE, what, cwd=programs)


@pytest.fixture(scope="module")
def repository(root, git, tmp_path_factory):
    """The working tree and one new subpackage, committed to a repository of their own."""
    folder = tmp_path_factory.mktemp("repository")
    bulky = shutil.ignore_patterns(".?*", "_build", "__pycache__", "*.partial")
    shutil.copytree(root, folder, ignore=bulky, dirs_exist_ok=True)
    shutil.copy(root / ".gitignore", folder)
    (folder / NEW).parent.mkdir()
    (folder / NEW).touch()
    for command in "init", "add .", "commit --no-gpg-sign --message=copy", "clean -dfx":
        run(*git, *command.split(), cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--no-deps", repository, cwd=folder)
    (file,) = folder.glob("*.whl")
    return file


def test_the_wheel_holds_the_library_its_types_and_the_recordings(root, wheel):
    names = set(zipfile.ZipFile(wheel).namelist())
    modules = {file.relative_to(root).as_posix() for file in root.glob("nsdm_*/**/*.py")}
    data = {"nsdm_lib/py.typed", "nsdm_book/py.typed", "nsdm_lib/book.mplstyle"}
    results = {f"nsdm_book/results/{file.name}" for file in root.glob("results/*.nc")}
    information = {name for name in names if ".dist-info/" in name}
    assert names - information == {*data, NEW, *modules, *results}
    assert any(name.endswith("/LICENSE") for name in information)


def test_git_installs_what_the_wheel_does(repository, wheel, tmp_path):
    programs = environment(tmp_path, wheel)
    install(programs, f"git+{repository.as_uri()}")
    packages, archive = site_packages(tmp_path), zipfile.ZipFile(wheel)
    names = [name for name in archive.namelist() if not name.endswith("/RECORD")]
    assert [name for name in names if (packages / name).read_bytes() != archive.read(name)] == []
    assert (programs / "nsdm").exists()


def test_the_example_needs_no_extra_and_the_command_asks_for_it(root, wheel, tmp_path):
    programs = environment(tmp_path / "environment", wheel)
    install(programs, wheel)

    (example,) = re.findall(r"```python\n(.*?)```", (root / "README.md").read_text("utf-8"), re.S)
    where = """
import importlib.util, nsdm_lib, torch
torch.manual_seed(0)
assert not any(map(importlib.util.find_spec, ["IPython", "matplotlib", "numba", "scipy", "z3"]))
print(nsdm_lib.__path__[0])
"""
    output = run(programs / "python", "-c", where + example, cwd=tmp_path)
    folder, _, verdict = output.partition("\n")
    assert Path(folder).is_relative_to(tmp_path) and Path(folder, "py.typed").exists()
    assert "This is the edge of stability" in verdict

    asked = subprocess.run([programs / "nsdm", "record", "flow"], cwd=tmp_path, capture_output=True)
    assert asked.returncode == 1 and b'pip install ".[book]"' in asked.stderr
    assert len(asked.stderr.splitlines()) == 1 and not (tmp_path / "results").exists()


def test_every_import_is_a_declared_dependency(root, site, wheel):
    """Also those inside functions, and in the notebooks that take too long to run here."""
    providers = metadata.packages_distributions()

    def undeclared(sources, extra):
        allowed = {canonicalize_name(each.name) for each in required(declared(wheel), extra)}
        modules = {name[0] for code in sources for name in imported_names(code, ("nsdm_lib",))}
        return {
            module
            for module in modules - {"nsdm_lib", "nsdm_book", *sys.stdlib_module_names}
            if not allowed & set(map(canonicalize_name, providers.get(module, [])))
        }

    library = {file: file.read_text("utf-8") for file in root.glob("nsdm_*/**/*.py")}
    notebooks = [nbformat.read(file, as_version=4) for file in site.glob("_sources/**/*.ipynb")]
    cells = [cell.source for each in notebooks for cell in each.cells if cell.cell_type == "code"]
    code = [*library.values(), *map(TransformerManager().transform_cell, cells)]
    assert cells and undeclared(code, "book") == set()


def test_a_downloaded_chapter_and_the_command_run_in_an_empty_folder(site, tmp_path):
    """This one has sliders, a recording and a stored computation. The wheel is the site's."""
    (wheel,) = site.glob("_downloads/*.whl")
    programs = environment(tmp_path / "environment", wheel, "book")
    install(programs, f"{wheel}[book]")
    folder = tmp_path / "downloads"
    folder.mkdir()
    shutil.copy(site / "_sources/notebooks/flow.ipynb", folder)
    execute = """
import nbclient, nbformat
notebook = nbformat.read("flow.ipynb", 4)
notebook.cells.append(nbformat.v4.new_code_cell("import nsdm_lib; print(nsdm_lib.__file__)"))
print(nbclient.execute(notebook).cells[-1].outputs[0].text)
"""
    assert run(programs / "python", "-c", execute, cwd=folder).startswith(str(tmp_path))
    assert list(folder.glob("_build/cache/*/*.nc"))

    run(programs / "nsdm", "record", "flow", "--scale", "live", "--jobs", "1", cwd=folder)
    recorded = load("flow", "live", folder / "results")
    assert recorded.attrs["commit"] == f"nsdm-lib {declared(wheel).version}"
    assert recorded.loss.notnull().all()
