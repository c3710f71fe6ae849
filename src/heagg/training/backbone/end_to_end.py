"""The paper's two stages on photos: softmax pre-training, then the whole network on groups."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from heagg.training.backbone.crops import Crops, LabelledCrops
from heagg.training.backbone.descriptor import export_backbone
from heagg.training.backbone.resnet import DIMENSION, Backbone
from heagg.training.heads.factory import Start, new_head
from heagg.training.sampling import GroupSampler
from heagg.training.stages import Stages
from heagg.training.tasks import Identification

_FACES_FOR_START = 10_000


def train_end_to_end(stages: Stages, training: Crops, held: Crops) -> tuple[Backbone, nn.Module]:
    """Give the trained backbone and head."""
    settings = stages.settings
    groups, held_groups = (
        GroupSampler(crops.load, crops.person, settings.batch, settings.members_per_code)
        for crops in (training, held)
    )
    torch.manual_seed(settings.schedule.seed)
    assert settings.backbone
    backbone = Backbone(settings.backbone, settings.weights, settings.size)
    if ":" in settings.backbone and stages.hardware.leads:
        export_backbone(backbone, settings.size)  # one that cannot be exported should fail now
    if stages.hardware.compiles:
        backbone.compile()
    schedule = settings.pretraining_schedule(photos := len(training.photo))
    if schedule.steps:
        source = LabelledCrops(training, 2 * settings.batch)  # as many crops as in a group batch
        task = Identification(backbone, DIMENSION, source.people)
        stages.run("pretraining", task, source, schedule, None)
    head = new_head(settings, Start(_sample_descriptors(stages, backbone, training)))
    stages.train_groups(head, groups, held_groups, photos, backbone)
    return backbone, head


@torch.no_grad()
def _sample_descriptors(stages: Stages, backbone: Backbone, crops: Crops) -> NDArray[np.float32]:
    rng = np.random.default_rng(stages.settings.schedule.seed)
    rows = rng.permutation(len(crops.person))[:_FACES_FOR_START]
    # In training mode, as the head will meet them: batch norm's averages lag after a short stage.
    stages.hardware.place(backbone.train())
    described = [
        backbone(torch.as_tensor(crops.load(some), device=stages.hardware.device))
        for some in np.array_split(rows, -(-len(rows) // stages.settings.batch))
    ]
    descriptors: NDArray[np.float32] = torch.cat(described).cpu().numpy()
    return descriptors
