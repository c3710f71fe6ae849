"""What can be checked of the GPU path without a GPU."""

import numpy as np
import pytest
import torch
from torch.fx.experimental import _config as shapes
from torch.utils._python_dispatch import TorchDispatchMode

from heagg.errors import InputError
from heagg.training.backbone.resnet import Backbone
from heagg.training.hardware import Hardware, open_hardware
from heagg.training.heads.factory import Start, new_head
from heagg.training.journal import Epoch, record, resume
from heagg.training.losses import LOSSES
from heagg.training.optimiser import Optimiser, Schedule
from heagg.training.presets import choose_settings
from heagg.training.sampling import into_groups
from heagg.training.tasks import Identification, Membership

FACES = np.random.default_rng(0).normal(0, 0.09, (2, 16, 128)).astype(np.float32)
CROPS = np.zeros((2, 16, 32, 32, 3), np.uint8).transpose(0, 1, 4, 2, 3)


class OneDevice(TorchDispatchMode):
    """A GPU refuses the CPU's tensors in every operation, and the meta device only in some."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        tensors = [each for each in arguments if isinstance(each, torch.Tensor) and each.ndim]
        assert len({tensor.device for tensor in tensors}) <= 1, operation
        return operation(*arguments, **options or {})


@pytest.fixture
def elsewhere(monkeypatch):
    """The meta device, which stands in for a GPU. It computes shapes and types, and no values."""
    autocast = torch.autocast
    monkeypatch.setattr(
        torch, "autocast", lambda _, *rest, **named: autocast("cpu", *rest, **named)
    )
    with shapes.patch(meta_nonzero_assume_all_nonzero=True):
        yield Hardware(torch.device("meta"))


def step_on(hardware, task, batch):
    optimiser = Optimiser(task, Schedule(2, 0.1, "sgd"), hardware)
    with OneDevice():
        losses = optimiser.step(batch), optimiser.measure(batch)
    for loss in losses:
        assert (loss.device, loss.dtype, loss.shape) == (hardware.device, torch.float32, ())
    assert all(weight.grad.device == hardware.device for weight in task.parameters())


@pytest.mark.parametrize(
    ("head", "loss"), [("lift", "tail"), ("netvlad", "wmw"), ("gem", "wce"), ("sum", "softmax")]
)
def test_no_head_or_loss_leaves_a_tensor_on_the_cpu(elsewhere, head, loss):
    network = new_head(choose_settings(head=head, bits=256), Start(FACES[0]))
    step_on(elsewhere, Membership(network, LOSSES[loss](), penalty=0.1), into_groups(*FACES, 4))


def test_a_tensor_that_is_left_behind_would_be_noticed(elsewhere):
    head = new_head(choose_settings(bits=256), Start(FACES[0]))
    across = head.frame.across
    del head.frame.across
    head.frame.across = across  # no longer a buffer
    with pytest.raises(AssertionError, match="mm"):
        step_on(elsewhere, Membership(head, LOSSES["tail"]()), into_groups(*FACES, 4))


def test_neither_stage_of_the_backbone_does(elsewhere):
    backbone, head = Backbone(), new_head(choose_settings("paper"), Start(FACES[0]))
    labelled = torch.as_tensor(CROPS[0]), torch.arange(16)
    step_on(elsewhere, Identification(backbone, 128, 16), labelled)
    task = Membership(head, LOSSES["wmw"](), backbone=backbone)
    step_on(elsewhere, task, into_groups(*CROPS, 4))


def test_under_half_precision_only_the_backbone_is_rounded():
    backbone, head = Backbone(), new_head(choose_settings("paper"), Start(FACES[0]))
    seen = []
    for layer in (backbone.project, head.reduce):
        layer.register_forward_hook(lambda _, __, output: seen.append(output.dtype))
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        loss = Membership(head, LOSSES["wmw"](), backbone=backbone)(*into_groups(*CROPS[:, :4], 2))
    assert [*seen, loss.dtype] == [torch.bfloat16, torch.float32, torch.float32, torch.float32]


def test_a_checkpoint_from_another_device_does_not_choose_the_optimisers_kernel():
    """On a GPU in float16, the loss scaler fails if the fused kernel has been switched off."""
    optimiser = Optimiser(torch.nn.Linear(1, 1), Schedule(2, 0.1))
    state = optimiser.state_dict()
    for group in state["rule"]["param_groups"]:
        group["fused"] = True
    optimiser.load_state_dict(state)
    assert [group["fused"] for group in optimiser.state_dict()["rule"]["param_groups"]] == [0, 0]


def test_a_full_device_is_a_clear_error_and_blames_no_checkpoint(tmp_path, monkeypatch):
    def full(state):
        raise torch.OutOfMemoryError

    optimiser = Optimiser(torch.nn.Linear(1, 1), Schedule(2, 0.1))
    record(tmp_path, optimiser, [Epoch(0, None, None, 0.1)])
    monkeypatch.setattr(optimiser, "load_state_dict", full)
    with pytest.raises(InputError, match="ran out of memory"), open_hardware("cpu"):
        resume(tmp_path, optimiser)


def test_a_card_with_too_old_a_driver_is_passed_over(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with open_hardware("auto") as hardware:
        assert not hardware.on_gpu


def test_a_missing_gpu_is_a_clear_error(monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "99")
    with pytest.raises(InputError, match="GPU 99 is needed"), open_hardware("cuda"):
        pass
