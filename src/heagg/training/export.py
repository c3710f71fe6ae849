"""From a trained head to a calibrated model file."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from heagg.codes import Model
from heagg.codes.calibration.fitting import PLACEHOLDER, calibrate
from heagg.codes.network import Network
from heagg.errors import ModelError
from heagg.faces import DEFAULT_DESCRIPTOR, DescriptorSet, DescriptorSpec
from heagg.training.tasks import real_codes

_OPSET = 18
_ROUNDING = 1e-3  # of the mean magnitude: a value this near zero may take either sign


def export_model(
    head: nn.Module,
    people: DescriptorSet,
    descriptor: DescriptorSpec = DEFAULT_DESCRIPTOR,
    query_bound: int = 1,
) -> Model:
    """Export `head`, and calibrate it on `people`, who should not be those it was trained on."""
    frozen: Any = copy.deepcopy(head).cpu().eval()
    faces = torch.as_tensor(people.descriptors[np.arange(6) % len(people)])
    with torch.no_grad():
        features = frozen.lift(faces).unflatten(0, (2, 3))
    network = Network(
        dimension=frozen.dimension,
        bits=frozen.bits,
        lift=to_onnx(_Method(frozen, "lift"), faces),
        pool=to_onnx(_Method(frozen, "pool"), features, free_axes=2),
        query=to_onnx(_Method(frozen, "query"), faces) if hasattr(head, "query") else None,
        query_bound=query_bound,
        group_offset=bool(getattr(head, "group_offset", False)),
        descriptor_sha256=descriptor.sha256,
        descriptor_size=descriptor.size,
        descriptor_same_person=descriptor.same_person,
        descriptor_network=descriptor.network,
    )
    model = Model.assemble(network, PLACEHOLDER)
    _compare(model, frozen, faces)
    return calibrate(model, people)


def to_onnx(module: nn.Module, example: Tensor, free_axes: int = 1) -> bytes:
    """A self-contained ONNX file in which the first `free_axes` axes can have any length."""
    shape = dict.fromkeys(range(free_axes), torch.export.Dim.DYNAMIC)
    try:
        with _quiet():
            program = torch.onnx.export(
                module.eval(),
                (example,),
                dynamic_shapes=(shape,),
                opset_version=_OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise ModelError(
            f"the network cannot be exported to ONNX: {reason}",
            "it must not branch on its input's values, or on the number of groups or members",
        ) from error
    assert program is not None
    proto = program.model_proto
    # The exporter's notes hold stack traces, and with them the paths of this machine.
    onnx.helper.strip_doc_string(proto)
    graph = proto.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    return bytes(proto.SerializeToString())


@torch.no_grad()
def _compare(model: Model, head: nn.Module, faces: Tensor) -> None:
    """Refuse an export that gives other codes than PyTorch, at sizes that it was not traced at."""
    for fill in (1, 2):
        members = faces.reshape(-1, fill, faces.shape[1])
        exported = model.codes(members.numpy()), model.queries(faces.numpy())
        for real, found in zip(real_codes(head, members, faces), exported, strict=True):
            if (real * torch.as_tensor(found) < -_ROUNDING * real.abs().mean()).any():
                raise ModelError(
                    "the exported network does not give PyTorch's codes",
                    "in evaluation mode a head must be deterministic, and treat every n alike",
                )


class _Method(nn.Module):
    def __init__(self, head: nn.Module, name: str) -> None:
        super().__init__()
        self.head, self.name = head, name

    def forward(self, values: Tensor) -> Tensor:
        result: Tensor = getattr(self.head, self.name)(values)
        return result


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter talks about its own internals, which no user can act on."""
    level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)
