"""The paper's feature extractor: a ResNet or another trunk, a 1×1 convolution, L2 normalisation."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import get_model

from heagg.errors import InputError, ModelError
from heagg.training.heads.external import import_module_class
from heagg.training.presets import NAMED_WEIGHTS, RESNETS

DIMENSION = 128

_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Backbone(nn.Module):
    """From N×3×size×size RGB in 0–255, as any descriptor network takes, to unit descriptors."""

    mean: Tensor
    spread: Tensor

    def __init__(self, name: str = "resnet50", weights: str = "random", size: int = 224) -> None:
        """`weights` is `imagenet`, `random`, or a safetensors file of the network `name`."""
        super().__init__()
        if name in RESNETS:
            # Blocks that start as the identity keep a random network's first steps stable.
            self.trunk: nn.Module = get_model(name, zero_init_residual=True, num_classes=1)
            channels = self.trunk.get_parameter("fc.weight").shape[1]
            self.trunk.fc = nn.Identity()
        else:
            self.trunk, channels = _external(name, size)
        if weights not in NAMED_WEIGHTS:
            _load(self.trunk, name, Path(weights))
        elif weights == "imagenet" and name in RESNETS:
            _load(self.trunk, name, _download(RESNETS[name]))
        self.project = nn.Conv2d(channels, DIMENSION, kernel_size=1)
        self.register_buffer("mean", 255 * torch.tensor(_IMAGENET_MEAN).view(3, 1, 1))
        self.register_buffer("spread", 255 * torch.tensor(_IMAGENET_SPREAD).view(3, 1, 1))

    def forward(self, crops: Tensor) -> Tensor:
        features = self.trunk((crops - self.mean) / self.spread)
        return nn.functional.normalize(self.project(features[..., None, None]).flatten(1).float())


def _external(name: str, size: int) -> tuple[nn.Module, int]:
    """A researcher's own network, and the number of features that it gives."""
    trunk_class = import_module_class(name)
    try:
        trunk = trunk_class()
        features = trunk.eval()(torch.zeros(2, 3, size, size))
        if features.ndim != 2 or len(features) != 2:
            raise ValueError(f"two crops give shape {tuple(features.shape)}")
    except Exception as error:  # this runs the researcher's code
        raise InputError(
            f"the backbone {name} is unusable: {error}",
            f"it takes no arguments, and maps [crops, 3, {size}, {size}] to [crops, features]",
        ) from error
    return trunk.train(), features.shape[1]


def _download(repository: str) -> Path:
    try:
        return Path(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # the hub's client and its transports share no base class
        raise ModelError(
            f"the ImageNet weights could not be downloaded ({type(error).__name__})",
            f"fetch model.safetensors from huggingface.co/{repository} and name it in --weights",
        ) from error


def _load(trunk: nn.Module, name: str, path: Path) -> None:
    try:
        weights = load_file(path)
        if name in RESNETS:
            weights = {k: v for k, v in weights.items() if not k.startswith("fc.")}
        trunk.load_state_dict(weights)
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = "it holds another network" if isinstance(error, RuntimeError) else error
        raise ModelError(
            f"{path} does not give the weights of {name}: {cause}",
            "--weights takes imagenet, random, or a safetensors file with the network's own names",
        ) from error
