"""The head that a federation starts from, and its export."""

from typing import Literal

import onnx
import torch
from msgspec.structs import replace
from torch import nn

from heagg.codes import Model
from heagg.codes.calibration.fitting import measure_likeness, worsened
from heagg.codes.network import Floats
from heagg.federated.tasks.people import generated
from heagg.training.export import export_model
from heagg.training.heads.lift import QuadraticLift
from heagg.training.paper import paper_head

HeadName = Literal["shipped", "lift", "netvlad", "sum", "gem"]

MEMBERS_PER_CODE = 4
PROJECTION = "head.projection"  # its name in an exported graph, and in a federation's start
_CALIBRATING_PEOPLE, _CLUSTERED_PEOPLE = 2000, 2000
# Real strangers have a heavier tail than generated ones: the default head's thresholds are up to
# this much higher when real faces calibrate it.
_REAL_TAIL = 1.09
# Training removes the offset by which thresholds know an unfamiliar population, but not its tail.
_HIDDEN_SHIFT = 1.03


def new_head(name: HeadName, bits: int | None = None) -> nn.Module:
    """No site's faces decide a start: `lift` is random, and NetVLAD clusters generated ones."""
    width = {"bits": bits} if bits else {}
    if name == "shipped":
        return shipped_head()
    if name == "lift":
        return QuadraticLift(**width)
    return paper_head(generated(_CLUSTERED_PEOPLE, 1).descriptors, name, **width)


def shipped_head() -> QuadraticLift:
    """The default head with the shipped projection, which is all of it that is then trained."""
    network = Model.default().network
    head = QuadraticLift(network.dimension, network.bits).requires_grad_(False)
    constants = onnx.load_from_string(network.lift).graph.initializer
    (stored,) = (constant for constant in constants if constant.name == PROJECTION)
    head.projection.copy_(torch.tensor(onnx.numpy_helper.to_array(stored))).requires_grad_()
    return head


def exported(head: nn.Module, name: HeadName) -> Model:
    """The head as a model for any site. No site's faces calibrate it."""
    if name == "shipped":
        model = _with_projection(Model.default(), head.state_dict()["projection"].numpy())
        return _warier(model, _HIDDEN_SHIFT)
    return _warier(
        export_model(head, generated(_CALIBRATING_PEOPLE, 4)), _HIDDEN_SHIFT * _REAL_TAIL
    )


def _warier(model: Model, factor: float) -> Model:
    spreading = ("linear", "along", "across", "noise")
    responses = [
        replace(response, **{name: factor * getattr(response, name) for name in spreading})
        for response in model.calibration.responses
    ]
    return model.recalibrated(replace(model.calibration, responses=responses))


def _with_projection(shipped: Model, projection: Floats) -> Model:
    """Its responses still hold, since they follow from cosines; but strangers may be closer."""
    graphs = {}
    for part in ("lift", "query"):
        graph = onnx.load_from_string(getattr(shipped.network, part))
        (stored,) = (each for each in graph.graph.initializer if each.name == PROJECTION)
        stored.CopyFrom(onnx.numpy_helper.from_array(projection, PROJECTION))
        graphs[part] = graph.SerializeToString()
    calibration = shipped.calibration
    model = Model.assemble(replace(shipped.network, **graphs), calibration)
    faces = generated(_CALIBRATING_PEOPLE, 1).descriptors
    before, after = measure_likeness(shipped, faces), measure_likeness(model, faces)
    shift, stretch = max(0, after.mean - before.mean), max(1, after.deviation / before.deviation)
    prior = worsened(calibration.prior, shift, stretch)
    return model.recalibrated(
        replace(calibration, ordinary=stretch * calibration.ordinary, prior=prior)
    )
