"""Images per second through the paper's network on a GPU, beside a plain fp32 loop.

Both loops get the same network, batch and optimiser settings, and both copy each batch from the
host. The plain one keeps PyTorch's defaults, which allow TF32 convolutions.
"""

import numpy as np
import pytest
import torch

from heagg.training.backbone.resnet import Backbone
from heagg.training.hardware import open_hardware
from heagg.training.losses import WilcoxonMannWhitney
from heagg.training.optimiser import Optimiser
from heagg.training.paper import paper_head
from heagg.training.presets import PRESETS
from heagg.training.sampling import into_groups
from heagg.training.tasks import Membership

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]

PAPER = PRESETS["paper"]
STEPS = 10


@pytest.fixture
def task():
    torch.manual_seed(0)
    descriptors = torch.nn.functional.normalize(torch.randn(256, 128)).numpy()
    head, loss = paper_head(descriptors), WilcoxonMannWhitney()
    return Membership(head, loss, penalty=PAPER.penalty, backbone=Backbone())


@pytest.fixture
def batch():
    shape = 2, PAPER.batch, PAPER.size, PAPER.size, 3
    crops = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    return into_groups(*crops.transpose(0, 1, 4, 2, 3), PAPER.members_per_code)


def measure(benchmark, step):
    def run():
        for _ in range(STEPS):
            step()
        torch.cuda.synchronize()

    benchmark.group = "training"
    benchmark.pedantic(run, rounds=5, warmup_rounds=1)
    if benchmark.stats:
        images = STEPS * 2 * PAPER.batch
        benchmark.extra_info["images_per_second"] = images / benchmark.stats["median"]


def test_plain_fp32_loop(benchmark, task, batch, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    rate, decay = PAPER.schedule.learning_rate, PAPER.schedule.weight_decay
    rule = torch.optim.SGD(task.cuda().parameters(), rate, momentum=0.9, weight_decay=decay)
    batch = [tensor.contiguous() for tensor in batch]

    def step():
        rule.zero_grad()
        task(*(tensor.cuda() for tensor in batch)).backward()
        rule.step()

    measure(benchmark, step)


@pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])
def test_heagg_loop(benchmark, task, batch, compiled):
    if compiled:
        task.backbone.compile()
    batch = [tensor.pin_memory() for tensor in batch]
    with open_hardware("cuda") as hardware:
        optimiser = Optimiser(task, PAPER.schedule, hardware)
        measure(benchmark, lambda: optimiser.step(batch))
