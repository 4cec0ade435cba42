"""A hash of the files that some code's outputs depend on, so that nothing stale is ever shown."""

import ast
import hashlib
import os
import re
from functools import cache
from pathlib import Path

from IPython.core.inputtransformer2 import TransformerManager

PACKAGES = ("nsdm_lib", "nsdm_book")
# Code that can reach computing modules or recorded results without an import statement.
INDIRECT = re.compile(r'import_module|__import__|subprocess|get_ipython\(\)\.|results/|"results"')


@cache
def imported_names(code: str, package: tuple[str, ...]) -> frozenset[tuple[str, ...]]:
    """The dotted names that `code`, which lives in `package`, can reach by its imports."""
    names: list[list[str]] = []
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            paths = [alias.name.split(".") for alias in node.names]
            names += [path[:end] for path in paths for end in range(1, len(path) + 1)]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            module = node.module.split(".") if node.module else []
            names += [[*base, *module], *([*base, *module, alias.name] for alias in node.names)]
    return frozenset(tuple(name) for name in names if name)


def dependencies(cells: list[str], root: Path) -> set[Path]:
    """The files under `root` that `cells` may read: our modules, and recorded results."""
    files: set[Path] = set()
    to_python = TransformerManager().transform_cell  # Magics and shell lines become calls.
    pending: list[tuple[str, tuple[str, ...]]] = [(to_python(cell), ()) for cell in cells]
    while pending:
        source, package = pending.pop()
        paths = [root.joinpath(*n) for n in imported_names(source, package) if n[0] in PACKAGES]
        found = {file for path in paths for file in (path.with_suffix(".py"), path / "__init__.py")}
        if INDIRECT.search(source):
            drawing = set(root.glob("nsdm_book/presentation/**/*.py"))
            found |= {file for name in PACKAGES for file in (root / name).rglob("*.py")} - drawing
            found |= set((root / os.environ.get("NSDM_RESULTS", "results")).glob("*.nc"))
        if ".mplstyle" in source:
            found |= set(root.glob("nsdm_lib/*.mplstyle"))
        for file in found - files:
            if file.is_file():
                files.add(file)
                if file.suffix == ".py" and not file.samefile(__file__):  # it quotes INDIRECT
                    pending.append((file.read_text("utf-8"), file.relative_to(root).parts[:-1]))
    return files


def fingerprint(cells: list[str], root: Path) -> str:
    """A hash of the requirements and of the `dependencies` of `cells`."""
    digest = hashlib.sha256()
    for file in sorted({*root.glob("requirements.txt"), *dependencies(cells, root)}):
        digest.update(file.relative_to(root).as_posix().encode())
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()[:16]
