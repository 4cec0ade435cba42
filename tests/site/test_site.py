"""The built site as a whole: its files, its anchors, its menu and its search."""

import re
from functools import cache

import nbformat
import pytest
from bs4 import BeautifulSoup

RESULTS = [*(f"nsd-{n}" for n in range(1, 22)), *(f"pca-{n}" for n in range(1, 4))]


@pytest.fixture(scope="module")
def read(site):
    return cache(lambda name: BeautifulSoup((site / f"{name}.html").read_bytes(), "html.parser"))


def test_every_chapter_and_prose_page_is_in_the_table_of_contents(root, pages):
    sources = [
        *root.glob("notebooks/*.py"),
        *root.glob("book/*.md"),
        *root.glob("book/manual/*.md"),
    ]
    assert {path.relative_to(root).with_suffix("").as_posix() for path in sources} == set(pages)


def test_a_page_weighs_at_most_6_mb(site, read, name):
    images = {image["src"] for image in read(name).select("img:not([src^='data:'])")}
    files = [site / f"{name}.html", *((site / name).parent / image for image in images)]
    assert sum(file.stat().st_size for file in files) <= 6e6


def test_outputs_hold_no_warning_progress_bar_dead_widget_or_bare_figure(read, name):
    assert read(name).select(".output.stderr, .output.traceback, script[type*=widget]") == []
    for output in read(name).select(".cell_output pre"):
        assert not re.search(r"\d%\||it/s|Warning:|<Figure size", output.text), output.text


@pytest.mark.parametrize("anchor", RESULTS)
def test_a_numbered_result_stands_once_under_the_papers_number(read, pages, anchor):
    (result,) = (found for name in pages for found in read(name).find_all(id=anchor))
    assert result.select_one(".caption-number").text.split()[1] == anchor.split("-")[1]


def test_solutions_are_folded(read, name):
    page = read(name)
    assert len(page.select("details.solution:not([open])")) == len(page.select(".exercise"))
    assert page.select("details.solution .tag_solution") == page.select(".tag_solution")


def test_a_chapter_can_be_downloaded_as_a_notebook(site, read):
    link = read("notebooks/normalised_descent").select_one("a[href$='.ipynb']")
    notebook = nbformat.read(site / "notebooks" / link["href"], as_version=4)
    assert any("def descend" in cell.source for cell in notebook.cells)


def test_the_front_door_opens_on_the_sliders(tab, address):
    tab.goto(address)
    tab.wait_for_url("**/book/index.html")
    assert tab.locator("figure.explorer").first.locator("[type=range]").count() == 2


def test_a_phone_can_open_the_menu_and_enlarge_a_figure(tab, address):
    tab.set_viewport_size({"width": 390, "height": 844})
    tab.goto(f"{address}/book/index.html")
    image = tab.locator(".book-figure img").first
    image.click()
    assert image.bounding_box()["width"] > 700
    tab.locator(".primary-toggle:visible").click()
    tab.locator("a[href='notation.html']:visible").first.click()
    tab.wait_for_url("**/book/notation.html")


def test_search_finds_a_chapter(tab, address):
    tab.goto(f"{address}/search.html?q=oracle")
    result = tab.locator("#search-results a[href*=normalised_descent]").first
    assert "steepest descent" in result.inner_text()
