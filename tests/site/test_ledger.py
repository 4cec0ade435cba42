"""The ledger: the book's lists of claims, its machinery on a small book, and the built page."""

import importlib
import re
import shutil
import subprocess
import sysconfig
from collections import Counter

import pytest
from bs4 import BeautifulSoup
from ledger_readme import built_summary, refresh
from playwright.sync_api import expect

SOURCES = "nsd: {First part: [Section 1, Theorem 1], Second part: [Figure 1]}"
CLAIMS = """\
- {id: ours, source: book, where: Our result, says: It is new., headline: A headline.}
- {id: figure, source: nsd, where: "Figure 1, left", says: "$a<b$ <script>alert(1)</script>"}
- {id: theorem, source: nsd, where: Theorem 1, says: It converges.}
- {id: costly, source: nsd, where: Section 1, says: It scales., not_tested: It takes weeks.}
"""
LEDGER = "# Ledger\n" + "".join(
    f"```{{ledger}} {view}\n```\n"
    for view in ("counts", "corrections", "not reproduced", "new results", "nsd", "book")
)
CHAPTER = """\
# ---
# jupyter:
#   kernelspec: {display_name: Python 3, language: python, name: python3}
# ---

# %% [markdown]
# # A chapter

# %%
from nsdm_book.presentation.claims import claim, corrected, proved, reproduced
from nsdm_book.presentation.proofs import identity

gain = 6 * 7
claim("figure", reproduced(gain > 40), f'The gain is {gain}, "so" $x<y$ <img src=x>.')

# %%
print("checked")

# %% [markdown]
# Some prose.

# %% tags=["remove-input"]
claim("theorem", corrected(gain > 0), "It has a misprint.")
claim("ours", proved(identity(1, 1)), "It holds.")
"""


@pytest.fixture(scope="module")
def read_claims(root):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(root / "book/_ext")
        return importlib.import_module("claim_files").read_claims


@pytest.fixture
def book(root, tmp_path):
    for folder in "book/_ext", "book/_static":
        shutil.copytree(root / folder, tmp_path / folder)
    for file in "_config.yml", "book/references.bib":
        shutil.copy(root / file, tmp_path / file)
    (tmp_path / "book/claims").mkdir()
    for file, text in {
        "_toc.yml": "{format: jb-book, root: book/ledger, "
        "chapters: [file: chapter, file: book/index]}",
        "book/index.md": "# Front\n\nIn short. <!-- ledger: summary -->\n",
        "book/sources.yml": SOURCES,
        "book/claims/all.yml": CLAIMS,
        "book/ledger.md": LEDGER,
        "chapter.py": CHAPTER,
    }.items():
        (tmp_path / file).write_text(text)
    return tmp_path


def parse(file):
    return BeautifulSoup(file.read_bytes(), "html.parser")


def test_the_files_cover_every_numbered_result_and_figure(root, read_claims):
    places = {(claim.source, claim.place) for claim in read_claims(root / "book")}

    def numbers(source, kinds):
        found = (re.fullmatch(rf"(?:{kinds}) (\d+)", place) for s, place in places if s == source)
        return sorted(int(match[1]) for match in found if match)

    results = "Theorem|Proposition|Lemma|Remark"
    assert numbers("nsd", results) == list(range(1, 22))
    assert numbers("nsd", "Figure") == list(range(1, 9))
    assert numbers("poster", results) == [1, 2, 3]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("id: costly", "id: theorem", "theorem is listed 2 times"),
        ("id: costly", "id: a b", "letters, digits and hyphens"),
        ("Theorem 1", "Section 1", "Theorem 1 of nsd has no claim"),
        ("Figure 1, left", "Section 1", "Figure 1 of nsd has no claim"),
        ("Section 1", "Section 9", "has no 'Section 9' in 'nsd'"),
        ("source: book", "source: blog", "has no 'Our result' in 'blog'"),
        (", says: It converges.", "", "all.yml: .*'says'"),
        ("headline", "title", "all.yml: .*'title'"),
        ("It takes weeks.", "true", "`not_tested` of costly must be some text"),
        (CLAIMS, "id: alone", "must hold a list"),
    ],
)
def test_a_fault_in_the_lists_is_named(book, read_claims, old, new, message):
    (book / "book/claims/all.yml").write_text(CLAIMS.replace(old, new))
    with pytest.raises(ValueError, match=message):
        read_claims(book / "book")


def build(book):
    program = shutil.which("jupyter-book", path=sysconfig.get_path("scripts"))
    command = [program, "build", book, "--warningiserror", "--keep-going"]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return result.returncode, result.stdout, parse(book / "_build/html/book/ledger.html").article


def test_a_small_ledger_follows_its_chapter_and_its_lists_and_fails_if_they_disagree(book):
    failed, log, page = build(book)
    assert not failed, log
    rows = page.select(".ledger-row")
    assert [(row["id"], row.select_one(".verdict").text) for row in rows] == [
        ("row-costly", "not tested"),
        ("row-theorem", "corrected"),
        ("row-figure", "reproduced"),
        ("row-ours", "proved"),
    ]
    assert built_summary(book / "_build/html") == (
        "Our verdicts on the main paper’s 3 claims: 1 corrected, 1 reproduced and 1 not tested."
    )
    assert "It takes weeks." in rows[0].text and rows[0].a is None
    assert [cell.text for cell in rows[2]("dd")] == [
        r"\(a<b\) <script>alert(1)</script>",
        r'The gain is 42, "so" \(x<y\) <img src=x>.',
    ]
    assert rows[2].a["href"] == "../chapter.html#claim-figure"
    assert [item.text for item in page.select(".ledger-list li")] == [
        "Theorem 1. It has a misprint.",
        "Our result. A headline.",
    ]

    chapter = parse(book / "_build/html/chapter.html")
    first, second = chapter.select(".cell")  # The third held only claims.
    assert first.select(".cell_output") == []
    notes = chapter.select(".claim-note")
    assert [(note["id"], note.find_next(class_="cell")) for note in notes] == [
        ("claim-figure", first),
        ("claim-theorem", second),
        ("claim-ours", second),
    ]
    assert "<img src=x>" in notes[0].text and "1 by sympy" in notes[2].text
    assert "1 by sympy" in rows[3].text

    worse = CHAPTER.replace("6 * 7", "6 + 7").replace("proved(identity(1, 1))", "reproduced(False)")
    (book / "chapter.py").write_text(worse + 'claim("ours", reproduced(True), "Again.")\n')
    failed, log, page = build(book)
    assert failed and "the claim ours is settled more than once" in log
    assert "1 not reproduced" in page.select_one(".ledger-count").text
    assert "1 not reproduced" in built_summary(book / "_build/html")  # though it was not edited
    assert "The gain is 13" in page.select(".ledger-list")[1].text
    assert "A headline." not in page.text  # A result of ours that fails is in no short list.

    edited = CLAIMS.replace("id: ours", "id: mine").replace("converges.", "ends., not_tested: No.")
    (book / "book/claims/all.yml").write_text(edited)
    failed, log, page = build(book)  # It reads no page.
    assert failed and "It ends." in page.text
    assert "no cell settles the claim mine" in log
    assert "the claim ours is not in book/claims" in log
    assert "the claim theorem is listed as not tested" in log

    (book / "_toc.yml").write_text("{format: jb-book, root: chapter, chapters: [file: book/index]}")
    shutil.rmtree(book / "_build/.doctrees")
    failed, log, _ = build(book)  # A preview checks none, and counts none.
    assert not failed, log
    assert not parse(book / "_build/html/book/index.html").select(".ledger-summary")


def test_a_refresh_changes_only_the_marked_paragraph(tmp_path):
    readme = tmp_path / "README.md"
    readme.write_text("Before.\n\n<!-- make readme -->\nOld,\nand long.\n\nAfter.\n\nEnd.\n")
    refresh(readme, "New.")
    assert readme.read_text() == "Before.\n\n<!-- make readme -->\nNew.\n\nAfter.\n\nEnd.\n"
    readme.write_text("No mark.\n")
    with pytest.raises(ValueError, match="one paragraph below"):
        refresh(readme, "New.")


@pytest.fixture(scope="module")
def ledger(site):
    return parse(site / "book/ledger.html").article


def test_the_built_ledger_has_each_claim_once_and_counts_them(root, read_claims, ledger):
    claims = {f"row-{claim.id}": claim for claim in read_claims(root / "book")}
    rows = ledger.select(".ledger-row")
    assert sorted(row["id"] for row in rows) == sorted(claims)
    for count, source in zip(
        ledger.select(".ledger-count"), ["nsd", "poster", "book"], strict=True
    ):
        mine = [row for row in rows if claims[row["id"]].source == source]
        tally = Counter(row.select_one(".verdict").text for row in mine)
        shown = {badge.text for badge in count.select(".verdict")}
        assert shown == {f"{number} {verdict}" for verdict, number in tally.items()}


def test_the_front_page_and_the_readme_have_the_built_ledgers_counts(root, site, ledger):
    summary, paper = built_summary(site), ledger.select_one(".ledger-count")
    total, *counts = re.findall(
        r"\d+ [a-z ]+?(?=[:,.]| and)", summary.replace("dependent", "depends")
    )
    assert total in paper.text and counts == [badge.text for badge in paper.select(".verdict")]
    if summary not in " ".join((root / "README.md").read_text("utf-8").split()):
        pytest.fail(f"The README is out of date. `make readme` writes: {summary}")


def test_every_tested_claim_of_the_built_ledger_links_to_a_cell(site, ledger):
    anchors = {}
    for row in ledger.select(".ledger-row:not(.not-tested)"):
        file, anchor = row.select_one("footer a")["href"].split("#")
        if file not in anchors:
            notes = parse(site / "book" / file).select(".claim-note")
            anchors[file] = {note["id"]: note.text for note in notes}
        assert row("dd")[1].text in anchors[file][anchor]
    assert anchors


def test_the_built_ledger_leads_from_a_correction_to_its_cell(tab, address):
    tab.goto(f"{address}/book/ledger.html")
    tab.locator(".ledger-list a[href='#row-nsd-thm5-monotone']").click()
    tab.locator(".ledger-row:target footer a").click()
    tab.wait_for_url("**/normgd_valley.html#claim-nsd-thm5-monotone")
    expect(tab.locator(".claim-note:target")).to_be_in_viewport(ratio=1)
    assert tab.locator(".claim-note:visible").count() == 1
    assert "counterexample" in tab.locator(".claim-note:target ~ .cell").first.inner_text()
