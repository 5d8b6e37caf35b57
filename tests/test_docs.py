"""Links lead somewhere, experiments show their results, and each quoted number is the one in its table."""

import configparser
import json
import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

import llmplan
import odgr
from tools.build_site import Page, broken_links, write_reference
from tools.quoted import EXPERIMENTS, PAGES, RESULTS, ROOT, QuoteError, review, review_file, values

NOTEBOOKS = sorted(path for path in (ROOT / "nbs").rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)


def each(paths):
    return pytest.mark.parametrize("page", paths, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    text = page.read_text("utf-8")
    if page.suffix == ".ipynb":
        cells = json.loads(text)["cells"]
        text = "\n\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown")
    return re.sub(r"```.*?```", "", text, flags=re.DOTALL)


def links(page, text):
    found = re.findall(r"\]\(([^)#\s]*)(?:#([^)\s]*))?\)", text)
    return [(page.parent / to if to else page, anchor) for to, anchor in found if "://" not in to]


def anchors(page):
    """Only those that are written out: JupyterLab and git hosts name a heading differently."""
    found = re.findall(r'^<a id="([^"]+)"></a>\n\n#+ (.*)', prose(page), re.MULTILINE)
    # In a notebook JupyterLab finds a cell that it has not yet drawn only by its heading, with the capitals.
    return [name for name, heading in found if page.suffix == ".md" or name == heading.replace(" ", "-")]


def test_links():
    broken = [
        f"{page.relative_to(ROOT)}: {target.name} {anchor}"
        for page in PAGES + RESULTS + NOTEBOOKS
        for target, anchor in links(page, re.sub(r"`[^`\n]*`|\$[^$]*\$", "", prose(page)))
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken, 'a linked section needs a line <a id="its-name"></a> above its heading'


@each(PAGES + RESULTS + EXPERIMENTS)
def test_quoted_numbers(page):
    assert review_file(page) == (page.read_text("utf-8"), []), "run `make numbers`"


def pictures(page):
    return [page.parent / to for to in re.findall(r"!\[[^]]*\]\(([^)]*)\)", prose(page))]


@each(EXPERIMENTS)
def test_an_experiment_has_its_findings_in_its_page_alone(page):
    results = page.with_suffix(".results.md")
    records = (ROOT / "figures" / page.parent.name / "runs").glob(f"{page.stem}*.json")
    written = {name for record in records for name in json.loads(record.read_text())["files"]}
    tables = [f"{name}.csv" for name in re.findall(r"<!-- table: (?:\w+/)?(\w+)", prose(results))]
    shown = {*tables, *(picture.name for picture in pictures(results))}
    assert shown and shown <= written
    assert "## What this does not show" in prose(page) and f"]({results.name})" in prose(page)
    assert not re.search(r"<!--|!\[|/figures/|In short", prose(page))


def test_a_notebook_shows_its_page_until_it_is_run(tmp_path):
    path, cell = tmp_path / "study.ipynb", new_code_cell("report = Report('odgr', out, 'study')")
    page = "# Study\n\nIt scores 9.9<!--mazes accuracy nearest-goal-->.\n"
    path.with_suffix(".results.md").write_text(page)
    nbformat.write(new_notebook(cells=[cell]), path)
    (output,) = nbformat.reads(review_file(path)[0], 4).cells[0].outputs
    assert output.data["text/markdown"].endswith(
        f"It scores {values('mazes accuracy nearest-goal')[0]:.1f}.\n"
    )

    cell.update(execution_count=1, outputs=[new_output("stream", text="my run")])
    nbformat.write(new_notebook(cells=[cell]), path)
    assert review_file(path) == (path.read_text(), [])


def filled(recipe):
    return review(f"<!-- table: {recipe} -->\n| stale | 0.123 |\n<!-- end -->")


def test_a_table_is_cut_and_filled_from_its_file():
    text, loose = filled("mazes; columns: recognizer, accuracy+; rows: inverse*,nearest*; digits: 2")
    accuracy, low, high = values("mazes accuracy,ci_low,ci_high inverse-planning")
    assert f"| inverse-planning | {accuracy:.2f} ({low:.2f} to {high:.2f}) |\n| nearest-goal |" in text
    assert "[Whole table](figures/odgr/mazes.md)" in text
    assert "stale" not in text and not loose
    assert review(text) == (text, [])


def test_a_table_is_spread_across_a_column():
    text, _ = filled("power; columns: writer, myopic; rows: myopic:?plain 100,500; across: turns")
    few, many = values("power myopic myopic:?plain turns=100,turns=500")
    assert "| writer | turns 500 | turns 100 |" in text
    assert f"| myopic: plain | {many:.0f} | {few:.0f} |" in text


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ("mazes; columns: score", "no column 'score'"),
        ("mazes; rows: nobody", "no row"),
        ("mazes; colour: red", "no option colour"),
        ("accuracy", "too many to read"),
        ("power; columns: deep; across: turns", "several rows"),
    ],
)
def test_a_table_that_cannot_be_shown_says_why(recipe, cause):
    with pytest.raises(QuoteError, match=cause):
        filled(recipe)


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


def test_every_experiment_is_listed_with_its_profile():
    settings, index = configparser.ConfigParser(), ROOT / "figures" / "README.md"
    settings.read(ROOT / "settings.ini")
    planned = {tuple(name.split()[0].split(":")) for name in settings if re.match("(paper|bench):", name)}
    listed = re.findall(r"experiments/(\w+/\w+)\.ipynb\) \| `(\w+)`", prose(index))
    assert {(profile, name) for name, profile in listed} == planned


def test_the_readme_leads_to_every_tutorial():
    assert set(ROOT.glob("nbs/tutorials/*.ipynb")) <= {
        target for target, _ in links(PAGES[0], prose(PAGES[0]))
    }


def test_the_site_fails_on_a_broken_link_picture_or_anchor(tmp_path):
    (site := tmp_path / "site").mkdir()
    (tmp_path / "outside.html").touch()
    (site / "a b.html").write_text('<h2 id="here">')
    good = ["a%20b.html#here", "#top-line", "./", "https://example.org/nowhere"]
    bad = ["#gone", "../outside.html", "a%20b.html#gone", "absent.html"]
    body = "".join(f'<a href="{address}">' for address in good + bad)
    (site / "index.html").write_text(f'<p id="top-line">{body}<img src="lost.png">')
    assert [fault.split()[-1] for fault in broken_links(site)] == [*bad, "lost.png"]


def test_the_reference_has_every_public_name_and_no_broken_link(tmp_path):
    write_reference(tmp_path)
    assert not broken_links(tmp_path)
    assert {*odgr.__all__, "Recognizer.infer"} <= Page(tmp_path / "odgr.html").anchors
    assert {*llmplan.__all__, "Game.legal_moves"} <= Page(tmp_path / "llmplan.html").anchors
