"""The spoof detector that heagg trains: fixed texture features, and a small judge of them.

An operator has a handful of people, from whom a whole network would learn who they are.
"""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import onnx
import safetensors.torch
import torch
from msgspec.structs import replace
from numpy.typing import NDArray
from onnx.reference import ReferenceEvaluator
from torch import Tensor, nn

from heagg.errors import ModelError
from heagg.faces import Source, crop_face
from heagg.faces.networks.model_files import SFACE, read_model
from heagg.liveness import Detector, DetectorSettings
from heagg.training.export import to_onnx

# The crop lies inside the face, or the judge would learn the room.
SETTINGS = DetectorSettings(
    crop="square", scale=0.9, size=96, channels="rgb", output="value", threshold=0
)
FEATURES = 64 + 128

_WEIGHTS = "heagg.liveness.judge"
# SFace's name for each layer, with its inputs, outputs, kernel, stride and groups.
_LAYERS = {
    "conv_1": (3, 32, 3, 1, 1),
    "conv_2_dw": (32, 32, 3, 1, 32),
    "conv_2": (32, 64, 1, 1, 1),
    "conv_3_dw": (64, 64, 3, 2, 64),
    "conv_3": (64, 128, 1, 1, 1),
}
_QUANTISED = tuple(f"{layer}_conv2d_weight" for layer in _LAYERS)
_TENSORS = {
    "0.weight": "conv2d_weight_reshaped",
    "1.weight": "batchnorm_gamma",
    "1.bias": "batchnorm_beta",
    "1.running_mean": "batchnorm_moving_mean",
    "1.running_var": "batchnorm_moving_var",
    "2.weight": "relu_gamma",
}


class Texture(nn.Module):
    """The mean responses of SFace's third and fifth layers, which see a few pixels each."""

    def __init__(self) -> None:
        super().__init__()
        names = [f"{layer}_{tensor}" for layer in _LAYERS for tensor in _TENSORS.values()]
        weights = iter(_sface_tensors(names))
        layers = []
        for inputs, outputs, kernel, stride, groups in _LAYERS.values():
            layer = nn.Sequential(
                nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False),
                nn.BatchNorm2d(outputs, eps=1e-3),
                nn.PReLU(outputs),
            )
            for name in _TENSORS:
                tensor = layer.state_dict()[name]
                tensor.copy_(torch.tensor(next(weights)).view_as(tensor))
            layers.append(layer)
        self.fine, self.coarse = nn.Sequential(*layers[:3]), nn.Sequential(*layers[3:])

    def forward(self, crops: Tensor) -> Tensor:
        fine = self.fine((crops - 127.5) / 128)
        return torch.cat([fine.mean((2, 3)), self.coarse(fine).mean((2, 3))], dim=1)


class Judge(nn.Module):
    """From features to the log-odds of a live face."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.weigh = nn.BatchNorm1d(FEATURES), nn.Linear(FEATURES, 1)
        nn.init.zeros_(self.weigh.weight)
        nn.init.zeros_(self.weigh.bias)

    def forward(self, features: Tensor) -> Tensor:
        odds: Tensor = self.weigh(self.norm(features))[:, 0]
        return odds


def _sface_tensors(names: list[str]) -> Any:
    sface = onnx.load_from_string(read_model(SFACE))
    dequantising = [node for node in sface.graph.node if node.output[0].startswith(_QUANTISED)]
    sface.graph.ClearField("node")
    sface.graph.node.extend(dequantising)
    return ReferenceEvaluator(sface).run(names, {})


@cache
def _texture() -> Texture:
    return Texture().eval().requires_grad_(False)


@contextmanager
def one_thread() -> Iterator[None]:
    """Photos already run side by side, and threads would only wait on a judge's tiny steps."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def texture_of(photo: Source) -> NDArray[np.float32]:
    crop = crop_face(photo, SETTINGS.framing)[0]
    features = _texture()(torch.as_tensor(SETTINGS.batch(crop)))[0].numpy()
    return np.array(features)  # a copy: each tensor that is kept pins 0.4 MB of freed heap


@torch.no_grad()
def odds(judge: nn.Module, features: NDArray[np.float32]) -> NDArray[np.float32]:
    scores: NDArray[np.float32] = judge.eval()(torch.as_tensor(features)).numpy()
    return scores


def export_detector(judge: nn.Module, threshold: float, trained: Judge) -> Detector:
    """The file keeps the weights of `trained`, from which every adaptation starts."""
    example = torch.zeros(2, 3, SETTINGS.size, SETTINGS.size)
    network = to_onnx(nn.Sequential(_texture(), judge), example)
    weights = base64.b64encode(safetensors.torch.save(trained.state_dict())).decode()
    return Detector.assemble(network, replace(SETTINGS, threshold=threshold), {_WEIGHTS: weights})


def trained_judge(detector: Detector) -> Judge:
    judge = Judge()
    try:
        judge.load_state_dict(safetensors.torch.load(base64.b64decode(detector.notes[_WEIGHTS])))
    except KeyError, ValueError, RuntimeError, safetensors.SafetensorError:
        raise ModelError(
            f"{detector.name} does not hold the weights of a detector that heagg trained",
            "`heagg liveness calibrate` fits the threshold of any detector to a camera",
        ) from None
    return judge.eval()
