"""The paper's feature extractor: ResNet-50, a 1×1 convolution, L2 normalisation."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import resnet50

from heagg.errors import ModelError

DIMENSION = 128

_IMAGENET = "timm/resnet50.a1_in1k"
_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Backbone(nn.Module):
    """From N×3×size×size RGB in 0–255, as any descriptor network takes, to unit descriptors."""

    mean: Tensor
    spread: Tensor

    def __init__(self, weights: str = "random") -> None:
        """`weights` is `imagenet`, `random`, or a safetensors file of a ResNet-50."""
        super().__init__()
        # Blocks that start as the identity keep a random network's first steps stable.
        resnet = resnet50(zero_init_residual=True)
        channels, resnet.fc = resnet.fc.in_features, nn.Identity()
        if weights != "random":
            _load(resnet, _download() if weights == "imagenet" else Path(weights))
        self.resnet = resnet
        self.project = nn.Conv2d(channels, DIMENSION, kernel_size=1)
        self.register_buffer("mean", 255 * torch.tensor(_IMAGENET_MEAN).view(3, 1, 1))
        self.register_buffer("spread", 255 * torch.tensor(_IMAGENET_SPREAD).view(3, 1, 1))

    def forward(self, crops: Tensor) -> Tensor:
        features = self.resnet((crops - self.mean) / self.spread)
        return nn.functional.normalize(self.project(features[..., None, None]).flatten(1).float())


def _download() -> Path:
    try:
        return Path(hf_hub_download(_IMAGENET, "model.safetensors"))
    except Exception as error:  # the hub's client and its transports share no base class
        raise ModelError(
            f"ResNet-50's ImageNet weights could not be downloaded ({type(error).__name__})",
            f"fetch model.safetensors from huggingface.co/{_IMAGENET} and name it in --weights",
        ) from error


def _load(resnet: nn.Module, path: Path) -> None:
    try:
        weights = load_file(path)
        resnet.load_state_dict({k: v for k, v in weights.items() if not k.startswith("fc.")})
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = "holds another network" if isinstance(error, RuntimeError) else error
        raise ModelError(
            f"{path} does not give the weights of a ResNet-50: {cause}",
            "--weights takes imagenet, random, or a safetensors file with torchvision's names",
        ) from error
