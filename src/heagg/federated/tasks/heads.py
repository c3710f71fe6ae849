"""The head that a federation starts from, and its export."""

from typing import Literal

import numpy as np
import onnx
import torch
from torch import nn

from heagg.codes import Model
from heagg.codes.calibration.fitting import impostor_cosines
from heagg.codes.network import Floats
from heagg.codes.projection import PROJECTION, with_projection
from heagg.federated.tasks.people import generated
from heagg.training.export import export_model
from heagg.training.heads.lift import QuadraticLift
from heagg.training.paper import paper_head

HeadName = Literal["shipped", "lift", "netvlad", "sum", "gem"]

MEMBERS_PER_CODE = 4
_CALIBRATING_PEOPLE, _CLUSTERED_PEOPLE = 2000, 2000
# Real strangers have a heavier tail than generated ones: the default head's tail is up to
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
    return model.recalibrated(model.calibration.widened(factor))


def _with_projection(shipped: Model, projection: Floats) -> Model:
    """Its responses still hold, since they follow from cosines; but strangers may be closer."""
    model = Model.assemble(with_projection(shipped.network, projection), shipped.calibration)
    faces = generated(_CALIBRATING_PEOPLE, 1).descriptors
    before, after = (np.quantile(impostor_cosines(each, faces), 0.999) for each in (shipped, model))
    return _warier(model, max(1.0, float(after / before)))
