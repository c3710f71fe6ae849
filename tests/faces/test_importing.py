import numpy as np
import onnx
import pytest
from onnx import parser

from heagg.codes.network import unit
from heagg.errors import ModelError
from heagg.faces import Describer
from heagg.faces.networks.importing import import_network
from heagg.faces.networks.model_files import SFACE, read_model


def network(path, signature, axes):
    """A network that gives the mean of each of its input's channels."""
    text = f"""
        <ir_version: 8, opset_import: ["" : 13]>
        means {signature} {{ y = ReduceMean<axes = {axes}, keepdims = 0>(x) }}
    """
    onnx.save(parser.parse_model(text), path)
    return path


@pytest.mark.parametrize(
    ("signature", "axes", "size"),
    [
        ("(float[1,3,96,96] x) => (float[1,3] y)", [2, 3], 96),
        ("(float[N,160,160,3] x) => (float[N,3] y)", [1, 2], 160),
        ("(float16[N,3,H,W] x) => (float16[N,3] y)", [2, 3], 112),
    ],
)
def test_pixels_reach_the_network_as_it_expects_them(tmp_path, signature, axes, size):
    spec = import_network(network(tmp_path / "n.onnx", signature, axes), [1, 2, 3], 2, bgr=True)
    face = np.full((size, size, 3), (103, 52, 21), np.uint8)
    assert (spec.size, spec.dimension) == (size, 3)
    assert Describer(spec).describe_aligned(face) == pytest.approx([10, 25, 50], rel=0.01)


def test_a_published_network_gives_its_own_descriptors(tmp_path, portrait, describe):
    (tmp_path / "sface.onnx").write_bytes(read_model(SFACE))
    imported = Describer(import_network(tmp_path / "sface.onnx", 0, 1))
    assert unit(imported.describe(portrait)) @ unit(describe(portrait)) > 0.9999


def test_another_kind_of_file_or_network_is_named(tmp_path):
    (tmp_path / "text.onnx").write_text("text")
    network(tmp_path / "grey.onnx", "(float[1,1,96,96] x) => (float[1,1] y)", [2, 3])
    network(tmp_path / "map.onnx", "(float[1,3,96,96] x) => (float[1,96,96] y)", [1])
    for name in "text.onnx", "grey.onnx", "map.onnx":
        with pytest.raises(ModelError, match=name):
            import_network(tmp_path / name)
