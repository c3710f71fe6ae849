"""A face network as its makers publish it → one that takes heagg's aligned RGB pixels."""

import hashlib
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from heagg.errors import ModelError
from heagg.faces.networks.sessions import plugged_in_session
from heagg.faces.spec import DescriptorSpec

_USUAL_SIZE = 112
_HINT = "give an ONNX file from one N×3×size×size or N×size×size×3 image to N×d floats"


def import_network(
    path: str | os.PathLike[str],
    mean: float | Sequence[float] = 127.5,
    std: float | Sequence[float] = 127.5,
    *,
    bgr: bool = False,
) -> DescriptorSpec:
    """Give the spec of an ONNX network that expects (pixel - mean) / std, for pixels in 0–255.

    Three values of `mean` or `std` are in the network's own order of channels.
    """
    try:
        model = onnx.load(path, format="protobuf")
        model.ir_version = max(model.ir_version, 4)  # from which a weight need be no input
        size = _prepend_scaling(model.graph, mean, std, bgr)
        data = model.SerializeToString()
        sha256 = hashlib.sha256(data).hexdigest()
        grey = np.full((1, 3, size, size), 128, np.float32)
        output = plugged_in_session(sha256, lambda: data).run(None, {"heagg/pixels": grey})[0]
    except Exception as error:  # ONNX's and its runtime's errors share no base class
        raise ModelError(f"{path} cannot be run as a face network: {error}", _HINT) from None
    if output.size not in output.shape:
        raise ModelError(f"{path} gives an array of shape {output.shape} for one face", _HINT)
    return DescriptorSpec(sha256, output.size, size, network=data)


def _prepend_scaling(
    graph: onnx.GraphProto, mean: float | Sequence[float], std: float | Sequence[float], bgr: bool
) -> int:
    """Make the graph take N×3×size×size RGB pixels, and give that size."""
    # Old exporters list the weights among the inputs.
    needed = {name for node in graph.node for name in node.input}
    needed -= {tensor.name for tensor in graph.initializer}
    inputs = [each for each in graph.input if each.name in needed]
    shapes = [[side.dim_value for side in each.type.tensor_type.shape.dim] for each in inputs]
    match shapes:
        case [[_, 3, size, width]] if size == width:
            axes = [0, 1, 2, 3]
        case [[_, size, width, 3]] if size == width:
            axes = [0, 2, 3, 1]
        case _:
            raise ValueError(f"its inputs have the shapes {shapes}")
    size, (image,) = max(size, 0) or _USUAL_SIZE, inputs
    constants: dict[str, NDArray[Any]] = {
        "heagg/channels": np.array([2, 1, 0] if bgr else [0, 1, 2], np.int64),
        "heagg/mean": np.array(mean, np.float32).reshape(-1, 1, 1),
        "heagg/std": np.array(std, np.float32).reshape(-1, 1, 1),
    }
    steps = [
        helper.make_node("Gather", ["heagg/pixels", "heagg/channels"], ["heagg/ordered"], axis=1),
        helper.make_node("Sub", ["heagg/ordered", "heagg/mean"], ["heagg/centred"]),
        helper.make_node("Div", ["heagg/centred", "heagg/std"], ["heagg/scaled"]),
        helper.make_node("Transpose", ["heagg/scaled"], ["heagg/laid"], perm=axes),
        helper.make_node("Cast", ["heagg/laid"], [image.name], to=image.type.tensor_type.elem_type),
    ]
    for position, step in enumerate(steps):
        graph.node.insert(position, step)
    graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in constants.items())
    pixels = ("faces", 3, size, size)
    del graph.input[:]
    graph.input.append(helper.make_tensor_value_info("heagg/pixels", TensorProto.FLOAT, pixels))
    return size
