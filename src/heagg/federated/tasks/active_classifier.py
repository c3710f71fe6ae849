"""The coordinator's part in the published method: telling users apart from samples of them."""

import numpy as np
import torch
from torch import Tensor, nn

from heagg.federated.task import Vector
from heagg.training.loop import fit
from heagg.training.optimiser import Schedule
from heagg.training.tasks import Identification

_BATCH, _STEPS = 256, 200
_VARIANCE_FLOOR = 0.002  # a few photos understate how a face varies


def separate_users(means: Vector, variances: Vector, seed: int) -> Vector:
    """Train a softmax on normal samples of each user, and give its weights for each."""
    deviations = np.sqrt(variances + _VARIANCE_FLOOR)
    centred = means - means.mean(axis=0)

    def samples(rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        users = rng.integers(len(means), size=_BATCH)
        faces = rng.normal(centred[users], deviations[users])
        return torch.as_tensor(faces).float(), torch.as_tensor(users)

    task = Identification(nn.Identity(), means.shape[1], len(means))
    for weights in task.parameters():  # a random start would stay in the directions no user has
        nn.init.zeros_(weights)
    fit(task, samples, Schedule(_STEPS, 0.01, "sgd", seed=seed))
    return task.classifier.weight.detach().double().numpy()
