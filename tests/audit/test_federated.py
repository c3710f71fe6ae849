"""The attacks on federated training work without their defences, and fail against them."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from heagg.audit import QUICK, Lab, Note
from heagg.audit.attacks.federated import ClassVectors, CutLayer, Gan, Update
from heagg.audit.methods import overheard
from heagg.audit.subjects import Subjects
from heagg.codes import Model
from heagg.federated.tasks import fedface, splitnn

LEVEL = 5e-7  # about that of a whole audit
NAMED = "Named from the gallery"
EFFORT = replace(QUICK, codes=480)  # 48 sites for `update`, so that no verdict hangs on one


def lab(people):
    rng = np.random.default_rng(0)
    return Lab(Model.default(), Subjects.generated(rng, 2 * people), EFFORT, rng)


def by_scheme(attack, people):
    found = {}
    for finding in attack.run(lab(people)):
        found.setdefault(finding.scheme, {})[finding.measure] = finding
    return found


@cache
def defended(kind, people):
    return by_scheme(kind(), people)


def verdicts(findings):
    return {finding.verdict(LEVEL) for finding in findings.values()}


def test_the_gan_works_through_encrypted_sums_and_not_through_client_level_noise():
    encrypted, private = by_scheme(Gan(), 32).values()
    assert encrypted[NAMED].estimate.value > 0.8
    assert verdicts(encrypted) == {"reference"}
    assert verdicts(private) == {"holds"}
    assert private[NAMED].estimate.value < 0.35


def test_an_update_shows_its_people_to_whoever_can_read_it_without_noise():
    plain, encrypted, at_site, private = by_scheme(Update(), 200).values()
    for leak, least in ((plain, 0.75), (at_site, 0.62)):
        assert leak["Membership, AUC"].estimate.value > least
        assert leak["Cosine to a photo"].p_value < 1e-4
    for hidden in (encrypted, private):
        assert verdicts(hidden) == {"holds"}
        assert hidden["Membership, AUC"].estimate.value < 0.62  # 5.8 deviations above chance


def test_the_claim_on_updates_fails_if_sites_do_not_encrypt(monkeypatch):
    founded = overheard.found
    monkeypatch.setattr(overheard, "found", lambda *a, **k: founded(*a, **k | {"encrypted": False}))
    claim = next(f for f in Update().run(lab(200)) if f.stance == "claimed" and "Cos" in f.measure)
    assert claim.verdict(LEVEL) == "fails"


@pytest.mark.parametrize(("attack", "people"), [(CutLayer, 200), (ClassVectors, 200)])
def test_what_the_server_gets_is_a_template_unless_it_is_rotated(attack, people):
    bare, hidden, aligned, *_ = defended(attack, people).values()
    assert bare[NAMED].estimate.value > 0.8
    assert verdicts(hidden) == {"holds"}
    assert hidden[NAMED].estimate.value < 0.2
    assert verdicts(aligned) == {"open"}
    assert aligned[NAMED].estimate.value > 0.3


@pytest.mark.parametrize(("attack", "task"), [(CutLayer(), splitnn), (ClassVectors(), fedface)])
def test_the_claim_fails_without_the_rotation(attack, task, monkeypatch):
    monkeypatch.setattr(task, "secret_rotation", lambda seat, width: np.eye(width))
    assert verdicts(by_scheme(attack, 40)["Secret rotation"]) == {"fails"}


def test_a_fedface_model_file_gives_its_participants_away_unless_it_has_noise():
    *_, (trusting,), (noised,) = map(dict.values, defended(ClassVectors, 200).values())
    assert trusting.estimate.value > 0.3 and trusting.p_value < 0.01
    assert noised.verdict(LEVEL) == "holds"
    assert noised.estimate.value < 0.2


def test_too_few_people_are_a_note_and_no_verdict():
    (note,) = Gan().run(lab(20))
    assert isinstance(note, Note)
