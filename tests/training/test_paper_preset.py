"""The whole of the paper's network, on the sample photos. Small crops keep it quick."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torchvision.models import resnet50

from heagg.codes import Model
from heagg.errors import ModelError
from heagg.faces import Describer
from heagg.training.backbone.crops import Crops
from heagg.training.backbone.resnet import Backbone
from heagg.training.hardware import open_hardware
from heagg.training.loop import fit
from heagg.training.losses import WilcoxonMannWhitney
from heagg.training.optimiser import Schedule
from heagg.training.paper import paper_head
from heagg.training.sampling import into_groups
from heagg.training.tasks import Membership

QUICK = ("--preset", "paper", "--weights", "random", "--size", 32)


def test_it_trains_with_a_falling_loss_then_enrols_and_verifies_photos(run_heagg, faces):
    steps = ("--pretrain-steps", 12, "--steps", 16, "--learning-rate", 0.01)
    report = run_heagg("train", faces / "members", *QUICK, *steps, "--json")
    for _, first, *_, last in report["stages"].values():
        assert last["loss"] < first["loss"]
    assert list(report["stages"]) == ["pretraining", "groups"]

    before, after = (
        torch.load(Path(report["run"], stage, "checkpoint.pt"), weights_only=True)["task"]
        for stage in report["stages"]
    )
    first_layer = "backbone.trunk.conv1.weight"
    assert not torch.equal(before[first_layer], after[first_layer])
    backbone = Backbone().eval()
    backbone.load_state_dict({name: after[f"backbone.{name}"] for name in backbone.state_dict()})
    photo = faces / "members" / "Al_Gore" / "Al_Gore_0001.jpg"
    describer = Describer(Model.load("model.heagg").descriptor)
    crop = torch.tensor(describer.align(photo)).permute(2, 0, 1)
    expected = backbone(crop[None])[0].detach().numpy()
    assert describer.describe(photo) == pytest.approx(expected, abs=1e-4)

    run_heagg("enroll", "lab", photo, "--model", "model.heagg", "--far", 0.05)
    assert run_heagg("verify", "lab", photo, "--json")["inner_product"] == 1024

    again = ("--descriptor", "model.heagg", "--head", "sum", "--steps", 1, "-o", "second.heagg")
    run_heagg("train", faces / "members", *again)
    assert Model.load("second.heagg").descriptor.network == describer.spec.network


def test_crops_skip_bad_photos_and_follow_an_edited_one(faces, tmp_path):
    folder = shutil.copytree(faces / "members" / "Al_Gore", tmp_path / "people" / "al")
    (folder / "empty.jpg").touch()

    def load():
        crops = Crops.plan(folder.parent, tmp_path / "cache", 48)
        (error,) = crops.align(lambda done, total: None)
        assert "empty.jpg" in str(error)
        assert crops.aligned().person.tolist() == ["al"] * 3
        return crops.aligned().load(np.arange(3))

    before = load()
    first, _, third, _ = sorted(folder.iterdir())
    first.unlink()
    shutil.copyfile(third, first)
    assert before.shape == (3, 3, 48, 48)
    assert (load() == before[[2, 1, 2]]).all()


def test_the_backbone_starts_from_given_weights_or_says_why_not(tmp_path):
    path, weights = tmp_path / "resnet.safetensors", resnet50().state_dict()
    save_file(weights, path)
    assert torch.equal(Backbone(weights=str(path)).trunk.conv1.weight, weights["conv1.weight"])
    save_file({"conv1.weight": weights["conv1.weight"]}, path)
    with pytest.raises(ModelError, match=r"resnet\.safetensors.*holds another network"):
        Backbone(weights=str(path))


def test_other_starting_weights_under_one_name_start_another_run(run_heagg, faces):
    for content in ("junk", "other junk"):
        Path("start.safetensors").write_text(content)
        options = *QUICK, "--weights", "start.safetensors"
        result = run_heagg("train", faces / "members", *options, status=2)
        assert "does not give the weights" in result.stderr
    assert len(list(Path().glob("model.heagg.runs/run-*"))) == 2


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_on_a_gpu_it_learns_in_half_precision_and_channels_last(tmp_path):
    torch.manual_seed(0)
    rng, backbone, seen = np.random.default_rng(0), Backbone(), set()
    batch = into_groups(*rng.integers(256, size=(2, 16, 3, 64, 64), dtype=np.uint8), 4)
    backbone.trunk.layer1.register_forward_hook(
        lambda _, __, out: seen.add(
            (out.element_size(), out.is_contiguous(memory_format=torch.channels_last))
        )
    )
    head = paper_head(rng.normal(0, 0.09, (64, 128)).astype(np.float32))
    task = Membership(head, WilcoxonMannWhitney(), backbone=backbone)
    with open_hardware("cuda", loaders=0) as hardware:
        schedule = Schedule(30, 1e-4, steps_per_epoch=10)
        history = fit(task, lambda _: batch, schedule, folder=tmp_path, hardware=hardware)
    assert seen == {(2, True)}
    assert history[-1].loss < history[1].loss


def test_any_resnet_is_a_backbone_and_an_unusable_one_is_refused(run_heagg, faces):
    assert Backbone("resnet18")(torch.zeros(2, 3, 32, 32)).shape == (2, 128)
    short = (faces / "members", "--size", 32, "--steps", 1, "--pretrain-steps", 1, "--head", "sum")
    for name, cause in {
        "vgg16": "choose resnet18",
        "outside_head:Nothing": "cannot be imported",
        "torch.nn:Identity": "two crops give shape (2, 3, 32, 32)",
    }.items():
        assert cause in run_heagg("train", *short, "--backbone", name, status=2).stderr
