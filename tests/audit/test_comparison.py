"""Each rule of the one-bit ending is taken out in turn, and its claim must then fail.

test_quick.py sees the same claims hold while the rules are in place.
"""

import os
from itertools import islice

import numpy as np
import pytest
import sqlalchemy as sa

from heagg.audit.attacks.comparison.parties import RogueTerminal, two_codes
from heagg.audit.attacks.comparison.reading import Reader
from heagg.audit.door import Door
from heagg.codes.rule import CLOSED
from heagg.errors import ProtocolError
from heagg.he.comparison import base_transfers, circuit, extension, terminal
from heagg.he.wire import expect_size
from heagg.service.caller import Caller
from heagg.service.one_bit import OneBit
from heagg.store import comparisons, tables
from heagg.terminal.comparer import Comparer
from heagg.terminal.failed_checks import FailedChecks

LEVEL = 5e-7  # about that of a whole audit
FORGED = "Accepts forged with the offset"


@pytest.fixture
def broken(attack, new_lab):
    def run(name, **effort):
        found = attack(name, new_lab(**{"forgeries": 6} | effort))
        return {measure for measure, each in found.items() if each.verdict(LEVEL) == "fails"}

    return run


def nothing(*_):
    return None


def test_without_the_check_raised_shares_open_the_door(monkeypatch, broken):
    weights = terminal.row_weights
    monkeypatch.setattr(terminal, "row_weights", lambda alphas: 0 * weights(alphas))
    assert broken("outcomes") == {"Forced accepts, in all"}


def test_if_a_conflict_after_the_circuit_passed_it_would_be_retried_unseen(monkeypatch, broken):
    def unguarded(comparer, message, _):
        return comparer._scorer.connection.server.evaluate(message)

    monkeypatch.setattr(Comparer, "_outcomes", unguarded)
    assert broken("outcomes") == {
        "Queries repeated after their circuit",
        "Missing outcomes not reported",
    }


def test_if_a_session_outlived_a_failure_its_offset_would_be_found(monkeypatch, broken):
    monkeypatch.setattr(terminal.Session, "end", nothing)
    assert broken("transfers") == {"Failed checks under an offset that had failed"}
    monkeypatch.setattr(FailedChecks, "add", nothing)
    assert broken("transfers") > {FORGED, "Failed checks past the third"}


def test_without_the_consistency_check_the_offset_is_found(monkeypatch, broken):
    monkeypatch.setattr(extension, "digest", digest_but_rows)
    assert broken("transfers") == {FORGED}


def digest_but_rows(purpose, *parts):
    return bytes(32) if purpose == "row hashes" else circuit.digest(purpose, *parts)


def test_if_a_query_served_twice_its_score_would_be_read(monkeypatch, broken):
    table = tables.comparisons
    kept = sa.select(table.c.state).where(table.c.nonce == sa.bindparam("nonce"))
    monkeypatch.setattr(comparisons, "_TAKE", kept)
    assert broken("replays") == {"Exact scores read from one query"}


def test_without_charges_and_stops_a_terminal_goes_on(monkeypatch, broken):
    monkeypatch.setattr("heagg.service.service.charge", nothing)
    monkeypatch.setattr(OneBit, "_stop", nothing)
    assert broken("replays") == {
        "Evaluations past the budget",
        "Cheating terminals that could go on",
        "Cheating terminals not in the log",
    }


def test_without_one_length_and_one_refusal_a_terminal_learns_more(monkeypatch, broken):
    def evaluate(one_bit, message):
        try:
            return honest(one_bit, message[: min(sizes)] if sizes else message)
        except ProtocolError as refusal:
            raise refusal.__context__ from None

    honest, sizes = OneBit.evaluate, []
    monkeypatch.setattr(OneBit, "evaluate", evaluate)
    monkeypatch.setattr(circuit, "expect_size", lambda *a: sizes.append(a[2]) or expect_size(*a))
    assert broken("replays") > {"Bad circuits answered", "Refusals that differ from the first"}


def test_without_the_directory_s_say_a_terminal_gets_scores(monkeypatch, attack, new_lab):
    monkeypatch.setattr(Caller, "must_see_scores", nothing)
    (finding,) = attack("endings", new_lab()).values()
    assert finding.estimate.value == finding.trials == 3


def test_without_a_gate_and_a_limit_the_comparison_wraps(monkeypatch, broken):
    monkeypatch.setattr(terminal, "open_codes", lambda cutoffs, _: np.ones(len(cutoffs), bool))
    assert broken("wrapping", visits=20) == {
        "Strangers let in by closed codes",
        "Accepts by a comparison that wrapped",
    }


def test_a_dummy_from_elligator_shows_the_offset(monkeypatch, broken):
    from_uniform = base_transfers.sodium.crypto_core_ed25519_from_uniform
    monkeypatch.setattr(base_transfers, "dummy_point", lambda: from_uniform(os.urandom(32)))
    monkeypatch.setattr(base_transfers, "check_points", nothing)
    assert broken("points", visits=400) == {
        "Telling the dummy point, AUC",
        "Points outside the group that were used",
    }


def test_a_real_terminal_names_a_member_as_the_plaintext_one_does(new_lab):
    lab = new_lab()
    known = [Door(lab.model, faces, lab.members).codes[0] for faces in lab.training_groups]
    reader = Reader(lab.model.queries(lab.cohort.other), np.array(known))
    with two_codes(lab) as site:
        thief, code = RogueTerminal(site), site.codes("group")[0].astype(int)
        real = reader.read(lambda x, cutoff: thief.decide(thief.start(x)(np.r_[cutoff, CLOSED])))
        plain = [*islice(reader.read(lambda x, cutoff: code @ x >= cutoff), 150)]
        assert [*islice(real, 150)] == plain
    assert {*plain} & {*lab.groups[0]}
