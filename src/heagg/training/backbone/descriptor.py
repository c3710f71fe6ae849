"""The descriptor network that goes into a model file, when it is not the default."""

import copy
import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import nn

from heagg.codes.model import MAGIC, Model
from heagg.errors import ModelError
from heagg.faces import DescriptorSet, DescriptorSpec
from heagg.training.export import to_onnx

_FACES_COMPARED = 2000
_SAME_PERSON_FAR = 0.001


def read_descriptor(path: Path) -> DescriptorSpec:
    """The network in an ONNX file, or the one that a model file uses."""
    data = path.read_bytes()
    if data.startswith(MAGIC):
        return Model.load(path).descriptor
    try:
        return _spec(data)
    except Exception as error:  # protobuf's errors share no narrower base with ours
        raise ModelError(
            f"{path} is neither a model file nor a descriptor network",
            "a network is an ONNX file from N×3×size×size to N×dimension, with both sizes fixed",
        ) from error


def export_backbone(backbone: nn.Module, size: int) -> DescriptorSpec:
    uncompiled = copy.deepcopy(backbone)
    return _spec(to_onnx(uncompiled, torch.zeros(2, 3, size, size)))


def with_same_person(spec: DescriptorSpec, people: DescriptorSet) -> DescriptorSpec:
    """Set the cosine that one pair of different people in a thousand exceeds."""
    _, first = np.unique(people.person, return_index=True)
    faces = people.descriptors[first[:_FACES_COMPARED]]
    cosines = (faces @ faces.T)[np.triu_indices(len(faces), 1)]
    return replace(spec, same_person=float(np.quantile(cosines, 1 - _SAME_PERSON_FAR)))


def _spec(network: bytes) -> DescriptorSpec:
    graph = onnx.load_from_string(network).graph
    (_, channels, size, width), (_, dimension) = (
        [axis.dim_value for axis in value.type.tensor_type.shape.dim]
        for value in (*graph.input[:1], *graph.output[:1])
    )
    if channels != 3 or size != width or not size or not dimension:
        raise ValueError("unexpected shapes")
    return DescriptorSpec(hashlib.sha256(network).hexdigest(), dimension, size, network=network)
