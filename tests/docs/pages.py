"""The project's Markdown pages, and the examples in them."""

import re
import shlex

from tests.conftest import ROOT

PAGES = sorted(
    path.relative_to(ROOT).as_posix()
    for folder in (ROOT, ROOT / "docs", ROOT / "docs" / "guides", ROOT / "protocols")
    for path in folder.glob("*.md")
)
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def text(page):
    return (ROOT / page).read_text("utf-8")


def prose(page):
    return _BLOCK.sub("", text(page))


def blocks(page, *languages):
    return [code for language, code in _BLOCK.findall(text(page)) if language in languages]


def commands(script):
    """The arguments of each `heagg` command in a shell script or a transcript."""
    found = re.findall(r"^(?:\$ )?heagg (.*)", script.replace("\\\n", " "), re.MULTILINE)
    return [
        shlex.split(re.split(r" (?:&&?|\||>)(?: |$)", line)[0], comments=True) for line in found
    ]
