"""Sphinx extension: a docstring's example is shown with its imports, so that a copy of it runs.

As a doctest it can use the names of its module, which a reader's script lacks.
"""

import ast
import doctest
import inspect
import sys
from types import ModuleType
from typing import Any

from sphinx.application import Sphinx


def import_of(name: str, value: object) -> str:
    if isinstance(value, ModuleType):
        package, _, last = value.__name__.rpartition(".")
        if last != name:
            return f"import {value.__name__} as {name}"
        return f"from {package} import {name}" if package else f"import {name}"
    public = getattr(sys.modules["nsdm_lib"], name, None) is value
    return f"from {'nsdm_lib' if public else value.__module__} import {name}"


def add_imports(app: Sphinx, what: str, name: str, owner: Any, _: Any, lines: list[str]) -> None:
    """Each run of examples, which has a copy button of its own, gets the imports that it lacks."""
    known = vars(inspect.getmodule(getattr(owner, "fget", owner)) or sys.modules["nsdm_lib"])
    prompts = [row for row, line in enumerate(lines) if line.lstrip().startswith(">>>")]
    for start in reversed([row for row in prompts if row == 0 or not lines[row - 1].strip()]):
        block = "\n".join(lines[start:]).partition("\n\n")[0]
        examples = doctest.DocTestParser().get_examples(block)
        nodes = list(ast.walk(ast.parse("".join(example.source for example in examples))))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        bound = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        bound |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
        missing = ({node.id for node in names} - bound) & known.keys()
        imports = [import_of(each, known[each]) for each in missing]
        imports.sort(key=lambda line: ("nsdm_lib" in line, line.startswith("from"), line))
        indent = lines[start].partition(">>>")[0]
        lines[start:start] = [f"{indent}>>> {line}" for line in imports]


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("autodoc-process-docstring", add_imports, priority=600)  # After napoleon.
    return {"parallel_read_safe": True}
