"""Sphinx extension: quoted numbers, folded solutions and links, in markup that JupyterLab reads."""

import re

from docutils import nodes
from myst_nb.ext.glue.roles import PasteRoleAny
from sphinx.application import Sphinx
from sphinx.util import logging

logger = logging.getLogger(__name__)


class QuoteRole(PasteRoleAny):
    """{eval}`quote("key")` pastes the text that a cell of the page kept under that key."""

    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        call = re.fullmatch(r"""quote\((["'])(.+)\1\)""", self.text)
        if call is None:
            message = f'{{eval}} takes quote("key"), not {self.text}'
            logger.warning(message, location=(self.source, self.line))
            return [], []
        self.text = call[2]
        return super().run()


def in_solution(node: nodes.Node | None) -> bool:
    return isinstance(node, nodes.Element) and bool(
        {"solution", "tag_solution"} & {*node["classes"]}
    )


def fold_solutions(app: Sphinx, doctree: nodes.document) -> None:
    """Put each run of `solution` admonitions and cells tagged `solution` into one closed fold."""
    for node in list(doctree.findall(in_solution)):
        if not in_solution(node.previous_sibling()):
            opening = '<details class="solution"><summary>Solution</summary>'
            node.parent.insert(node.parent.index(node), nodes.raw("", opening, format="html"))
        if not in_solution(node.next_node(descend=False, siblings=True)):
            closing = nodes.raw("", "</details>", format="html")
            node.parent.insert(node.parent.index(node) + 1, closing)
    for node in list(doctree.findall(nodes.admonition)):
        if in_solution(node):
            node.replace_self(nodes.container("", *node.children[1:]))  # The fold is its title.


def link_by_label(app: Sphinx, page: str, source: list[str]) -> None:
    """JupyterLab follows `[text](file.py#label)` to the file, and the site to the label."""
    source[0] = re.sub(r"\]\([\w./-]+\.(?:py|md)#", "](#", source[0])


def setup(app: Sphinx) -> dict[str, bool]:
    app.setup_extension("myst_nb")
    app.add_role("eval", QuoteRole(), override=True)
    app.connect("source-read", link_by_label)
    app.connect("doctree-read", fold_solutions)
    app.set_html_assets_policy("always")  # Sphinx cannot see the mathematics in captions.
    return {"parallel_read_safe": True}
