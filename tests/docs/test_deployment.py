"""The deployment page and the units agree with each other and with the commands."""

import re
import shlex

import pytest

from tests.conftest import ROOT
from tests.docs.pages import blocks, text
from tests.docs.test_references import assert_known

STEPS = "".join(blocks("docs/deployment.md", "sh"))
UNITS = sorted(path.name for path in (ROOT / "deploy").glob("*.service"))


def test_each_command_in_the_steps_exists():
    lines = re.findall(r"(?:\$door|bin/heagg|exec heagg heagg) ([a-z][^&\n]*)", STEPS)
    assert len(lines) == 4
    assert_known(map(shlex.split, lines))


@pytest.mark.parametrize("name", ["Containerfile", *(n for n in UNITS if "screen" not in n)])
def test_the_command_that_a_deployment_starts(name):
    unit = text(f"deploy/{name}").replace("\\\n", " ")
    (line,) = re.findall(r"^(?:ExecStart=\S+/heagg|CMD) (.*)", unit, re.MULTILINE)
    assert_known([re.findall(r"[^][\s\",]+", line)])


@pytest.mark.parametrize("name", UNITS)
def test_the_steps_install_each_unit_and_make_its_user(name):
    copied = [
        path.name for each in re.findall(r"cp (deploy/\S+)", STEPS) for path in ROOT.glob(each)
    ]
    assert name in copied
    (user,) = re.findall(r"^User=(.*)", text(f"deploy/{name}"), re.MULTILINE)
    assert user in re.findall(r"useradd .*?(\S+)(?: &&|$)", STEPS, re.MULTILINE)


def test_the_server_has_a_home_that_libpq_can_look_in():
    unit = text("deploy/heagg.service")
    (state,) = re.findall(r"^StateDirectory=(.*)", unit, re.MULTILINE)
    assert f"Environment=HOME=/var/lib/{state}\n" in unit
