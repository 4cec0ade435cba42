"""Sphinx extension: results and equations carry the numbers that they have in the papers.

The label `nsd-9` or `pca-2` gives a result the number 9 or 2, and `eq-nsd-8` gives an equation
the number 8. A page's other equations are lettered, so that none is taken for the paper's.
"""

import re
from string import ascii_lowercase

from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment

PAPER_LABEL = re.compile(r"(?:equation-eq-)?(?:nsd|pca)-(\d+)(?:-.+)?")


def renumber(app: Sphinx, env: BuildEnvironment) -> list[str]:
    for kinds in env.toc_fignumbers.values():
        for kind, numbers in kinds.items():
            own = 0
            for anchor in numbers:
                if match := PAPER_LABEL.fullmatch(anchor):
                    numbers[anchor] = (int(match[1]),)
                elif kind == "displaymath":
                    numbers[anchor] = (ascii_lowercase[own % 26] * (1 + own // 26),)  # type: ignore[assignment]
                    own += 1
    return []


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("env-get-updated", renumber, priority=900)  # After Sphinx has counted them.
    return {"parallel_read_safe": True}
