"""Fill in the docs' tables from the CSV files here, which hold every seed.

A page marks a table's place with `<!-- table: NAME -->` and `<!-- end -->`. NAME is a function of
table_layouts.py, which gives the header and then the rows.
"""

import re
from pathlib import Path

import table_layouts

ROOT = Path(__file__).parents[1]
PLACE = re.compile(r"<!-- table: (\w+) -->\n.*?<!-- end -->", re.S)


def markdown(name):
    header, *body = getattr(table_layouts, name)()
    lines = [
        " | ".join(["", *map(str, row), *[""] * (len(header) - len(row)), ""])
        for row in (header, *body)
    ]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join([f"<!-- table: {name} -->", *map(str.strip, lines), "<!-- end -->"])


def filled(page):
    return PLACE.sub(lambda found: markdown(found[1]), page.read_text("utf-8"))


if __name__ == "__main__":
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        page.write_text(filled(page), "utf-8")
