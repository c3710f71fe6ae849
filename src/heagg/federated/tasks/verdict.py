"""From a trained head to a site's model file, unless the shipped network is the better one."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from heagg.codes import Model
from heagg.codes.calibration.fitting import FEWEST_AT_A_SITE, calibrate_for_site
from heagg.faces import DescriptorSet
from heagg.federated.plan import Step
from heagg.federated.task import Product, Program
from heagg.federated.tasks.heads import MEMBERS_PER_CODE, HeadName, exported
from heagg.federated.tasks.people import generated
from heagg.training.losses import MissesAtTail
from heagg.training.sampling import GroupSampler, PairSampler
from heagg.training.tasks import Membership

VERDICT = Step("the verdict", 1, bound=2.0**16)

_BATCHES, _PEOPLE = 4, 256
_WORTHWHILE = 0.01  # of members; about what a trained network's warier thresholds cost
_TOLERATED_MISSES = 0.03  # more than the shipped head has, among ordinary people


@dataclass(frozen=True)
class Trained:
    head: nn.Module
    rival: nn.Module | None  # the shipped head, if the trained one has to stand up to it
    held: DescriptorSet | None = None
    helped: bool = True  # by the sites' vote


@torch.no_grad()
def misses(head: nn.Module, people: DescriptorSet) -> float:
    """A smooth share of members who are rejected. Every head meets the same groups."""
    groups = GroupSampler.of(people, _PEOPLE, MEMBERS_PER_CODE)
    network = Membership(head, MissesAtTail()).eval()
    return float(np.mean([network(*groups(np.random.default_rng(n))) for n in range(_BATCHES)]))


def vote(rival: nn.Module, head: nn.Module, held: DescriptorSet) -> Program[bool]:
    """Whether `head` misses clearly fewer of all the sites' held-out people than its rival."""
    people = len(PairSampler(held.person))
    result = yield lambda: [people * (misses(rival, held) - misses(head, held) - _WORTHWHILE)]
    return bool(result.values[0] > 0)


def model_file(trained: Trained, name: HeadName) -> Product:
    """Each site calibrates on its own people, so nothing is sent for that."""
    doubt, held = _doubt(trained), trained.held
    model = Model.default() if doubt else exported(trained.head, name)
    notes = [f"Training {doubt}, so this has the shipped network."] if doubt else []
    if held and (people := len(PairSampler(held.person))) >= FEWEST_AT_A_SITE:
        model = calibrate_for_site(model, held)
        notes.append(f"It is calibrated for this site, on {people:,} held-out people.")
    else:
        people = 0
        notes.append("It is calibrated for any site; `heagg calibrate --model` fits it to one.")
    figures = {"network": model.network_hash.hex(), "bits": model.bits, "trained": not doubt}
    return Product(model.data, figures | {"calibrating_people": people}, tuple(notes))


def _doubt(trained: Trained) -> str | None:
    if not trained.helped:
        return "did not help the sites' held-out people enough"
    if trained.rival:
        ordinary = generated(_BATCHES * _PEOPLE, 2)
        if not misses(trained.head, ordinary) < misses(trained.rival, ordinary) + _TOLERATED_MISSES:
            return "made the head worse on ordinary faces"
    return None
