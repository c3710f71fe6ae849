"""Users' own attacks, schemes and data, and the exit code."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from heagg.audit import run_audit
from heagg.audit.deployment import deploy
from heagg.cli import main
from heagg.codes import Model
from heagg.errors import InputError
from heagg.faces import DescriptorSet

PLUGINS = """
from heagg.audit import Attack, Note, counted
from heagg.audit.schemes.baselines import PlainDescriptors

class Breach(Attack):
    name, section, attacker = "breach", "Training", "<script>alert(1)</script>"

    def run(self, lab):
        yield counted("Doors opened", 2, "claimed", 5)
        yield Note("Windows were not tried.")

class Draw(Breach):
    def run(self, lab):
        yield counted("People", lab.groups.sum() + lab.rng.integers(10**9), "reference")

class Heavy(Breach):
    name, needs = "heavy", "federated"

class Stray(Breach):
    def run(self, lab):
        yield 0.5

class Lost(Breach):
    section = "Elsewhere"

class Needy(Breach):
    needs = "torch"

class Misspelt(PlainDescriptors):
    name, stance = "misspelt", "claim"

class Namesake(Breach):
    name = "gallery"
"""


def audit(*arguments):
    arguments = ["audit", "--quick", "--seed", "0", *map(str, arguments)]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


@pytest.fixture(autouse=True)
def plugins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("theirs.py").write_text(PLUGINS)
    yield
    sys.modules.pop("theirs", None)


def save(people, file):
    count, photos, _ = people.shape
    np.savez(
        file,
        descriptors=people.reshape(count * photos, -1),
        person=np.repeat([f"person {number}" for number in range(count)], photos),
        photo=np.array([f"{number}.jpg" for number in range(count * photos)]),
    )
    return file


@pytest.fixture
def site(people):
    return save(people[:200, :2], "site.npz")


def test_a_failed_claim_exits_with_1_and_leads_the_report(site):
    result = audit(site, "--add", "theirs:Breach", "--only", "breach", "--report", "audit.html")
    assert result.exit_code == 1
    assert "FAILS  Doors opened: 2 of 5" in result.stdout
    assert "Windows were not tried." in result.stderr
    page = Path("audit.html").read_text()
    assert re.findall("<h2>(.*)</h2>", page) == ["Claims that fail", "Training", "Method"]
    assert "Windows were not tried." in page
    assert "<script>" not in page


def test_a_seed_gives_an_attack_the_same_people_whichever_others_run(site):
    def last(*names):
        only = [word for name in names for word in ("--only", name)]
        result = audit(site, "--add", "theirs:Draw", *only, "--json")
        return json.loads(result.stdout)["attacks"][-1]["findings"]

    assert last("breach") == last("database", "breach")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--only", "nothing"], "there is no attack named nothing"),
        (["--report", "absent/audit.html"], "the folder absent does not exist"),
        (["--add", "theirs:Absent"], "theirs:Absent cannot be loaded"),
        (["--add", "builtins:dict"], "is neither"),
        (["--add", "theirs:Lost"], "the `section` of theirs:Lost"),
        (["--add", "theirs:Needy"], "the `needs` of theirs:Needy is one of train, federated"),
        (["--add", "theirs:Misspelt"], "the `stance` of theirs:Misspelt is one of claimed,"),
        (["--add", "theirs:Namesake"], "two attacks are named gallery"),
        (["--add", "theirs:Stray", "--only", "breach"], "gave 0.5, which is no Finding"),
        (["--add", "theirs:Heavy", "--only", "heavy"], "Left out: heavy. Run the audit without"),
    ],
)
def test_mistakes_get_a_clear_error(site, arguments, message):
    result = audit(site, *arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_model_for_other_descriptors_is_refused_and_not_found_private(site):
    default = Model.default()
    network = replace(default.network, descriptor_sha256="0" * 64)
    other = Model.assemble(network, default.calibration)
    Path("other.heagg").write_bytes(other.data)
    for arguments in ([site, "--compare", "other.heagg"], ["--model", "other.heagg"]):
        result = audit(*arguments)
        assert result.exit_code == 2
        assert "has another descriptor network" in result.stderr
    with pytest.raises(InputError, match="another descriptor network than this descriptor set"):
        run_audit(other, DescriptorSet.load(site))


def test_the_user_s_passphrase_seals_no_key_of_the_audit(monkeypatch):
    monkeypatch.setenv("HEAGG_PASSPHRASE", "the user's own")
    with deploy(Model.default()) as site:
        site.enrol("group", np.ones((1, 128), np.float32))
        assert site.repository.connection.home.admin_key_file().salt is None


def test_too_few_people_are_refused(people):
    result = audit(save(people[:12], "few.npz"))
    assert result.exit_code == 2
    assert "an audit needs 9 people to train on and 9 others with two photos" in result.stderr
