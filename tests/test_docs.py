"""The manual's links lead somewhere, and each number that it quotes is the one in its table."""

import re

import pytest

from tools.quoted import PAGES, ROOT, QuoteError, review, values

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def links(page, text):
    found = re.findall(r"\]\(([^)#\s]*)(?:#([^)\s]*))?\)", text)
    return [(page.parent / to if to else page, anchor) for to, anchor in found if "://" not in to]


@each_page
def test_links(page):
    for target, anchor in links(page, prose(page)):
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


@each_page
def test_quoted_numbers(page):
    assert review(text := page.read_text("utf-8")) == (text, [])


def test_a_wrong_number_or_sign_is_rewritten():
    cell = "<!--odgr_table4 accuracy parking consecutive 0.3 draco-->"
    (value,) = values(cell[4:-3])
    for wrong in ("0.123", f"-{value:.3f}"):
        assert review(f"It scores {wrong}{cell}.") == (f"It scores {value:.3f}{cell}.", [])
    assert review(f"7%{cell}")[0] == f"{value:.0%}{cell}"


def test_a_result_without_a_cell_is_noticed():
    text = "[7](figures/odgr/a.md), 0.91, 1,200 times, at most 0.05, 3 goals, `0.25`"
    assert review(text)[1] == ["7", "0.91", "1,200"]


@pytest.mark.parametrize("cell", ["odgr_table4 accuracy parking", "odgr_table4 score", "absent accuracy"])
def test_a_comment_must_name_one_cell(cell):
    with pytest.raises(QuoteError):
        review(f"0.5<!--{cell}-->")


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links(PAGES[0], prose(PAGES[0]))}
