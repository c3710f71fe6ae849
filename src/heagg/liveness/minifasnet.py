"""Minivision's MiniFASNetV2 (Apache-2.0) as a detector, built from its makers' weights.

The weights are a PyTorch checkpoint. It is read only once its hash has matched, and then by an
unpickler that can make nothing but dictionaries and tuples.
"""

import io
import math
import pickle
from collections import OrderedDict
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from heagg.faces.networks.model_files import ModelFile, read_model
from heagg.liveness.detector import Detector
from heagg.liveness.settings import DetectorSettings

WEIGHTS = ModelFile(
    "https://raw.githubusercontent.com/minivision-ai/Silent-Face-Anti-Spoofing/"
    "b6d5f04ad78778917853b25c778acef6d5626d15/resources/anti_spoof_models",
    "2.7_80x80_MiniFASNetV2.pth",
    "a5eb02e1843f19b5386b953cc4c9f011c3f985d0ee2bb9819eea9a142099bec0",
)
SETTINGS = DetectorSettings(
    crop="box",
    scale=2.7,
    size=80,
    antialias=False,
    channels="bgr",
    output="softmax",
    index=1,
    threshold=0.5,
)
# Each stage halves the picture in one bottleneck, and goes on with so many residual ones.
_STAGES = (("conv_23", "conv_3", 4), ("conv_34", "conv_4", 6), ("conv_45", "conv_5", 2))
_ALLOWED = {
    "collections.OrderedDict": OrderedDict,
    "torch.FloatStorage": np.dtype("<f4"),
    "torch.LongStorage": np.dtype("<i8"),
    "torch._utils._rebuild_tensor_v2": lambda storage, start, shape, *_: (storage, start, shape),
}


def minifasnet() -> Detector:
    graph = _Graph(read_checkpoint(read_model(WEIGHTS)))
    x = graph.layer("conv2_dw", graph.layer("conv1", "input", stride=2))
    for halving, stage, blocks in _STAGES:
        x = graph.bottleneck(halving, x, stride=2)
        for block in range(blocks):
            x = graph.add("Add", x, graph.bottleneck(f"{stage}.model.{block}", x))
    x = graph.layer("conv_6_dw", graph.layer("conv_6_sep", x), is_padded=False)
    x = graph.add("Gemm", graph.add("Flatten", x), "linear.weight", transB=1)
    graph.add("Gemm", graph.normalise("bn", x), "prob.weight", transB=1)
    return Detector.assemble(graph.serialised(), SETTINGS, name="MiniFASNet")


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in _ALLOWED:
            raise pickle.UnpicklingError(f"a checkpoint may not use {module}.{name}")
        return _ALLOWED[f"{module}.{name}"]

    def persistent_load(self, pid: Any) -> Any:
        _, dtype, key, *_ = pid
        return key, dtype


def read_checkpoint(data: bytes) -> dict[str, NDArray[Any]]:
    """Read PyTorch's older format: five pickles, then each storage's length and numbers."""
    file = io.BytesIO(data)
    *_, tensors, order = (_Unpickler(file).load() for _ in range(5))
    dtypes, storages = dict(storage for storage, _, _ in tensors.values()), {}
    for key in order:
        length = int.from_bytes(file.read(8), "little")
        storages[key] = np.frombuffer(file.read(length * dtypes[key].itemsize), dtypes[key])
    return {
        name.removeprefix("module."): storages[key][start:][: math.prod(shape)].reshape(shape)
        for name, ((key, _), start, shape) in tensors.items()
    }


class _Graph:
    """An ONNX graph under construction. Each method gives the name of its output."""

    def __init__(self, weights: dict[str, NDArray[Any]]) -> None:
        self._nodes: list[NodeProto] = []
        self._weights = {
            name: each.reshape(-1, 1, 1) if ".prelu." in name else each
            for name, each in weights.items()
            if each.dtype.kind == "f"
        }

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def normalise(self, name: str, x: str) -> str:
        parts = (f"{name}.{part}" for part in ("weight", "bias", "running_mean", "running_var"))
        return self.add("BatchNormalization", x, *parts)

    def layer(self, name: str, x: str, stride: int = 1, is_padded: bool = True) -> str:
        """A convolution and its batch norm, with a PReLU if the weights have one."""
        channels, inputs, side, _ = self._weights[f"{name}.conv.weight"].shape
        shape = {"strides": [stride] * 2, "pads": [side // 2 * is_padded] * 4}
        x = self.add(
            "Conv", x, f"{name}.conv.weight", group=channels if inputs == 1 else 1, **shape
        )
        x, slopes = self.normalise(f"{name}.bn", x), f"{name}.prelu.weight"
        return self.add("PRelu", x, slopes) if slopes in self._weights else x

    def bottleneck(self, name: str, x: str, stride: int = 1) -> str:
        x = self.layer(f"{name}.conv_dw", self.layer(f"{name}.conv", x), stride)
        return self.layer(f"{name}.project", x)

    def serialised(self) -> bytes:
        side, logits = SETTINGS.size, self._nodes[-1].output[0]
        graph = helper.make_graph(
            self._nodes,
            "MiniFASNetV2",
            [helper.make_tensor_value_info("input", TensorProto.FLOAT, [1, 3, side, side])],
            [helper.make_tensor_value_info(logits, TensorProto.FLOAT, [1, 3])],
            [numpy_helper.from_array(each, name) for name, each in self._weights.items()],
        )
        model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
        return bytes(model.SerializeToString())
