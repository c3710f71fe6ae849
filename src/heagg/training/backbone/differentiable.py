"""An ONNX network run by PyTorch, so that a loss or an attack has its gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
from onnx.reference import ReferenceEvaluator
from torch import Tensor
from torch.nn import functional

from heagg.errors import ModelError


def _reduction(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def run(x: Tensor, axes: Any = None, keepdims: int = 1, **_: object) -> Tensor:
        dims = None if axes is None else torch.as_tensor(axes).tolist()
        return reduce(x, dim=dims, keepdim=bool(keepdims))

    return run


def _slice(x: Tensor, starts: Tensor, ends: Tensor, axes: Any = None, steps: Any = None) -> Tensor:
    index = [slice(None)] * x.ndim
    for i, axis in enumerate(range(len(starts)) if axes is None else axes.tolist()):
        index[axis] = slice(int(starts[i]), int(ends[i]), None if steps is None else int(steps[i]))
    return x[tuple(index)]


def _gather(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    axis %= x.ndim
    picked = x.index_select(axis, indices.flatten().long() % x.shape[axis])
    return picked.reshape(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])


def _gemm(a: Tensor, b: Tensor, c: Tensor | None = None, **given: float) -> Tensor:
    product = (a.T if given.get("transA") else a) @ (b.T if given.get("transB") else b)
    return given.get("alpha", 1) * product + given.get("beta", 1) * (0 if c is None else c)


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None = None, **given: Any) -> Tensor:
    top, left, bottom, right = given.get("pads", (0, 0, 0, 0))
    stride, dilation, groups = (given.get(name, 1) for name in ("strides", "dilations", "group"))
    if (top, left) != (bottom, right):
        x, top, left = functional.pad(x, (left, right, top, bottom)), 0, 0
    return functional.conv2d(x, weight, bias, stride, (top, left), dilation, groups)


def _prelu(x: Tensor, slope: Tensor) -> Tensor:
    """On a CPU, the gradient of PyTorch's own would take a third of SFace's time."""
    return x * torch.addcmul(slope, 1 - slope, x.detach().sign().relu_())


def _cast(x: Tensor, to: int, **_: object) -> Tensor:
    return x.to(torch.from_numpy(np.empty(0, onnx.helper.tensor_dtype_to_np_dtype(to))).dtype)


def _pad(x: Tensor, pads: Tensor, value: Tensor | None = None, mode: bytes = b"constant") -> Tensor:
    if mode != b"constant":
        raise ModelError("heagg has no gradient for padding that is not constant")
    last_axis_first = pads.view(2, -1).T.flip(0).flatten().tolist()
    return functional.pad(x, last_axis_first, value=0 if value is None else float(value))


def _unsqueeze(x: Tensor, axes: Tensor) -> Tensor:
    for axis in sorted((axes % (x.ndim + len(axes))).tolist()):
        x = x.unsqueeze(axis)
    return x


_OPERATORS: dict[str, Callable[..., Tensor]] = {
    **{
        name: getattr(torch, name.lower())
        for name in "Abs Add Exp MatMul Mul Neg Pow Relu Sigmoid Sign Sqrt Sub Tanh".split()  # noqa: SIM905
    },
    "BatchNormalization": lambda x, scale, bias, mean, variance, epsilon=1e-5, **_: (
        functional.batch_norm(x, mean, variance, scale, bias, eps=epsilon)
    ),
    "Cast": _cast,
    "Clip": lambda x, low=None, high=None: x.clamp(low, high),
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _convolve,
    "Div": lambda a, b: a / b if a.is_floating_point() else a // b,
    "Dropout": lambda x, *_, **__: x,
    "Expand": lambda x, shape: x * torch.ones(shape.tolist(), dtype=x.dtype),
    "Flatten": lambda x, axis=1: x.reshape(x.shape[:axis].numel(), -1),
    "Gather": _gather,
    "Gemm": _gemm,
    "Identity": lambda x: x,
    "Max": torch.maximum,
    "Min": torch.minimum,
    "PRelu": _prelu,
    "Pad": _pad,
    "ReduceL2": _reduction(torch.linalg.vector_norm),
    "ReduceMean": _reduction(torch.mean),
    "ReduceSum": _reduction(torch.sum),
    "Reshape": lambda x, shape, **_: x.reshape(
        [size or x.shape[axis] for axis, size in enumerate(shape.tolist())]
    ),
    "Shape": lambda x, start=0, end=None: torch.tensor(x.shape[start:end]),
    "Slice": _slice,
    "Softmax": lambda x, axis=-1: x.softmax(axis),
    "Squeeze": lambda x, axes=None: x.squeeze() if axes is None else x.squeeze(axes.tolist()),
    "Tile": lambda x, repeats: x.repeat(repeats.tolist()),
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": _unsqueeze,
}


class Differentiable:
    """A graph from one array to one array. Raises ModelError if it has an unknown operator."""

    def __init__(self, serialised: bytes, device: torch.device | None = None) -> None:
        model = onnx.load_from_string(serialised)
        graph, opsets = model.graph, {each.domain: each.version for each in model.opset_import}
        known = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
        self._nodes = []
        for node in graph.node:
            if {*node.input} - {""} <= known.keys():
                evaluator = ReferenceEvaluator(node, opsets)
                results = evaluator.run(None, {name: known[name] for name in node.input if name})
                known.update(zip(node.output, map(np.asarray, results), strict=True))
            elif node.op_type in _OPERATORS:
                given = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
                self._nodes.append((node, given))
            else:
                raise ModelError(f"heagg has no gradient for the operator {node.op_type}")
        used = {name for node, _ in self._nodes for name in node.input}
        self._constants = {
            name: torch.tensor(known[name], device=device) for name in used & known.keys()
        }
        self._input, self._output = graph.input[0].name, graph.output[0].name

    def __call__(self, batch: Tensor) -> Tensor:
        values = {**self._constants, self._input: batch}
        for node, given in self._nodes:
            inputs = (values[name] if name else None for name in node.input)
            values[node.output[0]] = _OPERATORS[node.op_type](*inputs, **given)
        return values[self._output]
