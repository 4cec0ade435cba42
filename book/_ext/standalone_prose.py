"""A page's prose, rewritten for a notebook that has left the book.

JupyterLab numbers results and equations from 1, and flags each reference to another page as
broken. So the site's own numbers and titles are written into the text.
"""

import re

from docutils.nodes import make_id
from sphinx.environment import BuildEnvironment

RESULT = re.compile(r"(?<=:::)\{prf:(\w+)\} *(.*)\n((?::\w+:.*\n)*)")
EQUATION = re.compile(r"\$\$(.+?)\$\$(?: \(([\w-]+)\))?", re.DOTALL)
ROLE = re.compile(r"\{(eq|prf:ref|class|func|meth)\}`(?:([^`<]+?)\s*<)?([^`>]+)>?`")
LINK = re.compile(r"\[((?:[^\[\]]|\[[^\[\]]*\])*)\]\([\w./-]*#([\w-]+)\)")


def without_references(text: str, env: BuildEnvironment) -> str:
    """A preview of one page does not know the other pages' labels, and shows them as they are."""
    numbers = {
        anchor: ".".join(map(str, number))
        for kinds in env.toc_fignumbers.values()
        for anchors in kinds.values()
        for anchor, number in anchors.items()
    }

    def equation_number(label: str) -> str:
        return numbers.get(make_id(f"equation-{label}"), label)

    def result_name(kind: str, label: str) -> str:
        return f"{kind.title()} {numbers.get(label, '')}".strip()

    def result(match: re.Match[str]) -> str:
        kind, title, options = match.groups()
        name = result_name(kind, "".join(re.findall(r":label: *(\S+)", options)))
        return f"{{admonition}} {name} ({title})\n" if title else f"{{admonition}} {name}\n"

    def equation(match: re.Match[str]) -> str:
        tag = rf"\tag{{{equation_number(match[2])}}}" if match[2] else ""
        # The star stops JupyterLab from adding a number of its own.
        return rf"$$\begin{{equation*}}{match[1]}{tag}\end{{equation*}}$$"

    def role(match: re.Match[str]) -> str:
        kind, title, target = match.groups()
        if title:
            return title
        if kind == "eq":
            return f"({equation_number(target)})"
        if kind == "prf:ref":
            known = vars(env).get("proof_list", {}).get(target)
            return result_name(known["realtype"], target) if known else target
        return f"`{target.rpartition('.')[2] if target.startswith('~') else target}`"

    def link(match: re.Match[str]) -> str:
        *_, title = env.domaindata["std"]["labels"].get(match[2], [match[2]])
        return match[1] or f"*{title}*"

    for pattern, rewrite in (RESULT, result), (EQUATION, equation), (ROLE, role), (LINK, link):
        text = pattern.sub(rewrite, text)
    return text
