from dataclasses import replace

import numpy as np
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from heagg.errors import InputError
from heagg.faces import DescriptorSet
from heagg.training.experiments.scoring import Scores, head_scorer
from heagg.training.hardware import CPU
from heagg.training.heads.factory import new_head, real_groups, start_and_source
from heagg.training.loop import fit
from heagg.training.losses import WilcoxonMannWhitney
from heagg.training.optimiser import Schedule
from heagg.training.paper import paper_head
from heagg.training.presets import choose_settings
from heagg.training.sampling import GroupSampler
from heagg.training.stages import Stages
from heagg.training.tasks import Membership

SCHEDULE = Schedule(steps=25, learning_rate=0.01, steps_per_epoch=10)


@pytest.fixture(scope="module")
def halves(lfw):
    descriptors = lfw["descriptors"].astype(np.float32)
    return [(descriptors[rows], lfw["person"][rows]) for rows in (~lfw["test"], lfw["test"])]


@pytest.fixture(scope="module")
def sources(halves):
    return [GroupSampler(faces.__getitem__, person, 64, 4) for faces, person in halves]


@pytest.fixture
def new_task(halves):
    def build(bits=32):
        torch.manual_seed(0)
        head = paper_head(halves[0][0][::20], bits=bits)
        head.reduce = torch.nn.Sequential(torch.nn.Dropout(0.1), head.reduce)
        return Membership(head, WilcoxonMannWhitney(), penalty=0.001)

    return build


def weights(task):
    return torch.cat([tensor.flatten() for tensor in task.state_dict().values()])


def stop_at(last):
    def progress(done, total):
        if done == last:
            raise KeyboardInterrupt

    return progress


def test_a_short_run_accepts_more_unseen_members_than_its_start(lfw):
    people = DescriptorSet(lfw["descriptors"].astype(np.float32), lfw["person"], lfw["photo"])
    training, test = people.select(~lfw["test"]), people.select(lfw["test"])
    settings = choose_settings(head="netvlad", bits=128, steps=200, learning_rate=1e-3)
    start, source = start_and_source(settings, training)
    head = new_head(settings, start)
    before = Scores.draw(head_scorer(head), test, 4).curve()
    Stages(settings).train_groups(head, source, real_groups(settings, test), len(training))
    after = Scores.draw(head_scorer(head), test, 4).curve()
    assert after.auc() > before.auc() + 0.01
    assert after.tar_at_far(0.01) > before.tar_at_far(0.01)


@pytest.mark.parametrize("optimiser", ["adam", "sgd"])
def test_a_resumed_run_equals_an_unbroken_one(new_task, sources, tmp_path, optimiser):
    schedule = replace(SCHEDULE, optimiser=optimiser)
    whole, resumed, steps = new_task(), new_task(), []
    expected = fit(whole, sources[0], schedule, validation=sources[1])
    options = {"validation": sources[1], "folder": tmp_path}
    with pytest.raises(KeyboardInterrupt):
        fit(new_task(), sources[0], schedule, progress=stop_at(14), **options)
    history = fit(resumed, sources[0], schedule, progress=lambda n, _: steps.append(n), **options)
    assert steps == list(range(11, 26))
    assert history == expected
    assert torch.equal(weights(resumed), weights(whole))
    curves = EventAccumulator(str(tmp_path)).Reload()
    assert [point.step for point in curves.Scalars("validation_loss")] == [0, 10, 20, 25]
    losses = [point.value for point in curves.Scalars("loss")]
    assert losses == pytest.approx([epoch.loss for epoch in history[1:]])


def test_the_seed_decides_the_result_and_loader_processes_do_not(new_task, sources):
    first, with_loader, other_seed = new_task(), new_task(), new_task()
    fit(first, sources[0], SCHEDULE)
    fit(with_loader, sources[0], SCHEDULE, hardware=replace(CPU, loaders=1))
    fit(other_seed, sources[0], replace(SCHEDULE, seed=1))
    assert torch.equal(weights(first), weights(with_loader))
    assert not torch.equal(weights(first), weights(other_seed))


class Slope(torch.nn.Linear):
    """A loss whose gradient is the batch."""

    def __init__(self):
        super().__init__(1, 1, bias=False)
        torch.nn.init.ones_(self.weight)


def test_sgd_has_the_papers_momentum_and_decay():
    task = Slope()
    fit(task, lambda _: [torch.ones(1)], Schedule(2, 0.1, "sgd", weight_decay=0.5))
    # The gradients are 1 + .5 × 1 and 1 + .5 × .85.
    assert task.weight.item() == pytest.approx(0.85 - 0.1 * (0.9 * 1.5 + 1.425))


def test_sgd_drops_to_a_tenth_when_the_validation_loss_stalls():
    schedule = Schedule(4, 0.1, "sgd", steps_per_epoch=1, patience=1)
    history = fit(
        Slope(), lambda _: [torch.ones(1)], schedule, validation=lambda _: [torch.zeros(1)]
    )
    assert [epoch.learning_rate for epoch in history] == pytest.approx([0.1] * 4 + [0.01])


def test_divergence_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path):
    schedule = Schedule(9, 1e19, "sgd", steps_per_epoch=1)
    with pytest.raises(InputError, match="loss is -inf by step 2"):
        fit(Slope(), lambda _: [torch.full((1,), 1e10)], schedule, folder=tmp_path)
    saved = torch.load(tmp_path / "checkpoint.pt", weights_only=True)
    assert saved["task"]["weight"].isfinite().all()


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("damage", ["empty", "cut", "text", "code", "other network"])
def test_a_bad_checkpoint_is_named_and_never_run(new_task, sources, tmp_path, damage):
    path = tmp_path / "checkpoint.pt"
    fit(new_task(bits=16), sources[0], Schedule(1, 0.01), folder=tmp_path)
    if damage == "code":
        torch.save(Payload(tmp_path / "ran"), path)
    elif damage != "other network":
        path.write_bytes({"empty": b"", "cut": path.read_bytes()[:999], "text": b"hi"}[damage])
    with pytest.raises(InputError, match=r"checkpoint\.pt is damaged"):
        fit(new_task(), sources[0], SCHEDULE, folder=tmp_path)
    assert not (tmp_path / "ran").exists()
