import numpy as np
import pytest
import torch
from bs4 import BeautifulSoup

from nsdm_book.presentation import page
from nsdm_book.presentation.markup import inline_html, number_text, span, spread
from nsdm_book.presentation.style import panels

MARKUP = '"><script>alert(1)</script>'


@pytest.fixture
def shown(monkeypatch):
    """The HTML that was displayed, parsed."""
    outputs = []

    def keep(bundle, raw):
        outputs.append(BeautifulSoup(bundle["text/html"], "html.parser"))

    monkeypatch.setattr(page, "display", keep)
    return outputs


@pytest.mark.parametrize(
    ("value", "format", "text"),
    [
        (-0.0038, ".1e", "−3.8 × 10⁻³"),
        (2.5e12, "", "2.5 × 10¹²"),
        (40_000, "", "40,000"),
        (12345.6, "", "12,346"),
        (np.float32(0.25), ".0%", "25%"),
        (torch.tensor([0.12345]), "", "0.123"),
        (np.True_, "", "yes"),
        ("semi-implicit 1e-3", ".2f", "semi-implicit 1e-3"),
    ],
)
def test_numbers_are_set_as_in_print(value, format, text):
    assert number_text(value, format).replace("\u00a0", " ") == text


def test_an_array_is_not_a_number():
    with pytest.raises(ValueError, match="one number"):
        number_text(np.ones(2), "")


def test_a_spread_is_a_centre_and_a_range():
    assert spread([9, 1, 2]) == "2.0 (1.0–\u20609.0)"
    assert spread([9, -1, 1], ".0f", np.mean) == "3 (−1 to 9)"


def test_mathematics_is_left_for_mathjax_and_the_rest_is_markdown():
    assert inline_html("*a* $x_1 < y_1$") == (
        r'<em>a</em> <span class="math inline">\(x_1 &lt; y_1\)</span>'
    )


def test_a_figure_has_its_alt_text_and_caption_as_text(shown):
    page.show(panels(width=1, height=1)[0], caption=f"{MARKUP} ${MARKUP}$", alt=MARKUP)
    (figure,) = shown
    assert figure.img["alt"] == MARKUP
    assert figure.img["src"].startswith("data:image/webp")
    assert figure.figcaption.text.count(MARKUP) == 2
    assert figure.script is None


def test_a_figure_needs_alt_text():
    with pytest.raises(ValueError, match="alt must"):
        page.show(panels(width=1, height=1)[0], caption="A caption.", alt=" ")


def test_a_table_formats_each_column(shown):
    page.table(["a", "b", "c"], [[0.5, 0.5, None], [MARKUP, 1, False]], formats=[".2f", ".0%", ""])
    cells = [cell.text for cell in shown[0].find_all("td")]
    assert cells == ["0.50", "50%", "–", MARKUP, "100%", "no"]


def test_a_table_must_be_rectangular():
    with pytest.raises(ValueError, match="does not have 2 cells"):
        page.table(["a", "b"], [[1]])
    with pytest.raises(ValueError, match="1 formats"):
        page.table(["a", "b"], [[1, 2]], formats=[".1f"])


def test_a_quoted_number_can_be_asked_for_again():
    assert "not computed" in page.quote("test-zero").data
    page.quote("test-zero", 0, ".1f")
    assert page.quote("test-zero").data == "0.0"


def test_a_span_is_one_number_where_its_ends_look_alike():
    assert [span(values, ".0f") for values in ([3.1, 2, 2.5], [7.1, 6.9])] == ["2 to 3", "7"]


def test_a_span_does_not_hide_a_missing_number():
    with pytest.raises(ValueError, match="NaN"):
        span([1, float("nan"), 2], ".0f")
