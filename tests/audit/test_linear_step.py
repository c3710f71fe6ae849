"""Each rule of the linear step is taken out in turn, and the attack on it must then work."""

import math

import numpy as np
import pytest
import tenseal.sealapi as seal

from heagg.he import BFV, MODULUS
from heagg.he.linear.key import SpareKey, error_source
from heagg.he.linear.wire import DEGREE
from heagg.he.seal.bridge import Bridge


@pytest.fixture
def successes(attack, new_lab):
    """For each attack that worked, its count and its number of trials."""

    def run():
        found = attack("linear-step", new_lab()).values()
        return {f.measure: (f.estimate.value, f.trials) for f in found if f.estimate.value}

    return run


def test_with_every_rule_none_works(successes):
    assert successes() == {}


def test_without_signed_hints_a_server_tests_any_function_of_the_query(monkeypatch, successes):
    monkeypatch.setattr("heagg.client.blobs.check_digest", lambda data, *_: data)
    assert successes() == {"Bits of queries learnt through a forged hint": (20, 20)}


def test_without_fresh_padding_a_terminal_confirms_guessed_codes(monkeypatch, successes):
    def the_same_again(rows):
        return np.random.default_rng(0).integers(-1, 2, (rows, DEGREE), np.int8)

    monkeypatch.setattr("heagg.admin.blocks.fresh_padding", the_same_again)
    assert successes() == {
        "Guessed codes confirmed by two hints": (4, 28),  # each row, with itself after the write
        "Guessed codes confirmed by a block's hash": (2, 2),
    }


@pytest.mark.parametrize(
    ("rule", "by_file"), [("read_secret", "read_ciphertext"), ("load_secret", "load_plaintext")]
)
def test_what_passes_through_a_file_is_read_from_the_disk(monkeypatch, successes, rule, by_file):
    monkeypatch.setattr(Bridge, rule, getattr(Bridge, by_file))
    assert successes() == {"Keys or pads read from the disk": (20, 20)}


def test_a_prepared_key_that_is_kept_serves_a_retry(monkeypatch, successes):
    monkeypatch.setattr(SpareKey, "take", lambda spare, _: spare._slot and spare._slot[0][-1])
    assert successes() == {"Queries under a pad that had served before": (30, 40)}


def test_with_a_key_prime_and_no_check_of_the_variance_there_are_no_errors(monkeypatch, successes):
    parameters = seal.EncryptionParameters(seal.SCHEME_TYPE.BFV)
    parameters.set_poly_modulus_degree(DEGREE)
    parameters.set_coeff_modulus([seal.Modulus(prime) for prime in (*BFV.primes, 68719230977)])
    parameters.set_plain_modulus(MODULUS)
    careless = seal.SEALContext(parameters, True, seal.SEC_LEVEL_TYPE.NONE)
    monkeypatch.setattr("heagg.he.linear.key._VARIANCE_TOLERANCE", math.inf)
    monkeypatch.setattr("heagg.he.linear.key.error_source", lambda _: error_source(careless))
    assert successes() == {"Pads that are the bare product a·s": (20, 20)}
