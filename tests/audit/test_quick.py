"""`heagg audit --quick`, with fewer trials, as an install with no extras or face models runs it."""

import json
import os
import re
import subprocess
import sys

import pytest

from heagg.audit.attacks import ATTACKS

WITHOUT_EXTRAS = """
import sys

class Absent:
    def find_spec(name, *_):
        if name in ("torch", "onnxscript", "flwr", "opacus", "cv2", "huggingface_hub"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent)
from heagg import audit
from heagg.cli import main

# With the five limits on D_sys, luck then fails under 5 runs in a million. A claim on visits fails
# at 37 wins of the 40, and with fewer than 25 it never could.
audit.results.FALSE_ALARM_RATE = 2e-6
audit.QUICK = audit.Effort(50, 20, pairs=50, visits=40, forgeries=100, steps=2, uses_extras=False)
main()
"""
BARE, DEFAULT, STOLEN = "heagg, bare code", "heagg, default", "heagg, terminal key stolen"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("quick")


@pytest.fixture(scope="module")
def run(folder):
    places = {name: str(folder / name.lower()) for name in ("HEAGG_HOME", "HEAGG_MODELS")}
    arguments = ["audit", "--quick", "--seed", "1", "--json", "--report", "audit.html"]
    return subprocess.run(
        [sys.executable, "-c", WITHOUT_EXTRAS, *arguments],
        env=os.environ | places | {"TMPDIR": str(folder)},
        cwd=folder,
        capture_output=True,
        text=True,
    )


def test_the_quick_audit(run, folder):
    """One test, so that a parallel run of the suite makes this audit once."""
    assert run.stdout, run.stderr
    audit = json.loads(run.stdout)
    findings = {
        (attack["name"], each["measure"], each["scheme"]): each
        for attack in audit["attacks"]
        for each in attack["findings"]
    }
    assert [key for key, each in findings.items() if each["verdict"] == "fails"] == []
    assert audit["passed"]
    assert audit["level"] * audit["tests"] == pytest.approx(2e-6)
    assert run.returncode == 0
    assert [each["name"] for each in audit["attacks"]] == [a.name for a in ATTACKS if not a.needs]
    assert "Left out: optimisation, inverter, images" in run.stderr
    assert [each.name for each in folder.iterdir()] == ["audit.html"]  # no store, keys or models

    def value(attack, measure, scheme=None):
        return findings[attack, measure, scheme]["estimate"]["value"]

    attacks_on_stored_codes_are_strong(value)
    a_terminal_recovers_its_code(value)
    assert findings["gallery", "Members in the top 4", STOLEN]["verdict"] == "open"
    assert findings["gallery", "Members in the top 4", DEFAULT]["verdict"] == "holds"
    assert value("accuracy", "TAR at FAR 0.1 %", DEFAULT) > 0.9
    assert value("headers", "A removal held back from a terminal") == 1
    assert value("headers", "An accept forged with another door's key") == 1
    assert value("probing", "Forgeries that tell a bit, if it is never stopped") == 1
    the_report_leads_with_what_is_open((folder / "audit.html").read_text())


def attacks_on_stored_codes_are_strong(value):
    for scheme in (BARE, STOLEN):
        assert value("gallery", "Members in the top 4", scheme) > 0.9
        assert value("linear", "Accepted by heagg", scheme) > 0.8
        assert value("guided", "Cosine to the enrolled descriptor", scheme) > 0.85
        assert value("linking", "One member in common, D_sys", scheme) > 0.7
    assert value("gallery", "Members in the top 4", "BioHashing, token stolen") > 0.8
    assert value("gallery", "Members in the top 4", "BioHashing, token secret") < 0.05


def a_terminal_recovers_its_code(value):
    assert value("weighted", "Queries needed, CKKS") <= 274
    assert value("scores", "Queries needed") < 8192
    for attack, measure in (
        ("weighted", "Bits of the code, BFV"),
        ("weighted", "Bits of the code, CKKS"),
        ("scores", "Bits of the code"),
        ("decisions", "Bits of the code"),
        ("raw-reply", "Bits of the code from honest replies, undefended"),
    ):
        assert value(attack, measure) == 1


def the_report_leads_with_what_is_open(page):
    assert re.findall("<h2>(.*)</h2>", page)[:5] == [
        "What the default does not stop",
        "Accuracy",
        "Irreversibility",
        "Unlinkability",
        "Renewability",
    ]
    sources = re.findall(r'(?:src|href)="(.{22})', page)
    assert page.count("<svg") >= 60
    assert not re.search("<b>0( %| of|<)", page.split("<h2>")[1])  # that attack got nothing
    assert all(source.startswith(("data:", "#")) for source in sources)
