import hashlib
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from heagg.codes import Model, arrange, fit_rule
from heagg.codes.calibration.record import Tail
from heagg.errors import InputError, ModelError
from heagg.faces import DEFAULT_DESCRIPTOR
from tests.codes.groups import members_of


def with_network(model, **changes):
    return Model.assemble(replace(model.network, **changes), model.calibration)


def test_a_terminal_can_be_written_from_the_protocol_alone(model, people):
    assert model.data[:9] == b"HEAGGMDL\x02"
    assert hashlib.sha256(model.data[:-32]).digest() == model.data[-32:]
    packed = msgspec.msgpack.decode(model.data[9:-32])["network"]
    assert hashlib.sha256(packed).digest() == model.network_hash

    def run(name, values):
        session = onnxruntime.InferenceSession(msgspec.msgpack.decode(packed)[name])
        return session.run(None, {session.get_inputs()[0].name: values})[0]

    real = run("query", people[0, :1])[0]
    assert np.array_equal(np.where(real >= 0, 1, -1), model.query(people[0, 0]))


def test_the_default_is_for_the_default_descriptors_and_a_binary_query(model):
    assert (model.descriptor, model.bits, model.query_bound) == (DEFAULT_DESCRIPTOR, 8192, 1)


@given(position=st.floats(0, 1, exclude_max=True), flip=st.integers(1, 255), cut=st.booleans())
def test_any_damage_is_an_error(model, position, flip, cut):
    data, index = bytearray(model.data), int(position**4 * len(model.data))
    data[index] ^= flip
    with pytest.raises(ModelError):
        Model.from_bytes(data[:index] if cut else data)


def test_a_future_version_and_a_missing_file_are_named(model, tmp_path):
    with pytest.raises(ModelError, match="version 3"):
        Model.from_bytes(model.data[:8] + b"\x03" + model.data[9:])
    with pytest.raises(ModelError, match=r"absent\.heagg cannot be read"):
        Model.load(tmp_path / "absent.heagg")


def test_a_file_of_version_1_keeps_its_network_and_gets_today_s_thresholds(model, people):
    terms = {"constant": -66, "linear": 776, "along": 496, "across": 2583, "noise": 71}
    calibration = {
        "centre": [0.0] * 128,
        "ordinary": 0.093,
        "prior": {"mean": 0.18, "deviation": 0.099},
        "responses": [terms | {"fill": fill, "member_scores": [[900.0]]} for fill in (4, 64)],
    }
    contents = msgspec.msgpack.decode(model.data[9:-32]) | {"calibration": calibration}
    signed = b"HEAGGMDL\x01" + msgspec.msgpack.encode(contents)
    old = Model.from_bytes(signed + hashlib.sha256(signed).digest())
    assert (old.version, old.network_hash) == (1, model.network_hash)
    before, after = (
        fit_rule(each, arrange(each, members_of(people[:20]), 4), 0.001).thresholds
        for each in (old, model)
    )
    assert before == pytest.approx(after, rel=0.25)


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(ModelError, match="at most"):
        Model.load(tmp_path / "huge")


@pytest.mark.parametrize(
    "changes",
    [
        *({name: b"junk"} for name in ("lift", "pool", "query")),
        *({"bits": 4096}, {"bits": 0}, {"query_bound": 128}, {"descriptor_size": -1}),
    ],
)
def test_a_network_that_is_not_what_it_claims_is_an_error(model, people, changes):
    def use(model):
        return model.query(people[0, 0]), model.codes(people[:1])

    with pytest.raises(ModelError):
        use(with_network(model, **changes))


def test_an_embedded_descriptor_network_must_match_its_hash(model):
    with pytest.raises(ModelError, match="descriptor network"):
        with_network(model, descriptor_network=b"another")
    sha256 = hashlib.sha256(b"another").hexdigest()
    plugged = with_network(model, descriptor_network=b"another", descriptor_sha256=sha256)
    assert plugged.descriptor.network == b"another"
    assert plugged.network_hash != model.network_hash


@pytest.mark.parametrize("changes", [{"tail": Tail(np.nan, 0.1, 0.1)}, {"centre": [0.0]}])
def test_a_meaningless_calibration_is_an_error(model, changes):
    with pytest.raises(ModelError):
        model.recalibrated(replace(model.calibration, **changes))


@pytest.mark.parametrize("descriptor", [np.ones(127), np.zeros(128), np.full(128, np.nan)])
def test_a_bad_descriptor_gives_no_query(model, descriptor):
    with pytest.raises(InputError):
        model.query(descriptor)


@pytest.mark.parametrize("bound", [2, 7, 127])
def test_integer_queries_stay_within_the_encryption_s_range(model, people, bound):
    queries = with_network(model, query_bound=bound).queries(people[:50, 0]).astype(int)
    assert 1 < np.abs(queries).max() <= bound
    assert np.abs(queries).sum(axis=1).max() < 32_760
    assert (queries * model.queries(people[:50, 0]) >= 0).all()


def test_threads_and_copies_give_the_same_query(model, people):
    expected = [model.query(face) for face in people[:40, 0]]
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(pickle.loads(pickle.dumps(model)).query, people[:40, 0]))
    assert np.array_equal(found, expected)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gives_the_same_query(model, people):
    expected = model.query(people[0, 0])
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert np.array_equal(child.apply_async(model.query, [people[0, 0]]).get(60), expected)


def test_verifying_imports_no_heavy_library():
    script = """
import sys, numpy
from heagg.codes import Model, arrange, fit_rule
Model.default().query(numpy.ones(128))
print(*{"torch", "scipy", "onnx", "cv2", "PIL"} & sys.modules.keys())"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
