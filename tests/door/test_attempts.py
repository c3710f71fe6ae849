import itertools
import os
import time
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageEnhance, ImageFilter

from heagg import Admin, Terminal
from heagg.door.attempts import ABSENCE_SECONDS, FRAMES, PATIENCE_SECONDS, decide
from heagg.door.backoff import FORGET_SECONDS, BackOff
from heagg.door.guidance import ADVICE
from heagg.door.lock import LockError
from heagg.errors import Flaw, InputError
from heagg.he.linear.key import SpareKey
from heagg.service import Service
from heagg.terminal.spoof_check import use_detector
from tests.door.scenes import SIDE, Clock, encoded, scene
from tests.liveness.networks import detector


@pytest.fixture
def queries(monkeypatch):
    sent, real = [], Service.query
    monkeypatch.setattr(Service, "query", lambda *given: sent.append(1) or real(*given))
    return sent


def attempt(door, *images):
    """Steps up, then shows these frames, or one throughout."""
    frames = images if len(images) > 1 else images * FRAMES
    return [door.see(encoded(image)) for image in (frames[0], *frames)][-1]


def placed(*faces):
    frame = scene()
    for face, side, corner in faces:
        frame.paste(face.resize((side, side)), corner)
    return frame


def test_no_attempt_passes_without_its_last_frame_or_on_that_alone():
    passing = {each for each in itertools.product((0, 1), repeat=FRAMES) if decide(each)}
    assert passing == {(1, 1, 1), (0, 1, 1), (1, 0, 1)}


def test_each_attempt_sends_the_same_queries_whatever_its_frames(
    lab, new_door, ada, stranger, queries, opened, clock
):
    door = new_door()
    for frames in itertools.product((False, True), repeat=FRAMES):
        queries.clear()
        opened.clear()
        clock.now += FORGET_SECONDS
        screen = attempt(door, *(ada if is_ada else stranger for is_ada in frames))
        assert screen.state == ("accepted" if decide(frames) else "rejected")
        assert (len(queries), len(opened)) == (FRAMES, decide(frames))


def test_each_query_s_key_is_made_before_its_frame_and_none_is_left(
    lab, new_door, ada, stranger, monkeypatch
):
    monkeypatch.setattr("heagg.he.linear.key.SPARE_SECONDS", float("inf"))
    steps, make, take = [], SpareKey.make, SpareKey.take

    def taking(*given):
        key = take(*given)
        steps.append("used" if key else "missed")
        return key

    monkeypatch.setattr(SpareKey, "make", lambda *given: steps.append("made") or make(*given))
    monkeypatch.setattr(SpareKey, "take", taking)
    for face, state in (ada, "accepted"), (stranger, "rejected"):
        assert attempt(new_door(), face).state == state
    assert steps == ["made", "used"] * 2 * FRAMES


def test_the_screen_hides_how_the_frames_so_far_went(lab, new_door, ada, stranger):
    shown = [
        [door.see(encoded(face)) for _ in range(FRAMES)]
        for door, face in ((new_door(), ada), (new_door(), stranger))
    ]
    assert shown[0] == shown[1]


def test_a_shown_decision_opens_the_lock_once(lab, new_door, ada, queries, opened):
    door = new_door()
    assert attempt(door, ada).state == attempt(door, ada).state == "accepted"
    assert (len(queries), len(opened)) == (FRAMES, 1)


def test_unusable_frames_get_advice_and_do_not_count(lab, new_door, ada, stranger, queries):
    pair = placed((stranger, 330, (-60, 70)), (ada, 330, (150, 70)))
    pair.paste(stranger.resize((330, 330)).crop((60, 0, 250, 330)), (20, 70))
    pair.paste(ada.resize((330, 330)).crop((80, 0, 270, 330)), (210, 70))
    unusable = {
        "Place your face in the oval": scene(),
        "Come a little closer": placed((ada, 200, (140, 140))),
        "Hold still": ada.filter(ImageFilter.GaussianBlur(9)),
        "There is too little light": ImageEnhance.Brightness(ada).enhance(0.09),
        "One person at a time, please": pair,
    }
    door = new_door()
    for _ in range(FRAMES):
        door.see(encoded(ada))
    assert [door.see(encoded(frame)).advice for frame in unusable.values()] == list(unusable)
    assert len(queries) == FRAMES - 1
    assert door.see(encoded(ada)).state == "accepted"


def test_every_flaw_has_its_advice():
    assert set(ADVICE) == set(get_args(Flaw))


def test_passers_by_start_no_attempt(lab, new_door, ada, queries):
    door = new_door()
    for frame in (placed((ada, 200, (140, 140))), placed((ada, SIDE, (150, 0)))):
        assert attempt(door, frame).state == "idle"
    assert not queries


def test_an_abandoned_attempt_does_not_help_the_next_visitor(lab, new_door, ada, clock):
    door = new_door()
    for _ in range(FRAMES):
        door.see(encoded(ada))
    clock.now += ABSENCE_SECONDS + 1
    screen = door.see(encoded(ada))
    assert (screen.state, screen.progress) == ("checking", 0)


def test_a_descriptor_is_no_frame(lab, new_door, tmp_path):
    np.save(tmp_path / "a.npy", np.ones(128))
    with pytest.raises(InputError, match="JPEG"):
        new_door().see((tmp_path / "a.npy").read_bytes())


def test_a_spoof_ends_the_attempt_unasked_and_counts(
    lab, new_door, ada, tmp_path, queries, opened, clock
):
    use_detector(detector(tmp_path))
    door, printed = new_door(), ada.convert("L").convert("RGB")
    for _ in range(3):
        screen = attempt(door, printed)
        assert screen.state == "spoof"
        clock.now += screen.seconds
    assert door.screen().state == "paused"
    assert not queries
    clock.now += FORGET_SECONDS
    assert attempt(door, ada, printed, ada).state == "spoof"
    assert not opened
    clock.now += FORGET_SECONDS
    assert attempt(door, ada).state == "accepted"


def test_a_late_answer_opens_nothing(lab, new_door, ada, clock, opened, monkeypatch):
    real = Service.query

    def slow(*given):
        clock.now += PATIENCE_SECONDS + 1
        return real(*given)

    monkeypatch.setattr(Service, "query", slow)
    assert attempt(new_door(), ada).state == "error"
    assert not opened


def test_errors_are_shown_and_logged_and_pass(lab, new_door, ada, clock, complaints, ada_photos):
    def jammed():
        raise LockError("jammed")

    assert "lock did not work" in attempt(new_door(lock=jammed), ada).advice
    door = new_door(Terminal.open())
    Admin.open().delete("lab")
    screen = attempt(door, ada)
    assert screen.state == "error"
    assert list(map(str, complaints)) == ["jammed", "there is no group named 'lab'"]
    Admin.open().enroll("lab", {"ada": ada_photos})
    clock.now += screen.seconds
    assert attempt(door, ada).state == "accepted"


def test_a_removed_member_is_rejected_at_once(lab, new_door, ada, clock):
    door = new_door()
    clock.now += attempt(door, ada).seconds
    Admin.open().remove("lab", "ada")
    assert attempt(door, ada).state == "rejected"


def test_the_back_off_holds_members_too_and_outlives_a_restart(
    lab, new_door, ada, stranger, clock, queries
):
    door = new_door()
    for _ in range(3):
        clock.now += attempt(door, stranger).seconds
    assert attempt(door, ada).state == "paused"
    assert len(queries) == 3 * FRAMES
    os.utime(door._back_off._file, (time.time() + 3600,) * 2)  # the clock was set back meanwhile
    restarted = new_door()
    assert (restarted.screen().state, restarted.screen().seconds) == ("paused", 10)
    clock.now += 10
    clock.now += attempt(restarted, ada).seconds
    clock.now += attempt(restarted, stranger).seconds
    assert restarted.screen().state == new_door().screen().state == "idle"


def test_old_rejections_are_forgotten(tmp_path, clock):
    (tmp_path / "rejections").write_bytes(b"x" * 99)
    assert BackOff(tmp_path / "rejections", clock).seconds_left() > 0
    os.utime(tmp_path / "rejections", (0, 0))
    back_off = BackOff(tmp_path / "rejections", clock)
    assert not back_off.seconds_left()
    back_off.rejected()
    assert not back_off.seconds_left()


def tries(folder, pauses, seconds):
    clock, pauses = Clock(), itertools.cycle(pauses)
    back_off = BackOff(folder / "rejections", clock)
    count = 0
    while clock.now < seconds:
        back_off.rejected()
        count += 1
        clock.now += max(back_off.seconds_left(), next(pauses))
    return count


def test_the_most_tries_are_those_in_the_docs(tmp_path_factory):
    counts = [tries(tmp_path_factory.mktemp("door"), [0], 60 * minutes) for minutes in (1, 10, 60)]
    assert counts == [5, 8, 18]


@given(st.lists(st.sampled_from([0, 5, 299, 300, 301, 600, 1500]), min_size=1, max_size=12))
def test_no_way_of_pausing_beats_the_bound(tmp_path_factory, pauses):
    assert tries(tmp_path_factory.mktemp("door"), pauses, 3600) <= 8 + 3600 / FORGET_SECONDS
