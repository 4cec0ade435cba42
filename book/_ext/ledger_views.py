"""The ledger as HTML: its rows, its counts of verdicts, and its short lists."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from html import escape
from itertools import groupby

from claim_files import OURS, Claim

from nsdm_book.presentation.claims import VERDICTS
from nsdm_book.presentation.markup import inline_html

NOT_TESTED = "not tested"
NAMES = {"nsd": "The paper", "poster": "The poster", OURS: "This book"}


@dataclass(frozen=True)
class Row:
    """A claim, and what became of it: `link` leads to the cell, in `chapter`, that settled it."""

    claim: Claim
    part: str
    verdict: str
    found: str
    chapter: str = ""
    link: str = ""
    evidence: str = ""


def verdict_class(verdict: str) -> str:
    return escape(verdict.replace(" ", "-"))


def badge(verdict: str, prefix: str = "") -> str:
    return f'<span class="verdict {verdict_class(verdict)}">{prefix}{escape(verdict)}</span>'


def finding_html(found: str, evidence: str) -> str:
    return inline_html(found) + (f" <small>{escape(evidence)}</small>" if evidence else "")


def note_html(id: str, verdict: str, found: str, evidence: str) -> str:
    """What a chapter shows where the ledger's link to a claim lands."""
    return (
        f'<aside class="claim-note {verdict_class(verdict)}" id="claim-{id}">'
        f"{badge(verdict)} {finding_html(found, evidence)}</aside>"
    )


def row_html(row: Row) -> str:
    claim = row.claim
    link = f'<a href="{escape(row.link)}">The cell, in <cite>{escape(row.chapter)}</cite></a>'
    return (
        f'<div class="ledger-row {verdict_class(row.verdict)}" id="row-{claim.id}">'
        f"<header><strong>{inline_html(claim.where)}</strong> {badge(row.verdict)}</header>"
        f"<dl><dt>{NAMES[claim.source]} says</dt><dd>{inline_html(claim.says)}</dd></dl>"
        f"<dl><dt>{'Why not' if claim.not_tested else 'We found'}</dt>"
        f"<dd>{finding_html(row.found, row.evidence)}</dd></dl>"
        f"{f'<footer>{link}</footer>' if row.link else ''}</div>"
    )


def rows_of(source: str, rows: list[Row]) -> str:
    """The rows of one source, under a heading for each of its parts."""
    parts = groupby((row for row in rows if row.claim.source == source), lambda row: row.part)
    return "".join(
        (f"<h3>{inline_html(part)}</h3>" if part else "") + "".join(map(row_html, group))
        for part, group in parts
    )


def tally(source: str, rows: list[Row]) -> dict[str, int]:
    """How many of a source's claims have each verdict that occurs, in the verdicts' order."""
    found = Counter(row.verdict for row in rows if row.claim.source == source)
    return {verdict: found[verdict] for verdict in (*VERDICTS, NOT_TESTED) if found[verdict]}


def summary(rows: list[Row]) -> str:
    """The paper's counts in one sentence."""
    found = tally("nsd", rows)
    parts = (f"{n} {verdict.replace('depends', 'dependent')}" for verdict, n in found.items())
    listed = " and ".join(", ".join(parts).rsplit(", ", 1))
    sentence = f"Our verdicts on the main paper’s {sum(found.values())} claims: {listed}."
    return f'<span class="ledger-summary">{sentence}</span>'


def counts(rows: list[Row]) -> str:
    """For each source, a bar divided among its verdicts, and their counts."""
    html = ""
    for source, name in NAMES.items():
        found = tally(source, rows)
        bar = "".join(
            f'<span class="{verdict_class(verdict)}" style="flex: {number}"></span>'
            for verdict, number in found.items()
        )
        badges = " ".join(badge(verdict, f"{number} ") for verdict, number in found.items())
        html += (
            f'<div class="ledger-count"><a href="#ledger-{source}">{name}</a>: '
            f'{sum(found.values())} claims<div aria-hidden="true">{bar}</div>{badges}</div>'
        )
    return html


def short_list(chosen: Callable[[Row], bool], rows: list[Row]) -> str:
    """A line for each chosen row, which leads to it: its headline, or else what was found."""
    items = ""
    for row in filter(chosen, rows):
        claim = row.claim
        place = f"The poster, {claim.where}" if claim.source == "poster" else claim.where
        link = f'<a href="#row-{claim.id}">{inline_html(place)}</a>'
        items += f"<li>{link}. {inline_html(claim.headline or row.found)}</li>"
    return f'<ul class="ledger-list">{items}</ul>' if items else "<p>There are none.</p>"


def is_theirs_and(verdict: str, row: Row) -> bool:
    return row.claim.source != OURS and row.verdict == verdict


def is_new(row: Row) -> bool:
    stands = row.verdict not in ("not reproduced", NOT_TESTED)
    return row.claim.source == OURS and bool(row.claim.headline) and stands


VIEWS: dict[str, Callable[[list[Row]], str]] = {
    "counts": counts,
    "corrections": partial(short_list, partial(is_theirs_and, "corrected")),
    "depends on the setting": partial(short_list, partial(is_theirs_and, "depends on the setting")),
    "not reproduced": partial(short_list, partial(is_theirs_and, "not reproduced")),
    "new results": partial(short_list, is_new),
    **{source: partial(rows_of, source) for source in NAMES},
}
