"""The built site as a whole: its files, its anchors, its menu and its search."""

import json
import re
from contextlib import chdir
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import jupytext
import nbformat
import pytest
import yaml
from bs4 import BeautifulSoup

RESULTS = [*(f"nsd-{n}" for n in range(1, 22)), *(f"pca-{n}" for n in range(1, 4))]


@pytest.fixture(scope="module")
def read(site):
    return cache(lambda name: BeautifulSoup((site / f"{name}.html").read_bytes(), "html.parser"))


@cache
def anchors(file):
    return set(re.findall(r' id="([^"]+)"', file.read_text("utf-8")))


def test_every_chapter_and_prose_page_is_in_the_table_of_contents(root, pages):
    sources = [
        *root.glob("notebooks/*.py"),
        *root.glob("book/*.md"),
        *root.glob("book/manual/*.md"),
    ]
    assert {path.relative_to(root).with_suffix("").as_posix() for path in sources} == set(pages)


def test_a_page_weighs_at_most_6_mb_with_all_its_frames(site, name):
    files = [site / f"{name}.html", *site.glob(f"_images/{name}/*")]
    assert sum(file.stat().st_size for file in files) <= 6e6


def test_outputs_hold_no_warning_progress_bar_dead_widget_or_bare_figure(read, name):
    assert read(name).select(".output.stderr, .output.traceback, script[type*=widget]") == []
    for output in read(name).select(".cell_output pre"):
        assert not re.search(r"\d%\||it/s|Warning:|<Figure size", output.text), output.text


@pytest.fixture(scope="module")
def identified(read, pages):
    return [tag for name in pages for tag in read(name).find_all(id=True)]


@pytest.mark.parametrize("anchor", RESULTS)
def test_a_numbered_result_stands_once_under_the_papers_number(identified, anchor):
    (result,) = (tag for tag in identified if tag["id"] == anchor)
    assert result.select_one(".caption-number").text.split()[1] == anchor.split("-")[1]


def test_solutions_are_folded(read, name):
    page = read(name)
    assert len(page.select("details.solution:not([open])")) == len(page.select(".exercise"))
    assert page.select("details.solution .tag_solution") == page.select(".tag_solution")


def test_links_are_relative_and_lead_somewhere(site, read, name):
    def exists(link):
        file = ((site / name).parent / unquote(link.path or f"{Path(name).name}.html")).resolve()
        if link.path.startswith("/") or not (file.is_relative_to(site.resolve()) and file.exists()):
            return False
        return not link.fragment or unquote(link.fragment) in anchors(file)

    tags = read(name).select("[href], [src]:not([src^='data:']), [action]")
    links = {urlsplit(tag.get("href") or tag.get("src") or tag.get("action", "")) for tag in tags}
    assert [link.geturl() for link in links if not link.scheme and not exists(link)] == []


def test_a_page_that_runs_can_be_downloaded_and_launched(root, site, read, name):
    (source,) = (file for suffix in (".py", ".md") if (file := root / f"{name}{suffix}").exists())
    original = jupytext.read(source, fmt="md:myst" if source.suffix == ".md" else None)
    runs = "kernelspec" in original.metadata
    config = yaml.safe_load((root / "_config.yml").read_text("utf-8"))["sphinx"]["config"]
    launches = runs and config["html_theme_options"]["repository_url"]
    assert len(read(name).select(".dropdown-launch-buttons a")) == bool(launches)

    links = read(name).select("a[href$='.ipynb']")
    assert len(links) == runs
    for link in links:
        notebook = nbformat.read((site / name).parent / link["href"], as_version=4)
        nbformat.validate(notebook)
        ours, theirs = (
            [cell.source for cell in each.cells if cell.cell_type == "code"]
            for each in (notebook, original)
        )
        assert ours[0].endswith("%load_ext nsdm_book.presentation.exploring")
        assert ours[1:] == theirs
        (wheel,) = read(name).select("a[href$='.whl']")
        assert f'pip install "./{Path(wheel["href"]).name}[book]"' in notebook.cells[0].source


def test_a_download_has_the_sites_numbers_and_no_dead_references(site, read, name):
    for link in read(name).select("a[href$='.ipynb']"):
        cells = nbformat.read((site / name).parent / link["href"], as_version=4).cells
        prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
        assert re.findall(r"\{(?!eval)[\w:]+\}`.*|\{prf:.*|\]\(#.*", prose) == []

        page = read(name)
        tags = [f"({number})" for number in re.findall(r"\\tag\{(\w+)\}", prose)]
        assert tags == [number.text.rstrip("#") for number in page.select(".eqno")]
        for title in page.select(".proof > .admonition-title"):
            assert f"{{admonition}} {' '.join(title.text.partition('(')[0].split())}" in prose


def test_a_lettered_result_has_its_letter_before_its_title(read, pages):
    titles = [each.text for name in pages for each in read(name).select(".proof > p:first-child")]
    assert any(title.startswith("Theorem A (") for title in titles)
    assert [title for title in titles if re.search(r"\([A-Z]:", title)] == []


def test_every_stored_frame_is_a_file_of_the_site(site, read, name):
    for frames in read(name).select(".explorer script"):
        files = [(site / name).parent / file for frame in json.loads(frames.text) for file in frame]
        assert files and all(file.is_file() for file in files)


@pytest.mark.parametrize("page", ["search", "genindex", "prf-prf"])
def test_sphinxs_own_pages_throw_no_error(tab, address, page):
    errors = []
    tab.on("pageerror", lambda error: errors.append(str(error)))
    tab.goto(f"{address}/{page}.html", wait_until="networkidle")
    assert errors == []


def test_each_example_of_the_api_runs_as_its_button_copies_it(browser, address, tmp_path):
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        tab, examples = context.new_page(), []
        tab.goto(f"{address}/book/manual/api.html")
        for block in tab.locator("article div.highlight").all():
            block.hover()
            block.locator(".copybtn").click()
            examples.append(tab.evaluate("navigator.clipboard.readText()"))
    assert len(set(examples)) == len(examples) >= 3
    with chdir(tmp_path):
        for example in examples:
            exec(example, {})


def test_the_front_door_opens_on_the_sliders(tab, address):
    tab.goto(address)
    tab.wait_for_url("**/book/index.html")
    assert tab.locator("figure.explorer").first.locator("[type=range]").count() == 2


def test_a_phone_can_open_the_menu(tab, address):
    tab.set_viewport_size({"width": 390, "height": 844})
    tab.goto(f"{address}/book/index.html")
    tab.locator(".primary-toggle:visible").click()
    tab.locator("a[href='notation.html']:visible").first.click()
    tab.wait_for_url("**/book/notation.html")
