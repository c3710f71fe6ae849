"""Fills the tables of docs/performance.md, which lie between comments, and draws its plots."""

import re
from pathlib import Path

from bench.report import plots, tables, targets

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"

TARGETS = (targets.speed_targets, targets.other_baselines, targets.product_targets)
_TABLE = re.compile(r"(<!-- table: (\w+)\.(\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_MODULES = {"tables": tables, "targets": targets}


def write_report(results, folder):
    def fill(match):
        opening, module, name, closing = match.groups()
        return f"{opening}\n{markdown(getattr(_MODULES[module], name)(results))}\n\n{closing}"

    page = _TABLE.sub(fill, PAGE.read_text("utf-8"))
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for plot in plots.scaling, plots.stages:
        plot(results).savefig(folder / "images" / f"performance-{plot.__name__}.png", dpi=110)
    (folder / PAGE.name).write_text(page, "utf-8")
    return folder / PAGE.name


def markdown(table):
    """Padded, so that it reads as well in a terminal."""
    if len(table) == 1:
        return "Not measured in this run."
    widths = [max(3, *map(len, column)) for column in zip(*table, strict=True)]
    heading, *rows = table
    lines = (heading, ["-" * width for width in widths], *rows)
    return "\n".join(
        f"| {' | '.join(map(str.ljust, line, widths, strict=True))} |" for line in lines
    )
