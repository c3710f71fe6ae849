"""Each defence is taken out of the product in turn, and the matching claim must then fail.

test_quick.py sees the same claims hold while the defences are in place.
"""

import functools
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from heagg import he
from heagg.audit.attacks.protocol.raw_reply import bits_in_a_result, crafted, solved, undefended
from heagg.audit.insider import insider
from heagg.audit.methods.products import Defences
from heagg.audit.schemes.paper import eoa_model
from heagg.codes import Model, Rule, fit_rule
from heagg.errors import CheckError
from heagg.he.linear.key import LinearKey, fresh_key
from heagg.he.wire import query_size, unpack_query
from heagg.protocol import keys, padding, roster
from heagg.protocol.encoding import pack, unpack, unpack_unverified
from heagg.protocol.header import CHECK_ROWS, Header
from heagg.protocol.masks import BlockSecrets, Unmasker

LEVEL = 5e-7  # about that of a whole audit


@pytest.fixture
def broken(attack, new_lab):
    """The measures whose claims fail under an attack."""

    def run(name, **options):
        found = attack(name, new_lab(**options))
        return {measure for measure, each in found.items() if each.verdict(LEVEL) == "fails"}

    return run


@pytest.fixture(scope="module")
def narrow(cohort):
    """A model of 128 bits, for the attacks that store thousands of codes."""
    return eoa_model(Model.default(), cohort.enrolled)


def derive_with(monkeypatch, change):
    monkeypatch.setattr(BlockSecrets, "derive", functools.partial(change, BlockSecrets.derive))


def test_without_masks_the_members_are_named_and_rebuilt(monkeypatch, broken):
    def unmasked(derive, *arguments):
        secrets = derive(*arguments)
        return replace(secrets, masks=0 * secrets.masks)

    derive_with(monkeypatch, unmasked)
    assert broken("gallery") == {"Members in the top 4", "Members in the top 50", "Membership, AUC"}
    assert len(broken("linear")) == 3
    assert any("uniform" in measure for measure in broken("database"))


def test_without_fresh_nonces_versions_are_linked(monkeypatch, broken, narrow):
    derive_with(monkeypatch, lambda derive, key, _, *rest: derive(key, bytes(16), *rest))
    assert broken("linking", model=narrow) >= {
        "Before and after a join, D_sys",
        "Before and after a leave, D_sys",
    }


def test_without_fresh_keys_a_record_is_not_renewed(monkeypatch, broken, narrow):
    derive_with(monkeypatch, lambda derive, _, __, *rest: derive(bytes(32), bytes(16), *rest))
    assert broken("renewal", model=narrow) == {"Old and new record, D_sys"}


def test_without_a_new_epoch_a_revoked_key_still_unmasks(monkeypatch, broken):
    monkeypatch.setattr(keys.AdminKey, "mask_key", lambda key, _: keys.derive(key.secret, "mask"))
    assert broken("revocation") == {"Bits of the code, after the revocation"}


def test_without_erasure_old_rows_stay_in_the_file(monkeypatch, broken):
    monkeypatch.setattr("heagg.store.Database.erase_deleted", lambda _: None)
    assert broken("revocation") == {"Old rows left in the database file"}


def test_without_sealing_the_roster_is_read(monkeypatch, broken):
    for name in ("seal", "unseal"):
        monkeypatch.setattr(padding, name, lambda _key, data, *_: data)
    assert broken("database") == {"Names, descriptors, thresholds and keys found"}


def test_without_padding_sizes_tell_groups_apart(monkeypatch, broken):
    monkeypatch.setattr(roster, "seal_padded", lambda key, record: keys.seal(key, pack(record)))
    monkeypatch.setattr(
        roster,
        "open_padded",
        lambda key, sealed, kind, what: unpack(kind, keys.unseal(key, sealed, what), what),
    )
    assert broken("database") == {"Groups that their size tells apart"}


def test_without_encryption_the_server_tells_members_from_strangers(monkeypatch, broken):
    def no_key(polynomials):
        zeros = np.zeros(he.BFV.degree + polynomials.length, np.int64)
        return LinearKey(zeros[: he.BFV.degree].astype(np.int32), zeros)

    monkeypatch.setattr("heagg.he.linear.terminal.fresh_key", no_key)
    assert "Member or stranger, from the query's bytes, AUC" in broken("traffic", visits=40)


def test_with_one_key_for_all_queries_visits_are_linked(monkeypatch, broken):
    monkeypatch.setattr("heagg.he.linear.terminal.fresh_key", functools.cache(fresh_key))
    assert "One person or two, from the query's bytes, AUC" in broken("traffic", visits=40)


def test_a_terminal_that_is_slower_to_accept_gives_away_its_decisions(monkeypatch, broken):
    decide, accepts = Rule.decide, []

    def counting(*arguments):
        outcome = decide(*arguments)
        accepts.append(outcome.accepted)
        return outcome

    clock = SimpleNamespace(perf_counter=lambda: time.perf_counter() + 1000 * sum(accepts))
    monkeypatch.setattr(Rule, "decide", counting)
    monkeypatch.setattr("heagg.audit.attacks.protocol.traffic.time", clock)
    leak = "Member or stranger, from the terminal's time after the reply, AUC"
    assert leak in broken("traffic", visits=60)


def test_without_check_rows_forgeries_open_the_door(monkeypatch, attack, new_lab):
    def range_and_parity_alone(unmasker, query, results):
        scores = he.centred(results - unmasker.mask_terms(query))[:-CHECK_ROWS]
        if (np.abs(scores) > len(query)).any() or (scores % 2).any():
            raise CheckError("out of range")
        return scores

    monkeypatch.setattr(Unmasker, "scores", range_and_parity_alone)
    found = attack("tampering", new_lab())
    assert found["Forced accepts, in all"].verdict(LEVEL) == "fails"
    assert found["Changed scores that went unnoticed"].verdict(LEVEL) == "fails"
    raised = found["Forced accepts: raised scores"]
    assert raised.estimate.value == raised.trials == 5  # under both schemes
    # On the linear step, a row that no longer fits its hint gives a random score.
    assert found["Forced accepts: the accomplice added to a code"].estimate.value >= 1


def test_without_a_limit_on_failed_checks_a_server_reads_the_query(monkeypatch, broken):
    monkeypatch.setattr(
        "heagg.terminal.failed_checks.FailedChecks.refuse_if_too_many", lambda _: None
    )
    assert broken("probing") == {"Failed checks past the third"}


def test_with_careless_moduli_a_server_watches_for_one_person(monkeypatch, broken):
    # The first leaves half of t over, and the second is no multiple of t.
    monkeypatch.setitem(he.SCHEMES, "bfv", replace(he.BFV, primes=(9007198245642241,)))
    monkeypatch.setitem(he.SCHEMES, "ckks", replace(he.CKKS, result_modulus=2**31))
    # BFV's watch notices about 85 % of the visits. At 78 %, 70 fall short once in six million.
    assert {measure.split()[-1] for measure in broken("probing", visits=70)} == {"BFV", "CKKS"}


def unverified(_key, kind, signed, what):
    return unpack_unverified(kind, signed, what)


def of_any_name(key, _name, signed):
    return keys.verify(key, Header, signed, "the header")


@pytest.mark.parametrize(
    ("defence", "stand_in", "plots"),
    [
        ("protocol.terminal.verify", unverified, ["downgrade"]),
        ("admin.repository.verify", unverified, ["own terminal"]),
        ("client.headers.open_header", of_any_name, ["Another group's"]),
        ("protocol.lineage.ChainPosition.leads_to", lambda *_: True, ["rolled back"]),
        ("protocol.header.time", SimpleNamespace(time=lambda: 0), ["expired"]),
        ("admin.repository.Repository.refuse_hidden", lambda *_: None, ["missed by", "made anew"]),
    ],
    ids=["signed header", "signed directory", "name", "versions seen", "expiry", "groups seen"],
)
def test_without_each_check_of_a_header_its_plot_works(
    monkeypatch, broken, defence, stand_in, plots
):
    monkeypatch.setattr(f"heagg.{defence}", stand_in)
    failed = broken("headers")
    assert len(failed) == len(plots)
    assert all(any(plot in measure for measure in failed) for plot in plots)


def test_without_roles_a_terminal_fetches_the_rows(monkeypatch, broken):
    monkeypatch.setattr("heagg.service.caller.Caller.must_be_admin", lambda *_: None)
    assert broken("malformed") == {"Requests for rows, rosters or other groups answered"}


def test_without_a_check_of_its_size_a_malformed_query_is_answered(monkeypatch, broken):
    def lenient(shape, message):
        return unpack_query(shape, message[: query_size(shape)])

    monkeypatch.setattr("heagg.he.server.unpack_query", lenient)
    assert broken("malformed") == {"Malformed queries answered"}


def test_with_lax_thresholds_one_face_opens_many_groups(monkeypatch, broken):
    def lax(*given):
        rule = fit_rule(*given)
        return Rule(rule.bits, rule.scale, rule.thresholds // 4, growth=0.0)

    monkeypatch.setattr("heagg.audit.door.fit_rule", lax)
    assert "Groups of 4 opened by the best real face" in broken("master-faces")


def test_without_rerandomising_a_guessed_code_is_confirmed(monkeypatch, broken):
    monkeypatch.setattr("heagg.he.server.Evaluation.rerandomise", lambda _, product: product)
    assert broken("raw-reply") == {"Confirming a guessed code, AUC"}


def test_without_rounding_honest_replies_give_the_code(new_lab):
    with insider(new_lab()) as thief:
        bare, rounded = (solved(thief, undefended(thief, Defences(rounded=r))) for r in (0, 1))
    assert np.array_equal(bare, thief.code)
    assert (np.sign(rounded) == thief.code).mean() < 0.55


def test_without_flooding_a_result_holds_more_bits(new_lab):
    lab = new_lab()
    with insider(lab) as thief:
        flooded, unflooded = (
            bits_in_a_result(thief, undefended(thief, Defences(True, flood, True)), lab.rng)
            for flood in (True, False)
        )
    # Through the flood, 20 bits are read right once in four tries, and all twelve must be.
    assert flooded <= 19 < 22 <= unflooded


def test_with_every_coefficient_sent_one_crafted_query_gives_the_code(new_lab):
    with insider(new_lab()) as thief:
        found = crafted(thief, undefended(thief, Defences(True, True, True)))
    assert np.array_equal(found, thief.code)
