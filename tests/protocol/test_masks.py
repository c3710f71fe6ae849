import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from heagg.errors import CheckError
from heagg.he import BFV, CKKS, LARGEST, MODULUS, Shape, centred
from heagg.he.server import Operand, evaluate
from heagg.he.terminal import EncryptedQuery
from heagg.protocol.header import BLOCK_CODES
from heagg.protocol.masks import BlockSecrets, Unmasker

KEY = bytes(range(32))


def stored(codes, protection="masked", nonce=bytes(16), key=KEY):
    secrets = BlockSecrets.derive(key, nonce, *codes.shape, protection)
    return Unmasker(secrets), secrets.protect(codes).astype(np.int64)


def signs(shape, seed=0):
    return np.random.default_rng(seed).choice(np.array([-1, 1], np.int8), shape)


@pytest.mark.parametrize("scheme", [BFV, CKKS], ids=["bfv", "ckks"])
@pytest.mark.parametrize("protection", ["masked", "none"])
@given(
    bits=st.integers(1, 5000) | st.sampled_from([1024, 4096, 8192]),
    count=st.integers(3, 9),
    kind=st.integers(0, 4),
)
def test_encrypted_scores_are_the_plain_ones(scheme, protection, bits, count, kind):
    codes = signs((count, bits), bits)
    codes[0], codes[1] = 1, -1
    query = (codes[0], codes[1], codes[2], -codes[2], signs(bits, 1))[kind]
    secrets, rows = stored(codes, protection, os.urandom(16))
    shape = Shape(bits, (len(rows),), scheme, modular=True)
    asked = EncryptedQuery(shape, query)
    results = asked.decrypt(evaluate(shape, [Operand(shape, rows)], asked.message))
    assert (secrets.scores(query, results) == codes @ query.astype(int)).all()


def test_a_full_block_of_equal_codes_and_the_heaviest_query_do_not_overflow():
    codes, query = np.ones((BLOCK_CODES, 8190), np.int8), np.full(8190, 4, np.int8)
    secrets, rows = stored(codes)
    assert (secrets.scores(query, centred(rows @ query)) == LARGEST).all()


def test_masked_rows_are_uniform_and_new_with_each_nonce():
    codes = np.ones((BLOCK_CODES, 4096), np.int8)
    (_, rows), (_, again) = stored(codes), stored(codes, nonce=b"1" * 16)
    for values in (rows, centred(rows - again)):
        counts = np.bincount(values.ravel() + LARGEST, minlength=MODULUS)
        assert len(counts) == MODULUS
        assert 0.001 < stats.chisquare(counts).pvalue < 0.999


def test_bare_codes_are_stored_as_they_are_but_their_checks_are_masked():
    codes = signs((1, 4096))
    _, rows = stored(codes, "none")
    assert (rows[:1] == codes).all()
    assert len(np.unique(rows[1])) > 3000


@pytest.mark.parametrize("protection", ["masked", "none"])
@given(shifts=st.dictionaries(st.integers(0, 6), st.integers(1, 20), min_size=1))
def test_any_shift_of_the_results_is_caught(protection, shifts):
    codes, query = signs((5, 512)), signs(512, 1)
    secrets, rows = stored(codes, protection)
    results = centred(rows @ query)
    results[list(shifts)] += 2 * np.array(list(shifts.values()))  # in range, and of right parity
    with pytest.raises(CheckError):
        secrets.scores(query, results)


@pytest.mark.parametrize("scores", [[514], [-514], [3]])
def test_consistent_but_impossible_scores_are_caught(scores):
    query = signs(512)
    secrets, _ = stored(signs((1, 512)))
    forged = secrets.mask_terms(query) + np.concatenate((scores, secrets.weights @ scores))
    with pytest.raises(CheckError):
        secrets.scores(query, centred(forged))


def test_a_wrong_mask_key_is_caught():
    codes, query = signs((5, 512)), signs(512, 1)
    (secrets, _), (_, rows) = stored(codes, key=bytes(32)), stored(codes)
    with pytest.raises(CheckError):
        secrets.scores(query, centred(rows @ query))
