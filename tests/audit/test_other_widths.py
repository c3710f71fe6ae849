import json

import numpy as np
from click.testing import CliRunner

from heagg.cli import main
from heagg.codes import Model


def test_a_set_of_another_width_is_audited_with_no_model(shared_data, tmp_path):
    with np.load(shared_data / "other-networks.npz") as other:
        descriptors, person = other["arcface"][:300, :, :48].reshape(600, 48), other["person"][:300]
    np.savez(tmp_path / "set.npz", descriptors=descriptors, person=person.repeat(2))
    command = ["audit", str(tmp_path / "set.npz"), "--quick", "--only", "revocation", "--json"]
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 0, result.output
    report = json.loads(result.stdout)
    assert report["people"] == 300
    assert report["network_sha256"] != Model.default().network_hash.hex()
