from dataclasses import replace

import numpy as np
import pytest

from heagg.federated.tasks.people import generated
from heagg.training.experiments.bench import Bench, without_people_of
from heagg.training.experiments.scoring import Scores, head_scorer
from heagg.training.experiments.variants import Variant
from heagg.training.paper import EoaHead


def test_a_finished_row_is_kept_for_the_same_steps_only(pairs_file, tmp_path):
    def row(steps):
        return Bench([pairs_file], steps, tmp_path).trained("", Variant(bits=32), tune=False)

    first = row(1)
    (kept,) = tmp_path.glob("*.json")
    written = kept.stat().st_mtime_ns
    assert row(1) == first
    assert kept.stat().st_mtime_ns == written
    assert row(2) != first


def test_eoa_scores_as_a_direct_computation_does(pairs):
    members = pairs.select(np.arange(16))
    scores = Scores.draw(head_scorer(EoaHead(128)), members, members_per_code=1)
    signs = np.where(members.descriptors >= 0, 1, -1)
    expected = (signs[0::2] * signs[1::2]).sum(axis=1) / 128
    member = scores.is_member
    assert scores.score[member] == pytest.approx(expected[scores.person[member]])


def test_test_people_have_no_say_in_the_settings(pairs, tmp_path):
    changed = np.where(pairs.test[:, None], np.abs(pairs.descriptors), pairs.descriptors)
    rows = []
    for number, people in enumerate((pairs, replace(pairs, descriptors=changed))):
        people.save(path := tmp_path / f"{number}.npz")
        rows.append(Bench([path], 2, None).trained("", Variant(bits=32)))
    assert rows[0].settings == rows[1].settings
    assert rows[0].figures != rows[1].figures


def test_the_search_leaves_a_bad_start(pairs):
    assert Variant("gem", bits=128, power=9.0).tuned(pairs, steps=2).power < 3


def test_people_in_both_sets_are_dropped_from_the_second_whatever_their_names(pairs):
    first, second = pairs.select(np.arange(20)), pairs.select(np.arange(10, 40))
    renamed = replace(second, person=np.char.add("x", second.person))
    assert without_people_of(first, renamed).photo.tolist() == second.photo[10:].tolist()


def test_a_small_set_is_refused_by_name(run_heagg):
    generated(20, 2).save("small.npz")
    assert "small.npz has" in run_heagg("experiments", "small.npz", status=2).stderr


def test_an_unknown_head_is_refused(run_heagg, pairs_file):
    assert "no head named" in run_heagg("experiments", pairs_file, "--head", "x", status=2).stderr
