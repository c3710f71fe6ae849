import shutil
from dataclasses import replace

import numpy as np
import pytest

from heagg.errors import InputError
from heagg.federated.founding import found
from heagg.federated.runs import rehearse
from heagg.federated.simulation import say_nothing, simulate
from tests.federated.toys import NAMES
from tests.liveness.test_training import camera


def test_no_detector_is_written_that_only_guesses(faces, tmp_path):
    for person in sorted((faces / "members").iterdir())[:4]:
        for side in ("live", "spoof"):
            shutil.copytree(person, tmp_path / "site" / side / person.name)
    with pytest.raises(InputError, match="site: the detector cannot tell"):
        rehearse([tmp_path / "site"] * 2, None, tmp_path / "d.onnx", say_nothing, task="pad")
    assert not (tmp_path / "d.onnx").exists()


@pytest.mark.parametrize(("sites", "named"), [(2, "(north|south)"), (3, "south")])
def test_a_site_with_live_and_spoof_swapped_is_refused(sites, named):
    data = [camera(seed=seed) for seed in range(sites)]
    data[1] = replace(data[1], values=np.flipud(data[1].values).copy())
    with pytest.raises(InputError, match=f"{named}: its spoofs look like"):
        simulate(found(NAMES[:sites], "pad", rounds=5), data)


def test_a_shared_detector_that_guesses_at_one_site_is_refused():
    outweighed = [camera(attack=slice(20, 22)), camera(5000, 5000, seed=1)]
    with pytest.raises(InputError, match="north: the detector cannot tell"):
        simulate(found(NAMES[:2], "pad", rounds=2), outweighed)
