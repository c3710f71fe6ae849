"""The examples of the first pages run as they are written, on real photos."""

import re
import shutil

import pytest
from click.testing import CliRunner
from PIL import Image
from pillow_heif import register_heif_opener

from heagg import Admin
from heagg.cli import main
from tests.docs.pages import blocks, commands


@pytest.fixture(autouse=True)
def files(faces, tmp_path, monkeypatch):
    """What the pages call their files."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(faces / "members", "staff")
    first = min((faces / "visits").iterdir())
    visits = sorted(shutil.copytree(first, tmp_path / "visits").iterdir())
    strangers = sorted((faces / "strangers").iterdir())
    names = ("visitor", "ada-1", "ada-2", "stranger", "newcomer", "grace")
    for name, photo in zip(names, visits + strangers, strict=False):
        shutil.copy(photo, f"{name}.jpg")
    register_heif_opener()
    Image.open("ada-1.jpg").save("ada.heic")
    (tmp_path / "staff.csv").write_text("name,photo\nnewcomer,newcomer.jpg\n")


def heagg(words):
    return CliRunner().invoke(main, words, catch_exceptions=False)


def run_page(page):
    for words in (words for script in blocks(page, "sh") for words in commands(script)):
        result = heagg(words)
        assert result.exit_code == 0, (words, result.output)
    for program in blocks(page, "python"):
        exec(program, {})


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("README.md", "Come in"),
        ("docs/python.md", "True"),
        ("docs/groups.md", ""),
        ("docs/photos.md", ""),
    ],
)
def test_page(page, printed, capsys):
    run_page(page)
    assert printed in capsys.readouterr().out


def test_the_list_of_members(tmp_path):
    (listed,) = blocks("docs/groups.md", "csv")
    (tmp_path / "staff.csv").write_text(listed, "utf-8")
    (tmp_path / "photos" / "grace").mkdir(parents=True)
    for name in "ada-1.jpg", "ada-2.jpg":
        shutil.move(name, "photos")
    shutil.move("grace.jpg", "photos/grace")
    assert heagg(["enroll", "lab", "staff.csv"]).exit_code == 0
    assert Admin.open().members("lab") == {"Ada Lovelace (17)": 2, "Grace Hopper (18)": 1}


def test_the_readme_s_transcript_is_what_heagg_prints():
    (transcript,) = blocks("README.md", "console")
    printed = "".join(heagg(words).stdout for words in commands(transcript))
    shown = re.sub(r"^\$ .*\n", "", transcript, flags=re.MULTILINE)
    last_digits = re.compile(r"(?<=\d\.\d)\d\d|\d(?=%)")  # they depend on the processor
    assert last_digits.sub("", printed) == last_digits.sub("", shown)


def test_badges(tmp_path):
    (tmp_path / "staff.csv").write_text("Name,Photo,Badge\nnewcomer,newcomer.jpg,2718\n")
    run_page("docs/badges.md")
