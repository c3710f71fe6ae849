"""`heagg train` on descriptors, as a user runs it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from heagg import Admin, Terminal
from heagg.codes import Model
from heagg.training.heads.factory import Start, new_head
from heagg.training.presets import choose_settings
from heagg.training.tasks import real_codes

OWN_HEAD = ("--head", "outside_head:Product")


def checkpoint(report):
    return torch.load(Path(report["run"], "groups", "checkpoint.pt"), weights_only=True)


def test_a_head_from_outside_is_trained_exported_exactly_and_used(run_heagg, pairs, pairs_file):
    report = run_heagg("train", pairs_file, *OWN_HEAD, "--steps", 60, "--batch", 128, "--json")
    start, *_, end = report["stages"]["groups"]
    assert end["validation_loss"] < start["validation_loss"]
    trainable = len(set(pairs.person[~pairs.test]))
    assert report["training_people"] + report["held_out_people"] == trainable

    faces = pairs.descriptors[pairs.test]
    faces = (faces / np.linalg.norm(faces, axis=1, keepdims=True)).reshape(-1, 2, 128)
    head = new_head(choose_settings(head="outside_head:Product"), Start(faces[:, 0]))
    weights = {k.removeprefix("head."): v for k, v in checkpoint(report)["task"].items()}
    head.load_state_dict({name: weights[name] for name in head.state_dict()})
    model, members, queries = (
        Model.load("model.heagg"),
        faces[:30, 0].reshape(10, 3, -1),
        faces[:, 1],
    )
    expected = real_codes(head, torch.tensor(members), torch.tensor(queries))
    for found, real in zip((model.codes(members), model.queries(queries)), expected, strict=True):
        clear = (real.abs() > 1e-6).numpy()
        assert clear.mean() > 0.99
        assert (found == real.sign().detach().numpy())[clear].all()

    Path("outside_head.py").unlink()
    Path("lab").mkdir()
    for number in range(4):
        np.save(f"lab/{number}.npy", faces[number, 0])
    run_heagg("enroll", "lab", "lab", "--descriptors", "sface", "--model", "model.heagg")
    np.save("stranger.npy", faces[9, 0])
    assert run_heagg("verify", "lab", "lab/2.npy", "--json")["bits"] == 1024
    run_heagg("verify", "lab", "stranger.npy", status=1)


def test_the_default_preset_trains_the_shipped_head_from_a_folder(run_heagg, pairs, tmp_path):
    for row in np.flatnonzero(~pairs.test):
        folder = tmp_path / "people" / pairs.person[row]
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{row}.npy", pairs.descriptors[row])
    (folder / "broken.npy").write_text("not an array")
    result = run_heagg("train", "people", "--steps", 2, "--batch", 32, "--query-bound", 7)
    assert f"skipped: {Path('people', folder.name, 'broken.npy')} " in result.stderr
    model = Model.load("model.heagg")
    assert (model.bits, model.query_bound) == (Model.default().bits, 7)

    faces = pairs.descriptors[pairs.test].reshape(-1, 2, 128)
    members = {str(number): [faces[number, 0]] for number in range(12)}
    Admin.open().enroll("lab", members, descriptors="model", model="model.heagg")
    accepted = [Terminal.open().verify("lab", face).accepted for face in faces[:24, 1]]
    assert sum(accepted[:12]) >= 10
    assert not any(accepted[12:])


def test_a_killed_run_goes_on_and_ends_as_an_unbroken_one(run_heagg, start_python, pairs_file):
    options = ["--head", "sum", "--bits", 64, "--batch", 32, "--steps-per-epoch", 20, "--json"]
    command = ["train", pairs_file, "--steps", 80, *options]
    dying = f"""
import os, torch
from heagg.cli import main
from heagg.training.optimiser import Optimiser

torch.set_num_threads({torch.get_num_threads()})  # their number decides how sums are rounded
step, lives = Optimiser.step, iter(range(25, -1, -1))
Optimiser.step = lambda *arguments: step(*arguments) if next(lives) else os._exit(9)
main()
"""
    process = start_python("-c", dying, *command)
    assert "step 20 of" in process.communicate()[1]
    assert process.returncode == 9
    assert not Path("model.heagg").exists()
    (saved,) = Path().glob("model.heagg.runs/*/groups/checkpoint.pt")
    resumed, whole = run_heagg(*command), run_heagg(*command, "-o", "whole.heagg")
    assert Path(resumed["run"]) == saved.parent.parent
    assert resumed["stages"] == whole["stages"]
    assert Path("model.heagg").read_bytes() == Path("whole.heagg").read_bytes()


def test_other_settings_or_data_never_resume_a_run(run_heagg, pairs):
    other = replace(pairs, descriptor_sha256="ab" * 32)
    other = replace(other, descriptors=other.descriptors[:, :48].copy())
    command = ["train", "set.npz", "--preset", "paper", "--bits", 32, "--overwrite", "--steps"]
    pairs.save("set.npz")
    assert "only the head is trained" in run_heagg(*command, 1).stderr
    run_heagg(*command, 2, "--head", "gem", "--loss", "wce", "--real-valued")
    other.save("set.npz")
    assert "takes only .npy files" in run_heagg(*command, 1).stderr
    assert len(list(Path().glob("model.heagg.runs/run-*"))) == 3
    descriptor = Model.load("model.heagg").descriptor
    assert (descriptor.sha256, descriptor.dimension) == ("ab" * 32, 48)


def test_two_processes_average_the_gradients_of_different_batches(start_python):
    Path("worker.py").write_text(
        """
import weakref
import torch
from heagg.training.hardware import open_hardware
from heagg.training.loop import fit
from heagg.training.optimiser import Schedule

def source(rng):
    drawn.append(rng.random())
    return [torch.tensor(drawn)]

drawn, task = [], torch.nn.Linear(1, 1, bias=False)
torch.nn.init.zeros_(task.weight)
task.unused = torch.nn.Parameter(torch.ones(1))
with open_hardware("cpu") as hardware:
    fit(task, source, Schedule(1, 1.0, "sgd"), hardware=hardware)
    group = weakref.ref(torch.distributed.group.WORLD)
assert group() is None, "its threads would abort the exit, now and then"
torch.save([*drawn, task.weight.item()], f"{hardware.rank}.pt")
"""
    )
    process = start_python(
        *("-m", "torch.distributed.run", "--nproc-per-node", 2, "--local-addr", "127.0.0.1"),
        *("--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "worker.py"),
    )
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    gradients, weights = zip(*(torch.load(f"{rank}.pt") for rank in (0, 1)), strict=True)
    assert gradients[0] != gradients[1]
    assert weights[0] == weights[1] == pytest.approx(-np.mean(gradients))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--head", "nowhere:Head"], "No module named 'nowhere'"),
        (["--head", "outside_head:torch"], "not a subclass of torch.nn.Module"),
        (["--head", "outside_head:WrongWidth"], "shape (2, 1023), not (2, 1024)"),
        (["--head", "outside_head:NoPool"], "no attribute 'pool'"),
        (["--head", "outside_head:NoPool", "--bits", 64], "128 bits, and 64 were asked for"),
        (["--head", "outside_head:Branching"], "cannot be exported"),
        (["--members-per-code", 200], "pairs.npz: training needs 800 people"),
        (["--batch", 7], "two groups of 4"),
        (["--descriptor", "outside_head.py"], "outside_head.py is neither a model file nor"),
        (["-o", "outside_head.py"], "outside_head.py already exists"),
        (["-o", "missing/model.heagg"], "the folder missing does not exist"),
    ],
)
def test_bad_input_is_refused_before_any_training(run_heagg, pairs_file, options, message):
    assert message in run_heagg("train", pairs_file, *options, status=2).stderr
    assert not list(Path().glob("**/checkpoint.pt"))


@pytest.mark.parametrize("command", ["train", "experiments"])
def test_copies_of_one_photo_are_refused_by_name(run_heagg, pairs, command):
    replace(pairs, descriptors=pairs.descriptors[::2].repeat(2, axis=0)).save("copies.npz")
    assert "copies.npz: nobody has two" in run_heagg(command, "copies.npz", status=2).stderr


@pytest.mark.parametrize("command", ["train", "experiments"])
def test_a_missing_extra_is_one_line(start_python, command):
    script = "import sys; sys.modules['torch'] = None; from heagg.cli import main; main()"
    process = start_python("-c", script, command, "outside_head.py")
    _, errors = process.communicate()
    assert process.returncode == 2
    assert errors.count("\n") == 1
    assert 'pip install ".[train]"' in errors
