"""The audit's and the evaluation's reports, at a phone's width."""

import pytest
from click.testing import CliRunner

from heagg.cli import main
from heagg.federated.tasks.people import generated

OUTSIDE = """[...document.querySelectorAll("td, tbody th, img, svg")]
    .filter(each => each.getBoundingClientRect().right > innerWidth).length"""


@pytest.mark.parametrize(
    ("command", "label"),
    [
        ("audit --quick --only gallery --only traffic", "Members in the top 4"),
        ("evaluate people.npz --group-size 10", "Group of 10"),
    ],
)
def test_every_figure_is_in_view_beside_its_labels(command, label, browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generated(60, 2).save("people.npz")
    assert CliRunner().invoke(main, [*command.split(), "--report", "report.html"]).exit_code == 0
    with browser.tab((tmp_path / "report.html").as_uri(), camera=False) as page:
        assert page.evaluate(OUTSIDE) == 0
        cell = page.locator(f'td[data-label="{label}"]').first
        assert cell.evaluate("cell => getComputedStyle(cell, '::before').content") == f'"{label}"'
