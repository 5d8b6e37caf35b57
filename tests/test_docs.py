"""The manual's links lead somewhere, and its numbers stand in the tables that it links to."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "figures" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
# A result is a link's whole text, or has two decimals or more, or is a ratio. A bound or a remark is worded as one.
RESULT = re.compile(r"(?<=\[)[\d,.]+(?=\])|\d+\.\d{2,}|\d[\d,]*(?= times)")
REMARK = re.compile(r"(at most|about|over|noise of|published) [\d,.]+")


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def links(page, text):
    found = re.findall(r"\]\(([^)#\s]*)(?:#([^)\s]*))?\)", text)
    return [(page.parent / to if to else page, anchor) for to, anchor in found if "://" not in to]


def absent(text, tables):
    """The results in `text` that are no number of `tables`, rounded."""
    values = [float(value) for value in re.findall(r"\d+\.?\d*", tables)]

    def stands(number):
        error = 0.5000001 * 10 ** -len(number.partition(".")[2])
        return any(abs(value - float(number.replace(",", ""))) <= error for value in values)

    return [number for number in RESULT.findall(REMARK.sub("", text)) if not stands(number)]


def test_a_stale_number_is_noticed():
    assert absent("0.89, 0.91, [7](a.md), 1,200 times, at most 0.05", "| 0.8888 | 1200 |") == ["0.91", "7"]


@each_page
def test_links(page):
    for target, anchor in links(page, prose(page)):
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@each_page
def test_quoted_numbers(page):
    """Each section is checked against the tables that it links to."""
    for section in re.split(r"^#+ ", prose(page), flags=re.MULTILINE):
        targets = [to.resolve() for to, _ in links(page, section)]
        if tables := [to for to in targets if to.suffix == ".md" and to.parent.parent == ROOT / "figures"]:
            assert not absent(section, " ".join(map(prose, tables))), section.splitlines()[0]


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links(PAGES[0], prose(PAGES[0]))}
