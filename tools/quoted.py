"""Rewrite what the manual and the pages of results quote from figures/, and save each page in its unrun notebook.

A comment after a number names its cell: `0.936<!--summary accuracy continuous independent bayes-->` is the
column `accuracy` in the one row of summary.csv that holds the other words. A table is filled in between
`<!-- table: summary -->` and `<!-- end -->`. docs/notebooks.md has the rest.
"""

import argparse
import csv
import difflib
import itertools
import json
import os
import re
import sys
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "figures" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXPERIMENTS = sorted((ROOT / "nbs" / "experiments").glob("*/*.ipynb"))
RESULTS = sorted((ROOT / "nbs" / "experiments").glob("*/*.results.md"))
TABLES = [*ROOT.glob("figures/*/*.csv"), *ROOT.glob("data/published/*.csv")]
CODE = r"```.*?```|`[^`\n]*`"
BLOCK = r"<!-- table: (?P<recipe>.*?) -->.*?<!-- end -->"
TOKEN = re.compile(
    rf"{CODE}|{BLOCK}|\]\([^)\s]*\)|<!--(?P<cells>.*?)-->|(?<![\w.,-])(?P<number>[-+]?\d+(?:,\d{{3}})*(?:\.\d+)?)",
    re.DOTALL,
)
NUMBER = re.compile(r"-?\d+(\.\d+)?(e-?\d+)?")
# A bound, a rough figure or somebody else's is worded as one, and needs no cell.
REMARK = re.compile(r"(at most|at least|about|over|noise of|published|arXiv|gr-libs|Python|p [<>]) $")
POOLS: dict[str, Callable[[list[float]], float]] = {"min": min, "max": max, "sum": sum}
MOST_ROWS = 30  # a longer table is not read, so it must be cut

Row = dict[str, str]


class QuoteError(Exception):
    """A comment that names no single cell, or no readable table."""


@cache
def read_table(name: str) -> tuple[Path, list[Row]]:
    if len(paths := [path for path in TABLES if path.match(f"{name}.csv")]) != 1:
        raise QuoteError(f"{len(paths)} tables are called {name}")
    with paths[0].open(encoding="utf-8", newline="") as file:
        return paths[0], list(csv.DictReader(file))


def holds(row: Row, key: str) -> bool:
    """Whether a cell of the row matches `pattern`, or the named one matches `column=pattern`."""
    column, _, pattern = key.rpartition("=")
    return any(fnmatchcase(cell, pattern) for cell in ([row[column]] if column else row.values()))


def values(reference: str) -> list[float]:
    """The cells that `table columns keys...` names. Commas list several; `max:column` takes the largest."""
    name, columns, *keys = reference.split()
    found = []
    for chosen in itertools.product(*(key.split(",") for key in keys)):
        rows = [row for row in read_table(name)[1] if all(holds(row, key) for key in chosen)]
        for how, _, column in (each.rpartition(":") for each in columns.split(",")):
            if not rows or (len(rows) > 1 and not how):
                raise QuoteError(f"{len(rows)} rows of {name} hold {' '.join(chosen)}")
            found.append(POOLS[how or "max"]([float(row[column]) for row in rows]))
    return found


def escaped(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|$~@]|\b_|_\b", r"\\\g<0>", text)


def column_text(rows: list[Row], column: str, digits: int) -> list[str]:
    """A column's cells, its numbers all with the decimals that they need, up to `digits`. `name+` adds the interval."""
    names = [column.removesuffix("+")]
    if column.endswith("+"):
        prefix = next((each for each in (f"{names[0]}_", "ci_") if f"{each}low" in rows[0]), "")
        names += [f"{prefix}low", f"{prefix}high"]
    numbers = [float(row[name]) for row in rows for name in names if NUMBER.fullmatch(row[name])]
    decimals = next((n for n in range(digits) if all(round(x, n) == x for x in numbers)), digits)
    texts = []
    for row in rows:
        cells = [row[name] for name in names]
        value, *ends = (f"{float(c):z,.{decimals}f}" if NUMBER.fullmatch(c) else escaped(c) for c in cells)
        texts.append(f"{value} ({ends[0]} to {ends[1]})" if any(ends) else value)
    return texts


def spread(header: list[str], body: list[list[str]], across: list[str]) -> list[list[str]]:
    """The last column laid out with a column for each value of `across`, under a new header."""
    cells = {(tuple(line[:-1]), key): line[-1] for line, key in zip(body, across, strict=True)}
    if len(cells) < len(body):
        raise QuoteError("several rows fall into one cell")
    starts, keys = dict.fromkeys(start for start, _ in cells), dict.fromkeys(across)
    lines = [[*start, *(cells.get((start, key), "") for key in keys)] for start in starts]
    return [[*header[:-1], *keys], *lines]


def table_block(recipe: str, folder: Path) -> str:
    """The block for `name; columns: a, b+; rows: keys; across: c; digits: 2`, as a page in `folder` shows it."""
    name, *parts = recipe.split("; ")
    options = dict(part.split(": ") for part in parts)
    if unknown := options.keys() - {"columns", "rows", "across", "digits"}:
        raise QuoteError(f"a table has no option {unknown.pop()}")
    path, whole = read_table(name)
    keys = [key.split(",") for key in options.get("rows", "").split()]
    rows = [row for row in whole if all(any(holds(row, each) for each in key) for key in keys)]
    if not rows:
        raise QuoteError(f"no row of {name} is left")
    columns = options["columns"].split(", ") if "columns" in options else list(rows[0])
    texts = [column_text(rows, column, int(options.get("digits", 3))) for column in columns]
    header = [escaped(column.removesuffix("+").replace("_", " ")) for column in columns]
    body = [list(line) for line in zip(*texts, strict=True)]
    if across := options.get("across"):
        labels = column_text(rows, across, 3)
        labels = [f"{across.replace('_', ' ')} {each}" if each[0].isdigit() else each for each in labels]
        header, *body = spread(header, body, labels)
    if len(body) > MOST_ROWS:
        raise QuoteError(f"{len(body)} rows of {name} are too many to read: choose some with `rows:`")
    table = "\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *body))
    page = path.with_suffix(".md")
    caption, link = page.read_text("utf-8").partition("\n")[0], Path(os.path.relpath(page, folder)).as_posix()
    return f"<!-- table: {recipe} -->\n\n{table}\n\n*{caption}* [Whole table]({link})\n\n<!-- end -->"


def written(value: float, like: re.Match[str]) -> str:
    """The value with the sign, the decimals and the per cent of the number that it replaces."""
    old, after = like["number"], like.string[like.end() :]
    value *= 100 if after.startswith("%") else 1
    return f"{value:{'+' * old.startswith('+')}z,.{len(old.partition('.')[2])}f}"


def is_result(number: re.Match[str]) -> bool:
    """Whether a number looks measured: two decimals or more, a ratio, or a link's whole text."""
    before, after = number.string[: number.start()], number.string[number.end() :]
    is_link = before.endswith("[") and after.startswith("](")
    looks = is_link or after.startswith(" times") or len(number["number"].partition(".")[2]) > 1
    return looks and not REMARK.search(before[-20:])


def requote(text: str, folder: Path) -> tuple[str, list[str]]:
    """The text with each table and each tied number as its file has it, and the results that are tied to none."""
    waiting: list[re.Match[str]] = []
    edits: list[tuple[re.Match[str], str]] = []
    loose = []
    for token in TOKEN.finditer(text):
        try:
            if token["number"]:
                waiting.append(token)
            elif token["recipe"]:
                edits.append((token, table_block(token["recipe"], folder)))
                loose += waiting
                waiting = []
            elif token["cells"]:
                cells = [value for reference in token["cells"].split(";") for value in values(reference)]
                if len(cells) > len(waiting):
                    raise QuoteError(f"it names {len(cells)} cells, but follows {len(waiting)} numbers")
                tied = zip(waiting[-len(cells) :], cells, strict=True)
                edits += [(number, written(value, number)) for number, value in tied]
                loose += waiting[: -len(cells)]
                waiting = []
        except (QuoteError, KeyError, ValueError) as error:
            cause = f"there is no column {error}" if isinstance(error, KeyError) else error
            raise QuoteError(f"{token[0].splitlines()[0]}: {cause}") from None
    for old, new in reversed(edits):
        text = text[: old.start()] + new + text[old.end() :]
    return text, [number["number"] for number in loose + waiting if is_result(number)]


def review(page: str, folder: Path = ROOT) -> tuple[str, list[str]]:
    """The page rewritten, and the untied results of those sections that link to a table or quote one."""
    sections, loose = [], []
    for section in re.split(r"(?=^##+ )", page, flags=re.MULTILINE):
        text, untied = requote(section, folder)
        sections.append(text)
        loose += untied if re.search(r"figures/\w+/\w+\.md|<!--", re.sub(CODE, "", section)) else []
    return "".join(sections), loose


def is_unrun(notebook: dict[str, Any]) -> bool:
    return not any(cell.get("execution_count") for cell in notebook["cells"])


def saved_output(page: str) -> dict[str, Any]:
    """A page of results as a cell's output: under a heading that says whose they are, and without its comments."""
    body = re.sub(r"\A# .*\s+(> .*\s+)?", "", page)  # the notebook has the title and the question
    body = re.sub(r"<!--.*?-->|^These are the project's results\..*", "", body, flags=re.MULTILINE)
    body = re.sub(r"\n{3,}", "\n\n", re.sub(r"^##", "###", body, flags=re.MULTILINE))
    text = f"## The project's results\n\n*Saved from `make reproduce`. A run of this cell clears them.*\n\n{body}"
    return {
        "data": {"text/markdown": text.splitlines(keepends=True)},
        "metadata": {},
        "output_type": "display_data",
    }


def review_file(path: Path) -> tuple[str, list[str]]:
    """A page reviewed, or a notebook that shows its page. One that is up to date, or was run, comes back as it is."""
    old = path.read_text("utf-8")
    if path.suffix == ".md":
        return review(old, path.parent)
    notebook, page = json.loads(old), path.with_suffix(".results.md")
    # A copy that somebody made to try things out has no page.
    if not is_unrun(notebook) or not page.exists():
        return old, []
    code = [cell for cell in notebook["cells"] if cell["cell_type"] == "code"]
    making = [cell for cell in code if "report = Report(" in "".join(cell["source"])]
    if len(making) != 1:
        raise QuoteError("exactly one cell must hold `report = Report(`")
    outputs = [saved_output(review_file(page)[0])]
    if making[0]["outputs"] == outputs:
        return old, []
    making[0]["outputs"] = outputs
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n", []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if anything differs")
    parser.add_argument("--quiet", action="store_true", help="do not print the lines that change")
    arguments, faults = parser.parse_args(), []
    for path in PAGES + RESULTS + EXPERIMENTS:
        name, old = path.relative_to(ROOT), path.read_text("utf-8")
        try:
            new, loose = review_file(path)
        except QuoteError as error:
            new, loose = old, []
            faults.append(f"{name}: {error}")
        faults += [f"{name}: {number} is tied to no cell" for number in loose]
        if new == old:
            continue
        if not arguments.quiet and path.suffix == ".md":  # a notebook only repeats its page
            changes = difflib.unified_diff(old.splitlines(), new.splitlines(), n=0)
            print(name, *(line for line in list(changes)[2:] if not line.startswith("@@")), sep="\n")
        if arguments.check:
            faults.append(f"{name} is out of date: run `make numbers`, and reread the sentences")
        else:
            path.write_text(new, "utf-8")
    print(*faults, sep="\n", end="\n" * bool(faults), file=sys.stderr)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
