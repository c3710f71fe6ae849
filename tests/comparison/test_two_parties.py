import copy
import os
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heagg.errors import CheckError, InputError, ProtocolError
from heagg.he import MODULUS
from heagg.he.comparison import base_transfers, extension, server
from heagg.he.comparison.circuit import MAX_DISTANCE, NONCE_BYTES, Garbled, circuit_for
from heagg.he.comparison.labels import read_labels
from heagg.he.comparison.terminal import Comparison
from tests.comparison.parties import QUERY, STEP, Parties, share

QUICK = settings(max_examples=150, deadline=None, derandomize=True)
BOUND = MAX_DISTANCE // 2
# Outside the group: the identity, points of order 2, 4 and 8, a point of order 8ℓ, and no point.
ORDER_8 = bytes.fromhex("26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05")
BAD_POINTS = [
    b"\1" + bytes(31),
    b"\xec" + b"\xff" * 30 + b"\x7f",
    bytes(32),
    ORDER_8,
    base_transfers.sodium.crypto_core_ed25519_add(base_transfers.dummy_point(), ORDER_8),
    b"\2" + bytes(31),
]


@pytest.fixture(scope="module")
def parties():
    return Parties()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def reopened(parties):
    """A copy whose session can fail without ending the shared one."""
    other = copy.copy(parties)
    other.session = copy.copy(parties.session)
    return other


def flipped(data, bit):
    changed = bytearray(data)
    changed[bit // 8] ^= 1 << bit % 8
    return bytes(changed)


codes = st.tuples(
    st.sampled_from([-BOUND, -1, 0, 1, BOUND]) | st.integers(-BOUND, BOUND),
    st.sampled_from([-1, 0, 1, 1, 2, 15, 16]) | st.integers(1, 2 * BOUND),
)


@QUICK
@given(st.lists(st.lists(codes, min_size=1, max_size=9), min_size=1, max_size=4), st.data())
def test_each_group_is_decided_as_in_plaintext(parties, groups, data):
    rng = np.random.default_rng(data.draw(st.integers(0, 999)))
    scores = [np.array([score for score, _ in group]) for group in groups]
    cutoffs = [np.array([max(score + gap, -BOUND) for score, gap in group]) for group in groups]
    shared = share(rng, scores, cutoffs, BOUND, block=data.draw(st.sampled_from([2, 254])))
    expected = [bool((s >= c).any()) for s, c in zip(scores, cutoffs, strict=True)]
    assert parties.decide(shared) == expected


@pytest.mark.parametrize("steps", [0, 0.24, 0.25, 0.26, 0.75, 14.5, -0.26, -0.25, -0.01, -15, -7e3])
def test_no_score_wraps_at_the_ends_of_the_range(parties, rng, steps):
    bound, cutoff = 25_753, 7_000
    scores = [-bound, -bound + 1, -1, 0, cutoff - 15, cutoff - 1, cutoff, cutoff + 15, bound] * 6
    for own in np.array([steps, steps - cutoff, steps + bound]) * STEP % 2**32:
        cutoffs = [[cutoff]] * len(scores)
        shared = share(rng, [[s] for s in scores], cutoffs, bound, terminal_share=int(own))
        assert parties.decide(shared) == [score >= cutoff for score in scores]


@pytest.mark.parametrize("place", [0, 127, 253, 254, 511, 512, 599])
def test_any_one_code_of_many_blocks_opens(parties, rng, place):
    scores = rng.integers(-BOUND, BOUND, 600)
    assert parties.decide(share(rng, [scores], [scores + 1], BOUND)) == [False]
    cutoffs = scores + (np.arange(600) != place)
    assert parties.decide(share(rng, [scores], [cutoffs], BOUND)) == [True]


def test_a_closed_code_takes_no_score_and_the_same_bytes(parties, rng):
    scores = np.linspace(-32_000, 32_000, 200).astype(int)
    closed = share(rng, [scores], [np.full(200, 32_760)], 32_000)
    assert parties.decide(closed) == [False]
    opened = share(rng, [scores], [np.full(200, 1)], 32_000)
    assert len(parties.garble(closed)[0].message) == len(parties.garble(opened)[0].message)


def test_a_comparison_that_could_wrap_is_refused(parties, rng):
    assert parties.decide(share(rng, [[-20_000]], [[12_753]], 20_000)) == [False]
    with pytest.raises(InputError, match="32,754 from its cutoff"):
        parties.decide(share(rng, [[-20_000]], [[12_754]], 20_000))


@QUICK
@given(st.integers(0, 8), st.integers(1, MODULUS - 1))
def test_a_shifted_share_gives_no_outcome(parties, row, steps):
    shared = share(np.random.default_rng(steps), [[5, 6, 7], [8, 9]], [[99] * 3, [99] * 2], 99)
    shared.shares[row : row + 1] += np.uint32(round(steps * STEP))
    with pytest.raises(ProtocolError, match="neither of its two outcomes"):
        parties.decide(shared)


def test_a_share_past_its_modulus_opens_nothing(parties, rng, monkeypatch):
    """Seventeen bits hold 30 numbers above 2t, and adding 2t to a share passes the check."""
    honest = server.share_bits

    def raised(shares):
        places = np.arange(17)[:, None]
        halves = (honest(shares).astype(int) << places).sum(axis=0)
        return (halves + 2 * MODULUS * (halves < 30) >> places & 1).astype(np.uint8)

    monkeypatch.setattr(server, "share_bits", raised)
    for gap in (1, 2, 14, 15, 16, 2 * BOUND):
        for steps in range(15):
            own = int((BOUND + steps + 0.5) * STEP)
            shared = share(rng, [[-BOUND]], [[gap - BOUND]], BOUND, terminal_share=own)
            assert parties.decide(shared) == [False]


def test_damage_to_the_transfers_is_refused_or_harmless(parties, rng):
    shared = share(rng, [[5]], [[6]], 9)
    size = len(parties.transfer(shared)[0])
    for bit in [*range(0, 8 * size, 389), *range(8 * (size - 48), 8 * size, 37)]:
        transfers, session = parties.transfer(shared)[0], reopened(parties).session
        with pytest.raises(CheckError, match="transfers failed their check"):
            Comparison(session, QUERY, flipped(transfers, bit), shared.questions)
        assert not session.is_open


def test_transfers_serve_only_their_own_query(parties, rng):
    shared = share(rng, [[5]], [[6]], 9)
    with pytest.raises(CheckError):
        Comparison(reopened(parties).session, b"?", parties.transfer(shared)[0], shared.questions)


def test_damage_to_the_circuit_never_changes_a_decision(parties, rng):
    comparison, pending = parties.garble(share(rng, [[5, 6], [7]], [[6, 7], [7]], 9))
    refused = 0
    for bit in range(8 * NONCE_BYTES, 8 * len(comparison.message), 43):
        try:
            reply = server.evaluate(pending, flipped(comparison.message, bit))
        except ProtocolError:
            refused += 1
        else:  # about half of the ciphertexts go unused
            assert comparison.decisions(reply) == [False, True]
    assert refused > 150


@pytest.mark.parametrize(
    "forge",
    [
        lambda reply, hashes: b"",
        lambda reply, hashes: reply[:32],
        lambda reply, hashes: reply + reply[:32],
        lambda reply, hashes: reply[32:] + reply[:32],
        lambda reply, hashes: hashes[:32] + hashes[64:96],
        *(lambda reply, _, bit=bit: flipped(reply, bit) for bit in (0, 255, 256, 511)),
    ],
)
def test_damage_to_the_outcomes_is_refused(parties, rng, forge):
    comparison, pending = parties.garble(share(rng, [[5], [7]], [[6], [7]], 9))
    reply = server.evaluate(pending, comparison.message)
    with pytest.raises(CheckError):
        comparison.decisions(forge(reply, comparison.message[-128:]))


@pytest.mark.parametrize("change", [-64, -32, -1, 1, 32, 64])
def test_each_message_has_one_length(parties, rng, change):
    def resized(data):
        return (data + bytes(64))[: len(data) + change]

    shared = share(rng, [[5]], [[6]], 9)
    comparison, pending = parties.garble(shared)
    chooser, transfers = base_transfers.Chooser([0] * 128), parties.transfer(shared)[0]
    for wrong in (
        lambda: server.evaluate(pending, resized(comparison.message)),
        lambda: Comparison(reopened(parties).session, QUERY, resized(transfers), shared.questions),
        lambda: base_transfers.answer_offer(resized(chooser.offer)),
        lambda: chooser.seeds(bytes(max(32 + change, 0))),
    ):
        with pytest.raises(ProtocolError, match="were expected"):
            wrong()


def test_the_server_sees_the_same_whatever_the_decision(parties, rng):
    """Neither the output label's colour nor the place of its hash follows the decision."""
    scores = [[5]] * 250
    for cutoff in (5, 6):
        comparison, pending = parties.garble(share(rng, scores, [[cutoff]] * 250, 9))
        garbled = Garbled.unpack(circuit_for(pending.groups), comparison.message)
        reply = server.evaluate(pending, comparison.message)
        firsts = [
            pair.startswith(server.commitment(reply[32 * group :][:32]))
            for group, pair in enumerate(garbled.commitments)
        ]
        assert 75 < sum(firsts) < 175
        assert 75 < (server.outputs(pending, garbled)[0][:, 0] & 1).sum() < 175


def test_base_transfers_give_the_chosen_seed_alone(rng):
    choices = rng.integers(2, size=128)
    chooser = base_transfers.Chooser(choices.tolist())
    answer, seeds = base_transfers.answer_offer(chooser.offer)
    pairs = read_labels(seeds).reshape(2, 128, 2)
    assert np.array_equal(chooser.seeds(answer), pairs[choices, range(128)])
    assert len(np.unique(pairs)) == 512


@pytest.mark.parametrize("point", BAD_POINTS, ids=range(len(BAD_POINTS)))
def test_a_point_outside_the_group_is_refused(point):
    chooser = base_transfers.Chooser([0] * 128)
    with pytest.raises(ProtocolError, match="not in the group"):
        chooser.seeds(point)
    for offer in (point + chooser.offer[32:], chooser.offer[:32] + point + chooser.offer[64:]):
        with pytest.raises(ProtocolError, match="not in the group"):
            base_transfers.answer_offer(offer)


def test_two_points_that_cancel_are_refused():
    other = base_transfers.dummy_point()
    own = base_transfers.sodium.crypto_core_ed25519_sub(
        BAD_POINTS[0], base_transfers.hash_to_group(0, 0, other)
    )
    with pytest.raises(ProtocolError, match="not in the group"):
        base_transfers.answer_offer(own + other + base_transfers.Chooser([0] * 128).offer[64:])


def test_columns_are_the_transposed_rows(rng):
    rows = rng.integers(2**64, size=(128, 3, 2), dtype=np.uint64)
    bits = np.unpackbits(rows.view(np.uint8).reshape(128, -1), axis=1, bitorder="little")
    expected = np.packbits(bits.T[:300], axis=1, bitorder="little")
    assert extension.columns(rows, 300).tobytes() == expected.tobytes()


def test_one_failure_ends_the_queries_in_flight(parties, rng):
    mine, shared, errors = reopened(parties), share(rng, [[5]], [[6]], 9), []
    start = threading.Barrier(8)

    def garble(transfers):
        start.wait()
        try:
            Comparison(mine.session, QUERY, transfers, shared.questions)
        except ProtocolError as error:
            errors.append(type(error))

    in_flight, pending = mine.garble(shared)
    forged = [flipped(mine.transfer(shared)[0], 200) for _ in range(8)]
    threads = [threading.Thread(target=garble, args=[each]) for each in forged]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(errors), errors.count(CheckError)) == (8, 1)
    with pytest.raises(ProtocolError, match="session ended"):
        mine.decide(shared)
    with pytest.raises(ProtocolError, match="session ended"):
        in_flight.decisions(server.evaluate(pending, in_flight.message))


def test_a_session_is_closed_to_a_forked_child(parties, monkeypatch):
    monkeypatch.setattr(os, "getpid", lambda: 1)
    assert not parties.session.is_open
