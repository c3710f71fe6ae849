import numpy as np
import onnx
import pytest
from PIL import Image, ImageOps

from heagg.errors import InputError, ModelError
from heagg.faces import Framing, crop_face
from heagg.liveness import Detector
from tests.liveness.networks import SETTINGS, channel_means, detector, network, warmth

COLOUR = np.full((32, 32, 3), (3, 2, 1), np.uint8)


@pytest.mark.parametrize(
    ("stated", "score"),
    [
        ({"index": 0}, 3),
        ({"index": 0, "channels": "bgr"}, 1),
        ({"index": 2, "channels": "bgr", "mean": (0, 0, 1), "std": (1, 1, 8)}, 0.25),
        ({"index": 0, "std": (4,), "high": "spoof"}, 0.25),
        ({"output": "mean"}, 2),
        ({"index": 1, "output": "sigmoid", "threshold": 0.5}, 0.880797),
        ({"index": 1, "output": "softmax", "threshold": 0.5}, 0.244728),
        ({"index": 0, "output": "softmax", "threshold": 0.5, "std": (1e-4,)}, 1),
    ],
)
def test_the_settings_give_the_score(tmp_path, stated, score):
    plugged = detector(tmp_path, channel_means(), **stated)
    assert plugged.score_crop(COLOUR) == pytest.approx(score, abs=1e-6)


def test_grey_channels_last(tmp_path):
    model = network("y = ReduceMean(x)", "1,32,32,1")
    plugged = detector(tmp_path, model, channels="grey", layout="nhwc")
    assert plugged.score_crop(COLOUR) == pytest.approx(3 * 0.299 + 2 * 0.587 + 0.114)


@pytest.mark.parametrize(
    ("model", "stated", "cause"),
    [
        (warmth(), {"output": "softmax", "threshold": 0.5}, "calls every face live"),
        (warmth(), {"output": "sigmoid", "threshold": 0}, "above 0"),
        (warmth(), {"threshold": float("nan")}, "finite"),
        (warmth(), {"std": (0,)}, "positive"),
        (warmth(), {"mean": (1, 2)}, "each channel"),
        (warmth(), {"size": 10**6}, "size"),
        (warmth(), {"scale": 2}, "box or a square"),
        (warmth(), {"output_name": "z"}, "does not run"),
        (warmth(), {"layout": "nhwc"}, r"network\.onnx does not run"),
        (channel_means(), {}, "gives 3 values"),
        (channel_means(), {"index": 3}, "gives 3 values"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, model, stated, cause):
    with pytest.raises((InputError, ModelError), match=cause):
        detector(tmp_path, model, **stated)


def test_weights_beside_the_network_are_taken_in(tmp_path, monkeypatch):
    model = network("means = ReduceMean<axes=[2,3], keepdims=0>(x)\n y = MatMul(means, w)")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((3, 1), "f"), "w"))
    onnx.save(
        model, tmp_path / "n.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    Detector.plug_in(tmp_path / "n.onnx", **SETTINGS).save(tmp_path / "d.onnx")
    with monkeypatch.context() as patch:  # what is written must be small enough to be used
        patch.setattr("heagg.liveness.detector.MAX_BYTES", (tmp_path / "n.onnx").stat().st_size)
        with pytest.raises(ModelError, match=r"n\.onnx is larger than"):
            Detector.plug_in(tmp_path / "n.onnx", **SETTINGS)
    (tmp_path / "w").unlink()
    assert Detector.load(tmp_path / "d.onnx").score_crop(COLOUR) == 6
    with pytest.raises(ModelError, match=r"n\.onnx is not a usable"):
        Detector.plug_in(tmp_path / "n.onnx", **SETTINGS)


@pytest.mark.parametrize("contents", [b"", b"not a network"])
def test_a_file_that_is_no_network(tmp_path, contents):
    (tmp_path / "n.onnx").write_bytes(contents)
    for read in (Detector.load, lambda path: Detector.plug_in(path, **SETTINGS)):
        with pytest.raises(ModelError, match="not a usable ONNX file"):
            read(tmp_path / "n.onnx")


def test_a_box_stays_inside_the_photo_and_upright(portraits):
    with Image.open(portraits[0][0]) as photo:
        upright = ImageOps.expand(photo, 6, "red")
    wide, tight = Framing(64, "square", 16), Framing(64, "box", antialias=False)
    whole, face = crop_face(upright, wide, tight)
    assert np.abs(whole - np.asarray(upright.resize((64, 64)), float)).mean() < 4
    # A sideways face is detected again in a turned view, which moves its box by a few pixels.
    turned = crop_face(upright.rotate(90), tight)[0].astype(float)
    error, *others = (np.abs(np.rot90(turned, turns) - face).mean() for turns in range(4))
    assert error < min(others) / 2
    assert np.abs(whole - face.astype(float)).mean() > 20
