import itertools
import os
import time
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageEnhance, ImageFilter

from heagg import Admin, Terminal
from heagg.door.attempts import ERROR_SECONDS, FRAME_RATE, PATIENCE_SECONDS, STALE_SECONDS
from heagg.door.backoff import FORGET_SECONDS, BackOff
from heagg.door.guidance import ADVICE
from heagg.door.lock import Command
from heagg.door.visitor import FRAMES, decide
from heagg.errors import Flaw
from heagg.he.linear.key import SpareKey
from heagg.service import Service
from heagg.terminal.spoof_check import use_detector
from tests.door.scenes import SIDE, Clock, alive, scene
from tests.liveness.networks import detector


@pytest.fixture
def queries(monkeypatch):
    sent, real = [], Service.query
    monkeypatch.setattr(Service, "query", lambda *given: sent.append(1) or real(*given))
    return sent


def stand(door, image, seconds, take=alive):
    """Give the screen after each frame."""
    screens = []
    for _ in range(round(seconds * FRAME_RATE)):
        door.clock.now += 1 / FRAME_RATE
        screens.append(door.see(take(image)))
    return screens


def step_up(door, image):
    """Stay for every frame but the one that decides."""
    return stand(door, image, FRAMES / FRAME_RATE)


def visit(door, image):
    """Stay until the decision, which this gives, and leave."""
    screen = stand(door, image, (FRAMES + 1) / FRAME_RATE)[-1]
    stand(door, scene(), 2)
    return screen


def decisions(events):
    return [each.event for each in events if each.event in ("accepted", "rejected", "spoof")]


def placed(*faces):
    frame = scene()
    for face, side, corner in faces:
        frame.paste(face.resize((side, side)), corner)
    return frame


def test_no_attempt_passes_without_its_last_frame_or_on_that_alone():
    frames = itertools.product((0, 1), repeat=FRAMES)
    passing = {each for each in frames if decide([{"lab"} if one else set() for one in each])}
    assert passing == {(1, 1, 1), (0, 1, 1), (1, 0, 1)}
    assert not decide([{"lab"}, {"lab"}, {"workshop"}])


def test_each_attempt_sends_the_same_queries_whatever_its_frames(
    lab, new_door, ada, queries, opened, clock, monkeypatch
):
    door, search = new_door(), Terminal.search
    for passes in itertools.product((0, 1), repeat=FRAMES):
        queries.clear()
        opened.clear()
        clock.now += FORGET_SECONDS
        left = iter(passes)
        monkeypatch.setattr(
            Terminal, "search", lambda *a, left=left, **k: search(*a, **k)[: next(left)]
        )
        is_in = passes[-1] and sum(passes) > 1
        assert visit(door, ada).state == ("accepted" if is_in else "rejected")
        assert (len(queries), len(opened)) == (FRAMES, is_in)


def test_a_member_of_any_of_the_groups_gets_in(lab, new_door, ada, stranger, faces, queries):
    Admin.open().enroll("guests", {"thalia": stranger})
    door = new_door(groups=["lab", "guests"])
    other = scene(min((faces / "strangers").iterdir()))
    states = [visit(door, each).state for each in (ada, stranger, other)]
    assert states == ["accepted", "accepted", "rejected"]
    assert len(queries) == 3 * FRAMES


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
        assert visit(new_door(), face).state == state
    assert steps == ["made", "used"] * 2 * FRAMES


def test_the_screen_hides_how_the_frames_so_far_went(lab, new_door, ada, stranger):
    assert step_up(new_door(), ada) == step_up(new_door(), stranger)


def test_whoever_stays_gets_one_decision(lab, new_door, ada, stranger, queries, opened, events):
    door = new_door()
    for face, outcome in (ada, "accepted"), (stranger, "rejected"):
        shown = [each.state for each in stand(door, face, 8)]
        assert [state for state, _ in itertools.groupby(shown)] == ["checking", outcome, "done"]
        stand(door, scene(), 2)
    assert decisions(events) == ["accepted", "rejected"]
    assert (len(queries), len(opened)) == (2 * FRAMES, 1)


def test_swaying_a_lost_frame_or_a_gap_is_no_new_visit(lab, new_door, ada, stranger, clock, opened):
    door = new_door()
    stand(door, ada, 1)
    for view, seconds in (scene(), 1), (placed((ada, SIDE, (150, 0))), 3), (stranger, 0.2):
        stand(door, view, seconds)
        stand(door, ada, 1)
    clock.now += 60
    stand(door, ada, 1)
    assert len(opened) == 1


def test_a_queue_with_no_gaps_gets_a_decision_each(lab, new_door, ada, stranger, events):
    door = new_door()
    for face in ada, stranger, ada:
        stand(door, face, 1.4)
    assert decisions(events) == ["accepted", "rejected", "accepted"]


@pytest.mark.parametrize("gap", [0, 0.6, 2])
def test_nobody_is_judged_on_another_s_frames(lab, new_door, ada, stranger, events, gap):
    for first, second in (stranger, ada), (ada, stranger):
        step_up(door := new_door(), first)
        stand(door, scene(), gap)
        stand(door, second, 1.2)
    assert decisions(events) == ["accepted", "rejected"]


@pytest.mark.parametrize("pictures", [1, 2, 3])
def test_a_camera_that_repeats_itself_is_no_camera(lab, new_door, ada, opened, queries, pictures):
    door, loop = new_door(), itertools.cycle([alive(ada) for _ in range(pictures)])
    assert stand(door, ada, 6, lambda _: next(loop))[-1].state == "camera"
    assert not opened and len(queries) == (pictures - 1)
    assert stand(door, ada, 1)[-1].state == "accepted"


@pytest.mark.parametrize(("copies", "is_in"), [(2, True), (4, False)])
def test_a_slow_camera_works_and_a_flickering_still_does_not(
    lab, new_door, ada, opened, copies, is_in
):
    frames = (each for each in map(alive, itertools.repeat(ada)) for _ in range(copies))
    stand(new_door(), ada, copies, lambda _: next(frames))
    assert len(opened) == is_in


def test_a_still_corridor_is_no_fault_for_a_minute(new_door, clock):
    door = new_door()
    assert stand(door, scene(), 4, lambda image: image)[-1].state == "idle"
    clock.now += 60
    assert door.see(scene()).state == "camera"


def test_unusable_frames_get_advice_and_do_not_count(lab, new_door, ada, stranger, queries, events):
    pair = placed((stranger, 330, (-60, 70)), (ada, 330, (150, 70)))
    pair.paste(stranger.resize((330, 330)).crop((60, 0, 250, 330)), (20, 70))
    pair.paste(ada.resize((330, 330)).crop((80, 0, 270, 330)), (210, 70))
    unusable = {
        "Place your face in the oval": scene(),
        "Come a little closer": placed((ada, 200, (140, 140))),
        "The picture is blurred. Hold still": ada.filter(ImageFilter.GaussianBlur(9)),
        "There is too little light": ImageEnhance.Brightness(ada).enhance(0.09),
        "One person at a time, please": pair,
    }
    step_up(door := new_door(), ada)
    assert [door.see(frame).advice for frame in unusable.values()] == list(unusable)
    assert len(queries) == (FRAMES - 1)
    assert door.see(alive(ada)).state == "accepted"
    assert {"too blurred", "too dark", "two faces"} <= {each.detail for each in events}


def test_every_flaw_has_its_advice():
    assert set(ADVICE) == set(get_args(Flaw))


def test_passers_by_start_no_attempt(lab, new_door, ada, queries):
    door = new_door()
    for frame in (placed((ada, 200, (140, 140))), placed((ada, SIDE, (150, 0)))):
        assert visit(door, frame).state == "idle"
    assert not queries


def test_an_attempt_does_not_outlast_a_gap_in_the_frames(lab, new_door, ada, clock):
    step_up(door := new_door(), ada)
    clock.now += STALE_SECONDS + 1
    screen = door.see(alive(ada))
    assert (screen.state, screen.progress) == ("checking", 0)


def test_a_spoof_ends_the_attempt_unasked_and_counts(
    lab, new_door, ada, tmp_path, queries, opened, clock
):
    use_detector(detector(tmp_path))
    door, printed = new_door(), ada.convert("L").convert("RGB")
    assert [visit(door, printed).state for _ in range(3)] == ["spoof"] * 3
    assert door.see(scene()).state == "paused"
    assert not queries
    clock.now += FORGET_SECONDS
    step_up(door, ada)
    assert visit(door, printed).state == "spoof"
    assert not opened
    clock.now += FORGET_SECONDS
    assert visit(door, ada).state == "accepted"


def test_a_spoof_does_not_hold_up_the_next_in_the_queue(
    lab, new_door, ada, stranger, tmp_path, events
):
    use_detector(detector(tmp_path))
    door = new_door()
    for face in stranger.convert("L").convert("RGB"), ada:
        stand(door, face, 1.4)
    assert decisions(events) == ["spoof", "accepted"]


def test_a_late_answer_opens_nothing(lab, new_door, ada, clock, opened, monkeypatch):
    real = Service.query

    def slow(*given):
        clock.now += PATIENCE_SECONDS + 1
        return real(*given)

    monkeypatch.setattr(Service, "query", slow)
    assert visit(new_door(), ada).state == "error"
    assert not opened


def test_a_lock_that_fails_runs_once(lab, new_door, ada, complaints, events, tmp_path):
    door = new_door(Command.parse(f"sh -c 'echo >> {tmp_path}/runs; false'"))
    screens = stand(door, ada, ERROR_SECONDS + 2)
    assert "lock did not work" in screens[FRAMES].advice
    assert "accepted" not in {each.state for each in screens}
    assert (tmp_path / "runs").read_text() == "\n"
    assert [each.event for each in events] == ["ready", "out_of_service", "ready"]
    assert list(map(str, complaints)) == ["the lock's command exited with 1"]


def test_errors_are_shown_and_logged_and_pass(lab, new_door, ada, clock, complaints, ada_photos):
    door = new_door()
    Admin.open().delete("lab")
    assert visit(door, ada).state == "error"
    assert list(map(str, complaints)) == ["there is no group named 'lab'"]
    Admin.open().enroll("lab", {"ada": ada_photos})
    clock.now += ERROR_SECONDS
    assert visit(door, ada).state == "accepted"


def test_a_removed_member_is_rejected_at_once(lab, new_door, ada):
    assert visit(door := new_door(), ada).state == "accepted"
    Admin.open().remove("lab", "ada")
    assert visit(door, ada).state == "rejected"


def test_the_back_off_holds_members_too_and_outlives_a_restart(
    lab, new_door, ada, stranger, clock, queries, events
):
    door = new_door()
    for _ in range(3):
        visit(door, stranger)
    assert (events[-1].event, events[-1].detail) == ("paused", "10 s")
    assert visit(door, ada).state == "paused"
    assert len(queries) == 3 * FRAMES
    os.utime(door.back_off._file, (time.time() + 3600,) * 2)  # the clock was set back meanwhile
    screen = (restarted := new_door()).see(scene())
    assert (screen.state, screen.seconds) == ("paused", pytest.approx(10))
    clock.now += 10
    visit(restarted, ada)
    visit(restarted, stranger)
    assert restarted.see(scene()).state == new_door().see(scene()).state == "idle"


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
