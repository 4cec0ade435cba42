"""Sphinx extension: the ledger, which sets each claim beside what a cell of this build found.

A cell calls `claim`, and the directive {ledger} names one of the views in ledger_views.py. The
ledger's page is written again at every build, so that it never lags behind a chapter. So is a page
with the comment `SUMMARY`, which becomes a sentence of counts. JupyterLab shows nothing for it.
"""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from bs4 import BeautifulSoup
from claim_files import Claim, read_claims
from docutils import nodes
from ledger_views import NOT_TESTED, VIEWS, Row, note_html, summary
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective

logger = logging.getLogger(__name__)
SUMMARY = "<!-- ledger: summary -->"


class Finding(NamedTuple):
    page: str
    id: str
    verdict: str
    found: str
    evidence: str


class View(nodes.General, nodes.Element):
    """Stands for a view of the ledger until every page has been read."""


class LedgerDirective(SphinxDirective):
    required_arguments = 1
    final_argument_whitespace = True

    def run(self) -> list[nodes.Node]:
        if self.arguments[0] not in VIEWS:
            raise self.error(f"{{ledger}} takes one of {list(VIEWS)}, not {self.arguments[0]!r}")
        return [View(name=self.arguments[0])]


def is_cell(node: nodes.Node) -> bool:
    return isinstance(node, nodes.container) and node.get("nb_element") == "cell_code"


def summaries(doctree: nodes.document) -> list[nodes.raw]:
    return [raw for raw in doctree.findall(nodes.raw) if raw.astext().strip() == SUMMARY]


def pages_that(env: BuildEnvironment, show: str) -> list[str]:
    return [page for page in env.found_docs if vars(env)[show].get(page)]


def gather(app: Sphinx, doctree: nodes.document) -> None:
    """Keep the page's findings, and replace the output of each by a note above its cell.

    A note shows when the ledger's link leads to it. A cell that is left with nothing to show hands
    its notes to the nearest cell above it.
    """
    page, findings = app.env.docname, []
    notes: dict[nodes.Element, list[Finding]] = {}
    for raw in list(doctree.findall(nodes.raw)):
        if raw.parent.get("mime_type") and raw.astext().startswith("<span data-claim="):
            (span,) = BeautifulSoup(raw.astext(), "html.parser")("span")
            data = (str(span[f"data-{name}"]) for name in ("claim", "verdict", "found", "evidence"))
            findings.append(Finding(page, *data))
            bundle = raw.parent.parent
            output, cell = bundle.parent, bundle.parent.parent
            notes.setdefault(cell, []).append(findings[-1])
            output.remove(bundle)
            if not output.children:
                cell.remove(output)
            if cell.children:
                continue
            cells = list(doctree.findall(is_cell))
            if place := cells.index(cell):
                notes.setdefault(cells[place - 1], []).extend(notes.pop(cell))
                cell.parent.remove(cell)
    for cell, held in notes.items():
        html = "".join(note_html(*finding[1:]) for finding in held)
        folded = [name for name in cell["classes"] if name == "tag_solution"]  # with its cell
        above = nodes.raw("", html, format="html", classes=folded)
        cell.parent.insert(cell.parent.index(cell), above)
    vars(app.env).setdefault("findings", {})[page] = findings
    vars(app.env).setdefault("shows_ledger", {})[page] = any(True for _ in doctree.findall(View))
    vars(app.env).setdefault("shows_summary", {})[page] = bool(summaries(doctree))


def settle(env: BuildEnvironment) -> tuple[dict[Claim, str], dict[str, list[Finding]]]:
    """The claims with their parts, and the findings on each id, in the order of the chapters."""
    findings = defaultdict(list)
    for page in env.collect_relations():
        for finding in vars(env)["findings"][page]:
            findings[finding.id].append(finding)
    return read_claims(Path(env.srcdir, "book")), dict(findings)


def audit(app: Sphinx, env: BuildEnvironment) -> list[str]:
    """Warn of each claim that is missing, doubled or unknown, and name the pages to write again."""
    ledgers = pages_that(env, "shows_ledger")
    if not ledgers:  # A preview of one chapter.
        return []
    claims, findings = settle(env)
    for claim in claims:
        pages = [finding.page for finding in findings.pop(claim.id, [])]
        if claim.not_tested and pages:
            logger.warning(f"the claim {claim.id} is listed as not tested, but {pages} settles it")
        elif not claim.not_tested and not pages:
            logger.warning(f"no cell settles the claim {claim.id}")
        elif len(pages) > 1:
            logger.warning(f"the claim {claim.id} is settled more than once, in {pages}")
    for id, (finding, *_) in findings.items():
        logger.warning(f"the claim {id} is not in book/claims", location=finding.page)
    return ledgers + pages_that(env, "shows_summary")


def write_views(app: Sphinx, doctree: nodes.document, page: str) -> None:
    views, comments = list(doctree.findall(View)), summaries(doctree)
    if not (views or comments) or not pages_that(app.env, "shows_ledger"):
        return
    claims, findings = settle(app.env)
    theirs = [claim for claim, part in claims.items() if part]
    rank = {id: place for place, id in enumerate(findings)}
    ours = sorted((c for c in claims if c not in theirs), key=lambda c: rank.get(c.id, len(rank)))
    rows = []
    for claim in theirs + ours:
        if claim.id in findings:
            chapter, _, verdict, found, evidence = findings[claim.id][0]
            link = f"{app.builder.get_relative_uri(page, chapter)}#claim-{claim.id}"
            title = app.env.titles[chapter].astext()
            rows.append(Row(claim, claims[claim], verdict, found, title, link, evidence))
        else:
            reason = claim.not_tested or "No cell of this build settles it."
            rows.append(Row(claim, claims[claim], NOT_TESTED, reason))
    for view in views:
        view.replace_self(nodes.raw("", VIEWS[view["name"]](rows), format="html"))
    for comment in comments:
        comment.replace_self(nodes.raw("", summary(rows), format="html"))


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_directive("ledger", LedgerDirective)
    app.add_css_file("ledger.css")
    app.connect("doctree-read", gather, priority=400)  # Before solutions are folded.
    app.connect("env-get-updated", audit)
    app.connect("doctree-resolved", write_views)
    return {"parallel_read_safe": False}
