import subprocess
import sys

import numpy as np
import pytest
import tenseal.sealapi as seal
from hypothesis import given
from hypothesis import strategies as st

from heagg.errors import CheckError, InputError, ProtocolError
from heagg.he.seal.bridge import open_bridge
from heagg.he.sums import format as form
from heagg.he.sums.adder import Adder
from heagg.he.sums.key import SumKey

SECRET = bytes(range(32))


def added(shares, length):
    adder = Adder(length)
    for share in shares:
        adder.add(share)
    return adder.to_bytes()


def encrypted(vectors):
    return [SumKey(SECRET, len(v)).encrypt(v, party) for party, v in enumerate(vectors)]


@given(st.sampled_from([1, 2044, 2045, 2046, 2048, 5000]), st.integers(1, 5), st.integers(0, 99))
def test_a_sum_is_exact_up_to_its_limit(length, parties, seed):
    most = form.LARGEST_SUM // parties
    vectors = np.random.default_rng(seed).integers(-most, most + 1, (parties, length))
    vectors[:, 0], vectors[:, -1] = most, -most
    total = added(encrypted(vectors), length)
    assert (SumKey(SECRET, length).decrypt(total, range(parties)) == vectors.sum(axis=0)).all()


def test_the_most_parties_cannot_add_enough_noise_to_change_a_value():
    assert 21.5 * form.MOST_PARTIES < form.PRIME / form.MODULUS / 2
    assert form.PRIME.bit_length() <= seal.CoeffModulus.MaxBitCount(2048, seal.SEC_LEVEL_TYPE.TC128)
    key, vector = SumKey(SECRET, 100), np.arange(100) - 50
    total = added((key.encrypt(vector, party) for party in range(form.MOST_PARTIES)), 100)
    assert (key.decrypt(total, range(form.MOST_PARTIES)) == form.MOST_PARTIES * vector).all()


def test_both_directions_take_under_four_times_the_bytes_of_floats():
    length = 16_001  # the default head
    shares = encrypted(np.zeros((2, length), np.int64))
    assert len(shares[0]) < 2 * 4 * length
    assert len(added(shares, length)) < 4 * 4 * length


def test_the_secret_key_is_uniformly_ternary():
    """The ciphertext (0, Δ) decrypts to the key itself."""
    polynomials, plaintext = np.zeros((2, form.DEGREE), np.int64), seal.Plaintext()
    polynomials[1, 0] = form.PRIME // form.MODULUS
    with open_bridge(form.sum_context()) as bridge:
        ciphertext = bridge.load_ciphertext(polynomials, scale=1.0)
    seal.Decryptor(form.sum_context(), SumKey(SECRET, 1)._key).decrypt(ciphertext, plaintext)
    plaintext.resize(form.DEGREE)
    values, counts = np.unique([plaintext[i] for i in range(form.DEGREE)], return_counts=True)
    assert values.tolist() == [0, 1, form.MODULUS - 1]
    assert np.abs(counts - form.DEGREE / 3).max() < 80


def test_a_key_made_twice_still_encrypts_with_fresh_randomness():
    vector = np.zeros(5000, np.int64)
    (first, seeds), (second, others) = (
        form.unpack_share(SumKey(SECRET, 5000).encrypt(vector, 0), 5000) for _ in range(2)
    )
    assert len({*seeds, *others}) == 6
    assert (first == second).mean() < 0.01
    assert abs(first.mean() / form.PRIME - 0.5) < 0.03


@pytest.mark.parametrize(
    ("included", "named"),
    [
        ([0, 1], [0, 1, 2]),
        ([0], [0, 1]),
        ([0, 0, 1], [0, 1]),
        ([0, 1, 2], [0, 1]),
        ([0, 2], [0, 1]),
    ],
)
def test_a_sum_of_other_parties_than_those_named_is_refused(included, named):
    shares = encrypted(np.zeros((3, 10), np.int64))
    with pytest.raises(CheckError):
        SumKey(SECRET, 10).decrypt(added([shares[i] for i in included], 10), named)


@pytest.mark.parametrize("place", [0, 9, 10, 2047])
def test_a_sum_that_is_shifted_by_one_is_refused(place):
    total = form.unpack_total(added(encrypted(np.ones((2, 10), np.int64)), 10), 10)
    assert (SumKey(SECRET, 10).decrypt(form.pack(total), [0, 1]) == 2).all()
    total[0, 0, place] = (total[0, 0, place] + form.PRIME // form.MODULUS) % form.PRIME
    with pytest.raises(CheckError):
        SumKey(SECRET, 10).decrypt(form.pack(total), [0, 1])


def test_another_secret_opens_nothing():
    total = added(encrypted(np.ones((2, 10), np.int64)), 10)
    with pytest.raises(CheckError):
        SumKey(bytes(32), 10).decrypt(total, [0, 1])


def test_a_refused_share_leaves_the_sum_as_it_was():
    (share,), adder = encrypted(np.ones((1, 3000), np.int64)), Adder(3000)
    adder.add(share)
    for bad in (b"", share[:-1], share + b"\0", share[:20_006] + b"\xff" * 7 + share[20_013:]):
        with pytest.raises(ProtocolError):
            adder.add(bad)
    assert (SumKey(SECRET, 3000).decrypt(adder.to_bytes(), [0]) == 1).all()


@pytest.mark.parametrize(
    ("vector", "party"), [([1], 0), ([0, form.LARGEST_SUM + 1], 0), ([0, 0], 1024), ([0, 0], -1)]
)
def test_what_does_not_fit_is_not_encrypted(vector, party):
    with pytest.raises(InputError):
        SumKey(SECRET, 2).encrypt(np.array(vector), party)


def test_whoever_adds_imports_no_key():
    code = "import sys, heagg.he.sums.adder; sys.exit('heagg.he.sums.key' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
