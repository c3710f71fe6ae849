"""Fills the tables of docs/performance.md, which lie between comments."""

import re
from pathlib import Path

from bench.report import tables

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"

_TABLE = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def filled(page, results):
    """The page with the tables that this run has measured. The others stay as they are."""

    def fill(match):
        opening, name, closing = match.groups()
        table = getattr(tables, name)(results)
        return f"{opening}\n{markdown(table)}\n\n{closing}" if table else match[0]

    return _TABLE.sub(fill, page)


def markdown(table):
    heading, *rows = (f"| {' | '.join(row)} |" for row in table)
    return "\n".join((heading, "|---" * len(table[0]) + "|", *rows))
