from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from heagg.errors import CheckError, InputError, ProtocolError, UnavailableError
from heagg.federated.coordinator import Coordinator
from heagg.federated.founding import found
from heagg.federated.journal import Journal
from heagg.federated.messages import Record, Reply, Request, decode, encode, pack_floats
from heagg.federated.simulation import LocalLink, local_sites, say_nothing, simulate
from heagg.federated.site import Site
from heagg.he.sums.adder import Adder
from tests.federated.toys import NAMES, meddling, weights

PULL, TALLY = "tests.federated.toys:Pull", "tests.federated.toys:Tally"
TARGETS = np.array([[3.0, 0, 1], [-1, 2, 1], [0, 5, -4]])
COUNTS = np.array([1, 10, 100])
DATA = list(zip(TARGETS, COUNTS.tolist(), strict=True))


def halfway(sites):
    return (1 + np.average(TARGETS[sites], axis=0, weights=COUNTS[sites])) / 2


@pytest.mark.parametrize("encrypted", [True, False])
def test_a_round_gives_every_site_the_mean_weighted_by_size(encrypted):
    sites, summary = simulate(found(NAMES, PULL, rounds=1, encrypted=encrypted), DATA)
    for site in sites:
        np.testing.assert_allclose(weights(site), halfway([0, 1, 2]), atol=3e-7)
    assert summary.attendance == dict.fromkeys(NAMES, 2)
    assert not summary.unfinished


def test_encrypted_and_plain_runs_agree_to_a_float_and_differ_in_bytes_by_under_four():
    data = [(target, 5) for target in np.random.default_rng(0).normal(size=(3, 20_000))]
    (secure, cost), (plain, plain_cost) = (
        simulate(found(NAMES, PULL, rounds=5, encrypted=e, options={"size": 20_000}), data)
        for e in (True, False)
    )
    np.testing.assert_allclose(weights(secure[0]), weights(plain[0]), rtol=0, atol=5e-7)
    assert cost.bytes_up < 2 * plain_cost.bytes_up
    assert cost.bytes_down < 4 * plain_cost.bytes_down


@pytest.mark.parametrize("encrypted", [True, False])
def test_only_a_plain_run_shows_the_coordinator_the_same_bytes_for_the_same_update(encrypted):
    seen = []
    link = meddling(lambda site, request, reply: seen.append(reply) or reply)
    simulate(found(NAMES, PULL, rounds=1, encrypted=encrypted), [DATA[0]] * 3, link=link)
    bodies = {decode(reply, Reply).body for reply in seen} - {None}
    assert len(bodies) == (6 if encrypted else 2)


@pytest.mark.parametrize("encrypted", [True, False])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda body: body[:-4],
        lambda body: body + bytes(4),
        lambda body: b"\xff" * len(body),  # NaN, or past the modulus
        lambda body: pack_floats([1e9] * 4),
        lambda body: None,
    ],
)
def test_a_bad_update_is_refused_and_the_round_goes_on(encrypted, spoil):
    def change(site, request, reply):
        reply = decode(reply, Reply)
        return encode(
            replace(reply, body=spoil(reply.body)) if site == 2 and reply.step == 1 else reply
        )

    notices, federation = [], found(NAMES, PULL, rounds=1, encrypted=encrypted)
    sites, _ = simulate(federation, DATA, lambda *said: notices.append(said), link=meddling(change))
    for site in sites:
        np.testing.assert_allclose(weights(site), halfway([0, 1]), atol=1e-6)
    assert "refused an update from east" in notices[0][1]


@given(st.binary(max_size=40))
def test_garbage_from_a_site_costs_only_its_own_part(garbage):
    link = meddling(lambda site, request, reply: garbage if site == 2 else reply)
    sites, _ = simulate(found(NAMES, TALLY, rounds=1), [1, 2, 4], link=link)
    assert sites[0].trained == [3]


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e6])
def test_a_site_never_sends_a_diverged_update(value):
    replies = []
    link = meddling(lambda site, request, reply: replies.append((site, reply)) or reply)
    data = [*DATA[:2], (np.array([0, value, 0]), 100)]
    sites, _ = simulate(found(NAMES, PULL, rounds=1), data, link=link)
    assert (2, encode(Reply(1, declined=True))) in replies
    np.testing.assert_allclose(weights(sites[2]), halfway([0, 1]), atol=1e-6)


def test_without_a_quorum_the_run_stops():
    data = [DATA[0], *[(np.full(3, np.nan), 1)] * 2]
    with pytest.raises(UnavailableError, match="round 1: 1 of the sites"):
        simulate(found(NAMES, PULL), data)


def test_a_silent_site_holds_up_one_step_and_no_more(monkeypatch):
    class Link(LocalLink):
        def send(self, site, request):
            if site != 2:
                super().send(site, request)

        def receive(self):
            waits.append(bool(self._requests))
            return super().receive()

    waits, federation = [], found(NAMES, TALLY, rounds=3)
    clock = SimpleNamespace(monotonic=lambda: len(waits))  # each poll takes a second
    monkeypatch.setattr("heagg.federated.coordinator.time", clock)
    sites = local_sites(federation, [1, 2, 4])
    summary = Coordinator(federation, Link(sites), Journal(), say_nothing, timeout=5).run()
    assert sites[0].trained == [3, 6, 9]
    assert summary.unfinished == ["east"]
    assert waits[:8] == [True, *[False] * 4, *[True] * 3]  # no idle poll between the later steps


@pytest.mark.parametrize("task", [PULL, TALLY])
def test_everyone_can_restart_after_any_step_and_the_end_is_the_same(task, tmp_path, monkeypatch):
    monkeypatch.setattr("heagg.federated.coordinator._CATCH_UP_BYTES", 1)
    federation, data = found(NAMES, task, rounds=3), DATA if task == PULL else [1, 2, 4]

    def kill(done, total):
        raise KeyboardInterrupt

    for _ in range(len(federation.steps) + 1):
        sites = [
            Site(federation, name, bytes(32), own, say_nothing, tmp_path / name)
            for name, own in zip(NAMES, data, strict=True)
        ]
        with closing(Journal(tmp_path / "journal")) as journal:
            try:
                summary = Coordinator(federation, LocalLink(sites), journal, say_nothing).run(kill)
            except KeyboardInterrupt:
                continue
    assert summary.resumed_at == summary.steps
    for site, unbroken in zip(sites, simulate(federation, data)[0], strict=True):
        assert site.product() == unbroken.product()


def test_a_site_gives_one_answer_to_a_step_even_after_a_restart(tmp_path):
    federation = found(NAMES, PULL)

    def restarted():
        return Site(federation, "north", bytes(32), DATA[0], say_nothing, tmp_path / "last")

    census = encode(Request(0, 0, []))
    assert restarted().handle(census) == restarted().handle(census)
    (tmp_path / "last").write_bytes(encode(Reply(3, b"later")))
    with pytest.raises(ProtocolError, match="a step that is over"):
        restarted().handle(census)


@pytest.mark.parametrize(
    ("included", "named", "error"),
    [
        ([1], (1,), ProtocolError),
        ([1, 1], (1, 1), ProtocolError),
        ([1], (1, 7), ProtocolError),
        ([1], (1, 2), CheckError),
        ([0, 1, 2], (1, 2), CheckError),
    ],
)
def test_a_coordinator_cannot_pass_one_update_off_as_a_sum(included, named, error):
    sites, adder = local_sites(found(NAMES, PULL), DATA), Adder(1)
    for site in included:
        adder.add(decode(sites[site].handle(encode(Request(0, 0, []))), Reply).body)
    with pytest.raises(error):
        sites[0].handle(encode(Request(1, 0, [Record(named, adder.to_bytes())])))


def test_a_sum_cannot_be_replayed_in_a_later_round():
    sites, adder = local_sites(found(NAMES, PULL), DATA), Adder(1)
    for site in sites:
        adder.add(decode(site.handle(encode(Request(0, 0, []))), Reply).body)
    record = Record((0, 1, 2), adder.to_bytes())  # each step's sum has one block, so sizes match
    with pytest.raises(CheckError):
        sites[0].handle(encode(Request(2, 0, [record, record])))
    assert sites[0].step == 1


@pytest.mark.parametrize(
    ("sites", "choices", "message"),
    [
        (["one"], {}, "needs 2 to 1,024 sites, and has 1"),
        (["a", "A"], {}, "same name"),
        (["a", "../b"], {}, "cannot name a site"),
        (["a", "Coordinator"], {}, "cannot name a site"),
        (NAMES, {"quorum": 4}, "quorum of 4"),
        (NAMES, {"quorum": 1}, "quorum"),
        (NAMES, {"rounds": 0}, "rounds"),
        (NAMES, {"options": {"sise": 1}}, "unknown field `sise`"),
        (NAMES, {"task": "active", "rounds": 7}, "only one round"),
        (NAMES, {"task": "active", "options": {"rotate": "false"}}, "never rotated"),
        (NAMES, {"task": "nothing"}, "no task named"),
        (NAMES, {"task": "os:getcwd"}, "not a subclass"),
        (NAMES, {"task": "heagg.federated.task:Task"}, "does not define load, product, run, steps"),
        (
            NAMES,
            {"privacy": {"kind": "nbafl", "epsilon": 1e-6, "clip": 1e6, "least_examples": 1}},
            "too large to add up",
        ),
        (NAMES, {"privacy": {"kind": "client", "epsilon": np.nan}}, "epsilon"),
        (NAMES, {"privacy": {"kind": "client", "epsilon": 1}, "encrypted": False}, "encryption"),
        (NAMES, {"privacy": {"kind": "client", "epsilon": 1}, "task": TALLY}, "no ε"),
        (NAMES, {"privacy": {"kind": "nbafl", "epsilon": 1}}, "smallest site"),
    ],
)
def test_a_plan_that_cannot_work_is_refused(sites, choices, message):
    with pytest.raises(InputError, match=message):
        found(sites, **{"task": PULL} | choices)
