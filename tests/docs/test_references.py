"""Every link, command and option that a page names exists."""

import re
from pathlib import Path

import click
import pytest

from heagg.cli import main
from tests.conftest import ROOT
from tests.docs.pages import PAGES, blocks, commands, prose

each_page = pytest.mark.parametrize("page", PAGES)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links(page):
    for link in re.findall(r"\]\((?!https://)([^)]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


@each_page
def test_commands_and_options(page):
    shown = [words for script in blocks(page, "sh", "console") for words in commands(script)]
    named = [inline.split() for inline in re.findall(r"`heagg ([a-z][^`]*)`", prose(page))]
    assert_known(shown + named)


def test_every_page_with_examples_is_named_by_a_test_that_runs_them():
    files = {*(ROOT / "tests" / "docs").glob("test_*.py")} - {Path(__file__)}
    tests = "".join(file.read_text("utf-8") for file in files)
    with_examples = [page for page in PAGES if blocks(page, "sh", "console", "python")]
    assert [page for page in with_examples if f'"{page}"' not in tests] == []


def assert_known(lines):
    for words in lines:
        command, rest = main, [word.strip("[]") for word in words]
        while isinstance(command, click.Group) and rest and not rest[0].startswith("-"):
            command = command.get_command(None, rest.pop(0))
            assert command, words
        known = {name for each in command.params for name in each.opts + each.secondary_opts}
        options = {word.partition("=")[0] for word in rest if re.match("--?[a-z]", word)}
        assert options <= known | {"--help"}, words
