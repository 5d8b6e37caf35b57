"""Rewrite the numbers that the manual quotes from their tables. With --check, write nothing and fail if they differ.

A comment after a number names its cell: `0.936<!--summary accuracy continuous independent bayes-->` is the
column `accuracy` in the one row of summary.csv that holds the other words. docs/notebooks.md has the rest.
"""

import argparse
import itertools
import re
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", ROOT / "figures" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TABLES = [*ROOT.glob("figures/*/*.csv"), *ROOT.glob("data/published/*.csv")]
CODE = r"```.*?```|`[^`\n]*`"
TOKEN = re.compile(
    rf"{CODE}|\]\([^)\s]*\)|<!--(?P<cells>.*?)-->|(?<![\w.,-])(?P<number>[-+]?\d+(?:,\d{{3}})*(?:\.\d+)?)",
    re.DOTALL,
)
# A bound, a rough figure or somebody else's is worded as one, and needs no cell.
REMARK = re.compile(r"(at most|at least|about|over|noise of|published|arXiv|gr-libs) $")


class QuoteError(Exception):
    """A comment that names no single cell."""


def holds(row: "pd.Series[str]", key: str) -> bool:
    """Whether a cell of the row matches `pattern`, or the named one matches `column=pattern`."""
    column, _, pattern = key.rpartition("=")
    return any(fnmatchcase(cell, pattern) for cell in ([row[column]] if column else row))


def values(reference: str) -> list[float]:
    """The cells that `table columns keys...` names. Commas list several; `max:column` takes the largest."""
    name, columns, *keys = reference.split()
    if len(paths := [path for path in TABLES if path.match(f"{name}.csv")]) != 1:
        raise QuoteError(f"{len(paths)} tables are called {name}")
    table, found = pd.read_csv(paths[0], dtype=str, keep_default_na=False), []
    for chosen in itertools.product(*(key.split(",") for key in keys)):
        rows = table[[all(holds(row, key) for key in chosen) for _, row in table.iterrows()]]
        for how, _, column in (each.rpartition(":") for each in columns.split(",")):
            if rows.empty or (len(rows) > 1 and not how):
                raise QuoteError(f"{len(rows)} rows of {name} hold {' '.join(chosen)}")
            found.append(float(rows[column].astype(float).agg(how or "max")))
    return found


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


def requote(text: str) -> tuple[str, list[str]]:
    """The text with each tied number as its cell has it, and the results that are tied to none."""
    waiting: list[re.Match[str]] = []
    edits: list[tuple[re.Match[str], float]] = []
    loose = []
    for token in TOKEN.finditer(text):
        if token["number"]:
            waiting.append(token)
        elif token["cells"]:
            try:
                cells = [value for reference in token["cells"].split(";") for value in values(reference)]
            except (KeyError, ValueError, AttributeError) as error:
                raise QuoteError(f"{token[0]} names no number ({error})") from None
            if len(cells) > len(waiting):
                raise QuoteError(f"{token[0]} names {len(cells)} cells, but follows {len(waiting)} numbers")
            edits += zip(waiting[-len(cells) :], cells, strict=True)
            loose += waiting[: -len(cells)]
            waiting = []
    for number, value in reversed(edits):
        text = text[: number.start()] + written(value, number) + text[number.end() :]
    return text, [number["number"] for number in loose + waiting if is_result(number)]


def review(page: str) -> tuple[str, list[str]]:
    """The page rewritten, and the untied results of those sections that link to a table or quote one."""
    sections, loose = [], []
    for section in re.split(r"(?=^##+ )", page, flags=re.MULTILINE):
        text, untied = requote(section)
        sections.append(text)
        loose += untied if re.search(r"figures/\w+/\w+\.md|<!--", re.sub(CODE, "", section)) else []
    return "".join(sections), loose


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check, faults = parser.parse_args().check, []
    for path in PAGES:
        name, old = path.relative_to(ROOT), path.read_text("utf-8")
        try:
            new, loose = review(old)
        except QuoteError as error:
            new, loose = old, []
            faults.append(f"{name}: {error}")
        faults += [f"{name}: {number} is tied to no cell" for number in loose]
        for line, (was, now) in enumerate(zip(old.split("\n"), new.split("\n"), strict=True), 1):
            if was != now:
                print(f"{name}, line {line}\n- {was}\n+ {now}")
        if new != old and check:
            faults.append(f"{name} is out of date: run `make numbers`, and reread the sentences")
        elif new != old:
            path.write_text(new, "utf-8")
    print(*faults, sep="\n", end="\n" * bool(faults), file=sys.stderr)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
