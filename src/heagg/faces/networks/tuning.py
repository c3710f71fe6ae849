"""Rewrites of the default networks that keep their outputs and make them quick to run."""

import onnx
from onnx import helper, numpy_helper


def tune(original: bytes) -> bytes:
    model = onnx.load_from_string(original)
    _free_the_sizes(model.graph)
    _drop_single_blocks(model.graph)
    _expand_prelu(model.graph)
    return bytes(model.SerializeToString())


def _free_the_sizes(graph: onnx.GraphProto) -> None:
    """Let the image have any size, and drop the weights that SFace lists as further inputs."""
    del graph.input[1:]
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    height, width = graph.input[0].type.tensor_type.shape.dim[2:]
    height.dim_param, width.dim_param = "height", "width"


def _drop_single_blocks(graph: onnx.GraphProto) -> None:
    """Remove the block size from tensors that have one scale.

    ONNX Runtime refuses a block size on a tensor that has just one scale, as YuNet's do.
    """
    single = {tensor.name for tensor in graph.initializer if list(tensor.dims) == [1]}
    for node in graph.node:
        if node.op_type == "DequantizeLinear" and node.input[1] in single:
            node.ClearField("attribute")


def _expand_prelu(graph: onnx.GraphProto) -> None:
    """Write PRelu(x) as a·x + (1 − a)·Relu(x), with 1×1 convolutions for the products.

    ONNX Runtime has no PRelu for the blocked layout of its fast convolutions, and would
    convert the layout twice at every layer.
    """
    weights = {tensor.name: tensor for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        if node.op_type != "PRelu":
            nodes.append(node)
            continue
        x, y = node.input[0], node.output[0]
        slope = numpy_helper.to_array(weights[node.input[1]]).reshape(-1, 1, 1, 1)
        nodes.append(helper.make_node("Relu", [x], [f"{y}/relu"]))
        for term, source, factor in (("all", x, slope), ("positive", f"{y}/relu", 1 - slope)):
            name = f"{y}/{term}"
            graph.initializer.append(numpy_helper.from_array(factor, f"{name}/factor"))
            nodes.append(
                helper.make_node("Conv", [source, f"{name}/factor"], [name], group=len(slope))
            )
        nodes.append(helper.make_node("Add", [f"{y}/all", f"{y}/positive"], [y]))
    graph.ClearField("node")
    graph.node.extend(nodes)
