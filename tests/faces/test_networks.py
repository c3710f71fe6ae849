import hashlib
import os
import shutil
from dataclasses import replace
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import onnx.parser
import pytest
from onnxruntime import InferenceSession

from heagg.errors import ModelError
from heagg.faces import Describer, DescriptorSpec
from heagg.faces.networks import sessions
from heagg.faces.networks.model_files import SFACE, YUNET, read_model

MODELS = Path(os.environ["HEAGG_MODELS"])
PIXELS = np.random.default_rng(0).uniform(0, 255, (1, 3, 112, 112)).astype(np.float32)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HEAGG_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def fresh_detector_output():
    return sessions._start_default(YUNET).run(None, {"input": PIXELS[..., :96, :96]})[-1]


def test_tuning_keeps_the_descriptor_networks_output():
    original = onnx.load_from_string(read_model(SFACE))
    del original.graph.input[1:]
    expected = InferenceSession(original.SerializeToString()).run(None, {"data": PIXELS})
    tuned = sessions.default_session(SFACE).run(None, {"data": PIXELS})
    np.testing.assert_allclose(tuned, expected, atol=1e-4)


def test_the_optimised_copy_is_kept_and_gives_the_same_output(cache):
    first = fresh_detector_output()
    (weights,) = cache.glob("*/weights")
    written = weights.stat().st_mtime_ns
    np.testing.assert_array_equal(fresh_detector_output(), first)
    assert weights.stat().st_mtime_ns == written


def test_a_damaged_optimised_copy_is_made_again(cache):
    first = fresh_detector_output()
    (weights,) = cache.glob("*/weights")
    weights.write_bytes(bytes(weights.stat().st_size))
    np.testing.assert_array_equal(fresh_detector_output(), first)
    assert any(weights.read_bytes())


def test_a_cache_that_cannot_be_written_is_done_without(cache):
    cache.write_text("a file, where a folder should be")
    assert fresh_detector_output().shape == (1, 9, 10)


def test_a_missing_file_says_which_files_to_put_where(tmp_path, monkeypatch):
    monkeypatch.setenv("HEAGG_MODELS", str(tmp_path))
    with pytest.raises(ModelError, match=YUNET.name) as caught:
        read_model(YUNET)
    assert all(word in caught.value.hint for word in (YUNET.name, SFACE.name, "HEAGG_MODELS"))


def test_a_changed_file_is_refused(tmp_path, monkeypatch):
    (tmp_path / YUNET.name).write_bytes(read_model(YUNET) + b"\0")
    monkeypatch.setenv("HEAGG_MODELS", str(tmp_path))
    with pytest.raises(ModelError, match="SHA-256"):
        read_model(YUNET)


def test_a_file_is_downloaded_once_from_a_fixed_revision_with_no_token(cache, monkeypatch):
    asked = []

    def download(repository, name, *, revision, token, local_dir):
        asked.append((repository, revision, token))
        local_dir.mkdir()
        shutil.copy(MODELS / name, local_dir)

    monkeypatch.delenv("HEAGG_MODELS")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    assert read_model(YUNET) == read_model(YUNET) == (MODELS / YUNET.name).read_bytes()
    assert asked == [("opencv/face_detection_yunet", YUNET.revision, False)]


def test_being_offline_says_which_files_to_put_where(cache, monkeypatch):
    monkeypatch.delenv("HEAGG_MODELS")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match="could not be downloaded") as caught:
        read_model(YUNET)
    assert "HEAGG_MODELS" in caught.value.hint


def spec_of(network):
    return DescriptorSpec(hashlib.sha256(network).hexdigest(), 3, size=224, network=network)


MEAN_COLOUR = spec_of(
    onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 13]>
        mean_colour (float[N, 3, 224, 224] faces) => (float[N, 3] colour) {
            colour = ReduceMean<axes = [2, 3], keepdims = 0>(faces)
        }
    """).SerializeToString()
)


def test_a_plugged_in_network_gets_rgb_on_the_template_at_its_own_size(portrait):
    large, small = Describer(MEAN_COLOUR).align(portrait), Describer().align(portrait)
    assert np.abs(large[::2, ::2] - small.astype(float)).mean() < 2
    colour = large.mean(axis=(0, 1))
    descriptor = Describer(MEAN_COLOUR).describe(portrait)
    np.testing.assert_allclose(descriptor, colour, rtol=1e-3)


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (replace(MEAN_COLOUR, dimension=4), "length 4"),
        (replace(MEAN_COLOUR, size=112), "does not run"),
        (replace(MEAN_COLOUR, sha256="0" * 64), "is damaged"),
        (spec_of(b"nonsense"), "does not run"),
    ],
)
def test_a_bad_network_is_not_blamed_on_the_photo(portrait, spec, cause):
    with pytest.raises(ModelError, match=cause):
        Describer(spec).describe_all([portrait, portrait])


def test_a_model_that_carries_no_network_says_that_it_takes_vectors(portrait):
    [error] = Describer(replace(MEAN_COLOUR, network=None)).describe_all([portrait])
    assert "the model was fitted to vectors" in str(error)
