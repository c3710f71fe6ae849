import json
import socket

import numpy as np
import pytest

from heagg.errors import HeaggError, InputError
from heagg.federated.founding import found
from heagg.federated.kits import open_kit, write_kits
from heagg.federated.runs import join
from heagg.federated.simulation import say_nothing
from tests.federated.toys import NAMES

PULL = "tests.federated.toys:Pull"

FILES = ["plan.json", "start.npz", "sites.secret", "authority.pem", "identity.pem"]


@pytest.mark.parametrize(
    ("name", "damage"),
    [(name, damage) for name in FILES for damage in ("missing", "junk")]
    + [("last-reply", "junk"), ("start.npz", "another kit's")],
)
def test_a_damaged_file_of_a_kit_is_named_with_a_hint(name, damage, tmp_path):
    for folder, size in (("ours", 3), ("theirs", 4)):
        federation = found(NAMES, PULL, options={"size": size}, trust_sites=True)
        write_kits(tmp_path / folder, federation)
    kit, data = tmp_path / "ours/north", tmp_path / "data.npy"
    np.save(data, np.ones(3))
    (kit / name).unlink(missing_ok=True)
    if damage == "junk":
        (kit / name).write_bytes(b"junk")
    elif damage == "another kit's":
        (tmp_path / "theirs/north" / name).rename(kit / name)
    with socket.socket() as deaf, pytest.raises(InputError, match=name) as refusal:
        deaf.bind(("127.0.0.1", 0))
        join(kit, data, tmp_path / "out", f"127.0.0.1:{deaf.getsockname()[1]}", 0.01, say_nothing)
    assert refusal.value.hint


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plan_that_an_editor_saved_again_is_the_same(encoding, tmp_path):
    write_kits(tmp_path / "kits", federation := found(NAMES, PULL, trust_sites=True))
    plan = tmp_path / "kits/north/plan.json"
    plan.write_text(plan.read_text(), encoding)
    with open_kit(plan.parent, coordinator=False) as kit:
        assert kit.federation.plan == federation.plan


@pytest.mark.parametrize(
    ("privacy", "cause"),
    [
        (None, "without noise"),
        ({"kind": "client", "epsilon": 100}, "at a true ε of"),
        ({"kind": "nbafl", "epsilon": 8, "least_examples": 1000}, "at a true ε of"),
    ],
)
def test_no_kits_are_written_without_real_noise_or_stated_trust(privacy, cause, tmp_path):
    with pytest.raises(InputError, match=cause) as refusal:
        write_kits(tmp_path / "kits", found(NAMES, PULL, privacy=privacy))
    assert "--trust-sites" in refusal.value.hint
    assert not list(tmp_path.iterdir())
    write_kits(tmp_path / "trusting", found(NAMES, PULL, privacy=privacy, trust_sites=True))
    write_kits(tmp_path / "noised", found(NAMES, PULL, privacy={"kind": "client", "epsilon": 8}))


def test_a_kit_of_version_1_runs_only_if_its_site_states_trust(tmp_path):
    write_kits(tmp_path / "kits", found(NAMES, PULL, trust_sites=True))
    kit = tmp_path / "kits/north"
    terms = json.loads((kit / "plan.json").read_text()) | {"version": 1}
    del terms["plan"]["trust_sites"]
    (kit / "plan.json").write_text(json.dumps(terms))
    np.save(data := tmp_path / "data.npy", np.ones(3))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match="without noise"):
            join(kit, data, tmp_path / "out", address, 0.01, say_nothing)
        with pytest.raises(HeaggError, match=address):
            join(kit, data, tmp_path / "out", address, 0.01, say_nothing, trust_sites=True)
