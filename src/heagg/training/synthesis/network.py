"""The generator, and its pixel and identity losses."""

from collections.abc import Iterable
from functools import cache
from itertools import pairwise

import msgspec
import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from heagg.faces import Describer, Progress, map_photos
from heagg.faces.networks.generator import SIZE, TRAINED_ON, pixel_hash
from heagg.faces.networks.model_files import SFACE, read_model
from heagg.faces.pairs import Pairs
from heagg.training.backbone.differentiable import Differentiable
from heagg.training.export import to_onnx
from heagg.training.hardware import best_hardware
from heagg.training.loop import fit
from heagg.training.sampling import Source
from heagg.training.schedule import Schedule

_WIDTHS = (16, 32, 48)  # at a half, a quarter and an eighth of the size


class Recipe(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    steps: int = 2000
    batch: int = 4
    learning_rate: float = 0.003
    identity: float = 1.0  # the weight of the identity loss, where the pixel loss has 1


def _block(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    """Group norm has no running statistics, which would differ between a federation's sites."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1),
        nn.GroupNorm(8, outputs),
        nn.SiLU(),
        nn.Conv2d(outputs, outputs, 3, 1, 1),
        nn.SiLU(),
    )


class UNet(nn.Module):
    """From N×3×112×112 RGB in 0–255 to the same. It starts as the identity."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(_block(a, b, 2) for a, b in pairwise((3, *_WIDTHS)))
        self.middle = _block(_WIDTHS[-1], _WIDTHS[-1])
        self.up = nn.ModuleList(_block(a + b, b) for a, b in pairwise(reversed(_WIDTHS)))
        self.change = nn.Conv2d(_WIDTHS[0], 3 * 4, 3, 1, 1)
        for weights in self.change.parameters():
            nn.init.zeros_(weights)

    def forward(self, faces: Tensor) -> Tensor:
        features, skips = faces / 127.5 - 1, []
        for block in self.down:
            skips.append(features := block(features))
        features = skips.pop() + self.middle(features)
        for block in self.up:
            doubled = functional.interpolate(features, scale_factor=2)
            features = block(torch.cat([doubled, skips.pop()], dim=1))
        return faces + 127.5 * functional.pixel_shuffle(self.change(features), 2).float()


class Synthesis(nn.Module):
    """The mean error of a pixel, plus `identity` times the descriptors' cosine distance."""

    def __init__(self, identity: float) -> None:
        super().__init__()
        self.generator, self.identity = UNet(), identity

    def forward(self, source: Tensor, visible: Tensor, descriptors: Tensor) -> Tensor:
        made, describe = self.generator(source.float()), _descriptor_network(source.device)
        cosines = functional.cosine_similarity(describe(made.clamp(0, 255)), descriptors)
        pixel_error = functional.l1_loss(made, visible.float()) / 127.5
        return pixel_error + self.identity * (1 - cosines).mean()

    def exported(self, seen: Iterable[NDArray[np.uint8]]) -> bytes:
        """The generator as an ONNX file that knows the source faces `seen` in training."""
        file = onnx.load_from_string(to_onnx(self.generator.cpu(), torch.zeros(2, 3, SIZE, SIZE)))
        onnx.helper.set_model_props(file, {TRAINED_ON: " ".join(sorted(map(pixel_hash, seen)))})
        return bytes(file.SerializeToString())


def train_generator(pairs: Pairs, recipe: Recipe, progress: Progress | None = None) -> bytes:
    """Give a trained generator as an ONNX file."""
    schedule = Schedule(recipe.steps, recipe.learning_rate)
    torch.manual_seed(schedule.seed)
    task = Synthesis(recipe.identity)
    fit(
        task, batches_of(pairs, recipe.batch), schedule, hardware=best_hardware(), progress=progress
    )
    return task.exported(pairs.source)


def batches_of(pairs: Pairs, size: int) -> Source:
    descriptors = np.array(map_photos(Describer().describe_aligned, pairs.visible))

    def draw(rng: np.random.Generator) -> list[Tensor]:
        rows = rng.choice(len(pairs), min(size, len(pairs)), replace=False)
        faces = np.stack([pairs.source[rows], pairs.visible[rows]])
        mirrored = rng.random(len(rows)) < 0.5
        faces[:, mirrored] = faces[:, mirrored, :, ::-1]
        return [*torch.as_tensor(faces).permute(0, 1, 4, 2, 3), torch.as_tensor(descriptors[rows])]

    return draw


@cache
def _descriptor_network(device: torch.device) -> Differentiable:
    return Differentiable(read_model(SFACE), device)
