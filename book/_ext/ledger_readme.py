"""Copy the built front page's count of verdicts into the README: `ledger_readme.py SITE README`."""

import re
import sys
from pathlib import Path
from textwrap import fill

from bs4 import BeautifulSoup

PLACE = re.compile(r"(?<=<!-- make readme -->\n).*?(?=\n\n)", re.DOTALL)


def built_summary(site: Path) -> str:
    page = BeautifulSoup((site / "book/index.html").read_bytes(), "html.parser")
    (summary,) = page.select(".ledger-summary")
    return summary.text


def refresh(readme: Path, summary: str) -> None:
    """Replace the paragraph below the README's mark by `summary`."""
    text, count = PLACE.subn(fill(summary, 100), readme.read_text("utf-8"))
    if count != 1:
        raise ValueError(f"{readme} must have one paragraph below the line <!-- make readme -->")
    readme.write_text(text, "utf-8")


if __name__ == "__main__":
    site, readme = map(Path, sys.argv[1:])
    refresh(readme, built_summary(site))
