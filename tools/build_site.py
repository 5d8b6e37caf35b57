"""Build the manual, the tables and the notebooks into a web site in _site/, with Quarto. Nothing is executed."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import yaml

ROOT = Path(__file__).resolve().parents[1]
STAGE = ROOT / "_runs" / "site"
SECTIONS = {
    "Manual": "docs/*.md",
    "Tutorials": "nbs/tutorials/*.ipynb",
    "odgr": "nbs/odgr/**/*.ipynb",
    "llmplan": "nbs/llmplan/**/*.ipynb",
    "Experiments": "nbs/experiments/**/*.ipynb",
}
SETTINGS = {
    "project": {"type": "website", "resources": ["settings.ini", "CITATION.cff"]},
    "website": {
        "title": "odgr-llmplan",
        "search": True,
        "sidebar": {
            "collapse-level": 1,
            "contents": [
                "index.md",
                "figures/index.md",
                *({"section": name, "contents": files} for name, files in SECTIONS.items()),
            ],
        },
    },
    "format": {"html": {"toc": True, "code-overflow": "wrap", "html-math-method": "mathml"}},
}


def strip_directives(path: Path) -> None:
    """Quarto would read nbdev's directives as cell options of its own."""
    notebook = nbformat.read(path, as_version=4)
    notebook.cells = [c for c in notebook.cells if not re.match(r"#\s*\| (hide|default_exp)", c.source)]
    for cell in notebook.cells:
        cell.source = re.sub(r"\A(#\s*\|.*\n)+", "", cell.source)
    nbformat.write(notebook, path)


def main() -> None:
    if not (quarto := shutil.which("quarto")):
        sys.exit("`make docs` needs Quarto: environment.yml installs it, or see quarto.org")
    for folder in (STAGE, ROOT / "_site"):
        shutil.rmtree(folder, ignore_errors=True)
    for name in ("docs", "figures", "nbs"):
        shutil.copytree(ROOT / name, STAGE / name, ignore=shutil.ignore_patterns(".*"))
    for name, copy in (("README.md", "index.md"), ("settings.ini", ""), ("CITATION.cff", "")):
        shutil.copy(ROOT / name, STAGE / copy)
    (STAGE / "figures" / "README.md").rename(STAGE / "figures" / "index.md")  # Quarto passes over a README
    for page in STAGE.rglob("*.md"):
        page.write_text(page.read_text("utf-8").replace("README.md)", "index.md)"), "utf-8")
    for path in STAGE.rglob("*.ipynb"):
        strip_directives(path)
    (STAGE / "_quarto.yml").write_text(yaml.safe_dump(SETTINGS))
    subprocess.run([quarto, "render", "--log-level", "warning"], cwd=STAGE, check=True)
    shutil.move(STAGE / "_site", ROOT / "_site")
    print("open _site/index.html")


if __name__ == "__main__":
    main()
