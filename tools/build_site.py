"""Build the manual, the tables and the notebooks into a web site in _site/, with Quarto, and check its links.

pdoc adds the reference of the public names. No notebook is executed.
The sidebars follow the README, the list of experiments and the order of imports, so they need no upkeep.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from html import escape
from html.parser import HTMLParser
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import nbformat
import pandas as pd
import pdoc
import yaml

ROOT = Path(__file__).resolve().parents[1]
STAGE, SITE = ROOT / "_runs" / "site", ROOT / "_site"
PACKAGES = ("odgr", "llmplan")
PUBLIC = ("odgr", "odgr.compat", "llmplan")
# Read Markdown as a git host does: its anchors, lists without a blank line, and no citations or typography.
MARKDOWN = "markdown+gfm_auto_identifiers+lists_without_preceding_blankline-citations-smart"
STYLE = """
main table.table { display: block; overflow-x: auto; font-size: 0.85rem; }
main math[display="block"] { margin: 1em 0; }
main pre { font-size: 0.8rem; }
"""
TABLE_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>{name}</title>
<style>body {{ font-family: sans-serif; margin: 2em; }} table {{ border-collapse: collapse; }}
td, th {{ padding: 0.2em 0.7em; text-align: left; border-bottom: 1px solid #ddd; }}</style>
<h1>{name}</h1><p>{caption}<p><a href="{name}.csv">CSV</a> | <a href="../index.html">All experiments</a></p>{table}
"""
Menu = list[Any]


def linked(page: Path, text: str, folder: str) -> list[str]:
    """The files in `folder` to which the text of a page links, in its order."""
    targets = (os.path.normpath(page.parent / to) for to in re.findall(r"\]\(([^)#\s]+)", text))
    names = (Path(os.path.relpath(target, STAGE)).as_posix() for target in targets)
    return list(dict.fromkeys(name for name in names if name.startswith(folder)))


def manual_menu() -> Menu:
    page = STAGE / "index.md"
    text = page.read_text("utf-8")
    return [
        {"text": "Start here", "href": "index.md"},
        {"section": "Tutorials", "contents": linked(page, text, "nbs/tutorials/")},
        {"section": "Manual", "contents": linked(page, text.partition("\n## Manual")[2], "docs/")},
    ]


def experiments_menu() -> Menu:
    page = STAGE / "figures" / "index.md"
    groups = [group.partition("\n") for group in page.read_text("utf-8").split("\n## ")[1:]]
    sections = []
    for title, _, text in groups:  # each notebook shows its page of results, so the menu leaves the pages out
        notebooks = [name for name in linked(page, text, "nbs/") if name.endswith(".ipynb")]
        sections.append({"section": title, "contents": notebooks})
    return [{"text": "All experiments", "href": "figures/index.md"}, *sections]


def library_menu(folder: Path, order: list[str]) -> Menu:
    """A folder's notebooks, with those that introduce it first, and then a section for each of its folders."""
    notebooks = sorted(
        folder.glob("*.ipynb"), key=lambda path: (path.stem not in ("index", "base", "recognizer"), path)
    )
    names = sorted(path.name for path in folder.iterdir() if path.is_dir())
    names.sort(key=lambda name: order.index(name) if name in order else len(order))
    sections = [{"section": name, "contents": library_menu(folder / name, [])} for name in names]
    return [*(path.relative_to(STAGE).as_posix() for path in notebooks), *sections]


def reading_order(package: str) -> list[str]:
    """A package's folders, each after those that it imports."""
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"][
        "contracts"
    ]
    (layers,) = (contract["layers"] for contract in contracts if contract.get("containers") == [package])
    return [folder for layer in reversed(layers) for folder in layer.split(" | ")]


def settings() -> dict[str, Any]:
    """Quarto's settings: a tab for each kind of page, each with a sidebar of its own."""
    tabs = {"Guide": ("index.md", manual_menu()), "Results": ("figures/index.md", experiments_menu())}
    for package in PACKAGES:
        menu = library_menu(STAGE / "nbs" / package, reading_order(package))
        tabs[f"{package} source"] = menu[0], menu
    sidebars = [
        {"title": title, "contents": menu, "collapse-level": 1 if title.endswith("source") else 2}
        for title, (_, menu) in tabs.items()
    ]
    navbar = {"left": [{"text": title, "href": first} for title, (first, _) in tabs.items()]}
    navbar["left"].insert(1, {"text": "Reference", "href": "reference/index.html"})
    html = {"from": MARKDOWN, "toc": True, "css": "style.css", "grid": {"body-width": "1050px"}}
    html |= {"code-overflow": "wrap", "tbl-colwidths": False, "html-math-method": "mathml"}
    return {
        "project": {"type": "website", "resources": ["figures/*/*.html", "figures/*/*.csv", "reference/**"]},
        "website": {"title": "odgr-llmplan", "navbar": navbar, "sidebar": sidebars, "page-navigation": True},
        "format": {"html": html},
    }


def relinked(text: str) -> str:
    """Markdown whose links lead to the staged names of READMEs and tables."""
    text = re.sub(r"README\.md(?=[)#])", "index.md", text)
    return re.sub(r"(figures/\w+/\w+)\.md\)", r"\1.html)", text)


def stage_page(path: Path) -> None:
    """Make the first heading the page's title. Quarto passes over a README, so that becomes an index."""
    heading, _, body = relinked(path.read_text("utf-8")).partition("\n")
    front = yaml.safe_dump({"title": heading.removeprefix("# ")})
    path.unlink()
    path.with_name(path.name.replace("README", "index")).write_text(f"---\n{front}---\n{body}", "utf-8")


def stage_table(path: Path) -> None:
    """Write a table's page ourselves: there are over a hundred, and Quarto takes a second for each."""
    caption = escape(path.read_text("utf-8").partition("\n")[0])
    table = pd.read_csv(path.with_suffix(".csv"), dtype=str, keep_default_na=False)
    page = TABLE_PAGE.format(name=path.stem, caption=caption, table=table.to_html(index=False, border=0))
    path.unlink()
    path.with_suffix(".html").write_text(page, "utf-8")


def stage_notebook(path: Path) -> None:
    """Take out nbdev's directives, which Quarto would read as cell options of its own."""
    notebook = nbformat.read(path, as_version=4)
    notebook.cells = [c for c in notebook.cells if not re.match(r"#\s*\| (hide|default_exp)", c.source)]
    for cell in notebook.cells:
        cell.source = re.sub(r"\A(#\s*\|.*\n)+", "", cell.source)
        if cell.cell_type == "markdown":
            cell.source = relinked(cell.source)
        for output in cell.get("outputs", []):
            if "text/markdown" in output.get("data", {}):  # an experiment's page of results
                output.data["text/markdown"] = relinked(output.data["text/markdown"])
    nbformat.write(notebook, path)


def write_reference(folder: Path) -> None:
    """A page for each public module, from the docstrings."""
    for module in map(import_module, PUBLIC):
        vars(module).update({name: getattr(module, name) for name in module.__all__})  # they load lazily
        # pdoc would leave out what a class inherits from our private bases, such as `Recognizer.infer`.
        for each in pdoc.doc.Module.from_name(module.__name__).classes:
            each.own_members = [m for m in each.members.values() if m.taken_from[0].startswith(PACKAGES)]
    pdoc.render.configure(docformat="google", show_source=False)
    pdoc.pdoc(*PUBLIC, output_directory=folder)


def stage() -> None:
    """Copy the pages to where Quarto will work."""
    shutil.rmtree(STAGE, ignore_errors=True)
    for name in ("docs", "figures", "nbs"):
        shutil.copytree(ROOT / name, STAGE / name, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    for name in ("README.md", "settings.ini", "CITATION.cff"):
        shutil.copy(ROOT / name, STAGE)
    for page in list(STAGE.rglob("*.md")):
        if page.with_suffix(".csv").exists():
            stage_table(page)
        else:
            stage_page(page)
    for path in STAGE.rglob("*.ipynb"):
        stage_notebook(path)
    (STAGE / "nbs" / "experiments" / "_metadata.yml").write_text("code-fold: true\n")  # results come first
    write_reference(STAGE / "reference")
    (STAGE / "style.css").write_text(STYLE)
    (STAGE / "_quarto.yml").write_text(yaml.safe_dump(settings(), sort_keys=False))


class Page(HTMLParser):
    """The anchors of a built page, and the addresses that it links to or shows."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.anchors: set[str] = set()
        self.addresses: set[str] = set()
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self.anchors |= {value for name, value in attrs if value and name == "id"}
        self.addresses |= {value for name, value in attrs if value and name in ("href", "src")}


def broken_links(site: Path) -> list[str]:
    """Each local link, picture or anchor of the site that leads nowhere. Other hosts are not asked."""
    site = site.resolve()
    pages, faults = {path: Page(path) for path in sorted(site.rglob("*.html"))}, []
    for path, page in pages.items():
        for address in sorted(page.addresses):
            url = urlsplit(address)
            if url.scheme or url.netloc:
                continue
            target = Path(os.path.normpath(path.parent / unquote(url.path))) if url.path else path
            target = target / "index.html" if target.is_dir() else target
            if not (target.is_relative_to(site) and target.is_file()):
                faults.append(f"{path.relative_to(site)}: there is no {address}")
            elif url.fragment and target in pages and unquote(url.fragment) not in pages[target].anchors:
                faults.append(f"{path.relative_to(site)}: there is no anchor {address}")
    return faults


def main() -> None:
    if not (quarto := shutil.which("quarto")):
        sys.exit("`make docs` needs Quarto: environment.yml installs it, or see quarto.org")
    stage()
    subprocess.run([quarto, "render", "--log-level", "warning"], cwd=STAGE, check=True)
    shutil.rmtree(SITE, ignore_errors=True)
    shutil.move(STAGE / "_site", SITE)
    if faults := broken_links(SITE):
        sys.exit("\n".join([*faults, f"{len(faults)} broken links in _site/"]))
    print("open _site/index.html")


if __name__ == "__main__":
    main()
