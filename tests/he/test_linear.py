"""The linear step against plaintext, against exact integers, and against SEAL's own BFV."""

from dataclasses import replace

import numpy as np
import pytest
import tenseal.sealapi as seal
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from heagg.errors import HeaggError, InputError, ProtocolError
from heagg.he import BFV, LARGEST, MODULUS, centred
from heagg.he.linear import hints as hinting
from heagg.he.linear.hints import correlate, fresh_padding, make_hints
from heagg.he.linear.key import error_source, fresh_key
from heagg.he.linear.polynomials import Polynomials
from heagg.he.linear.server import PaddedRows, reveal, shares
from heagg.he.linear.terminal import EncryptedVector, as_shares
from heagg.he.linear.wire import DEGREE, PRIME, query_size, unpack_query, unpack_reply
from heagg.he.matrix import Matrix
from heagg.he.seal.bridge import Bridge, open_bridge
from heagg.he.seal.context import seal_context

SHARED = Polynomials(b"an administrator", 3000)
STEP = 2**32 / MODULUS


def random_rows(rng, count, length):
    return rng.integers(-LARGEST, LARGEST, (count, length), np.int16, endpoint=True)


def enrolled(shared, rows):
    padding = fresh_padding(len(rows))
    return PaddedRows(rows, padding), make_hints(shared, rows, padding)


def keyed(monkeypatch, shared, vector):
    key = fresh_key(shared)
    monkeypatch.setattr("heagg.he.linear.terminal.fresh_key", lambda _: key)
    return EncryptedVector(shared, vector), key


def lifted(query, shared):
    """The query's polynomials modulo q again, with zeros where nothing was sent."""
    values = np.zeros(shared.coefficients().size, np.int64)
    sent = unpack_query(shared.length, query.message)
    values[: len(sent)] = np.rint(sent * (PRIME / 2**48))
    return values.reshape(-1, DEGREE)


def transformed(bridge, polynomial):
    context, plaintext = seal_context(BFV), bridge.load_plaintext(polynomial % MODULUS)
    seal.Evaluator(context).transform_to_ntt_inplace(plaintext, context.first_parms_id())
    return plaintext


@settings(max_examples=40)
@given(
    length=st.integers(1, 5000) | st.sampled_from([2047, 2048, 2049, 8192, 16384]),
    blocks=st.lists(st.integers(1, 9), min_size=1, max_size=3),
    extreme=st.sampled_from([None, LARGEST, -LARGEST]),
    seed=st.integers(0, 2**32),
)
def test_results_are_the_plain_ones_and_shares_are_within_a_quarter_step(
    length, blocks, extreme, seed
):
    rng, shared = np.random.default_rng(seed), Polynomials(str(seed).encode(), length)
    bound = min(127, LARGEST // length)
    vector = rng.integers(-bound, bound, length, np.int8, endpoint=True)
    rows = [random_rows(rng, count, length) for count in blocks]
    if extreme:
        vector[:], rows[0][0] = bound, extreme
    held, hints = zip(*(enrolled(shared, each) for each in rows), strict=True)
    truth = np.concatenate(rows).astype(np.int64) @ vector

    query = EncryptedVector(shared, vector)
    assert len(query.message) == query_size(length)
    reply = reveal(shares(query.message, held), query.message)
    assert np.array_equal(query.decrypt(hints, reply), centred(truth))

    query = EncryptedVector(shared, vector)
    theirs, own = np.concatenate(shares(query.message, held)), np.concatenate(query.shares(hints))
    assert np.abs((theirs - own - as_shares(truth)).view(np.int32)).max() < STEP / 40


@pytest.mark.parametrize(
    "coefficient", [None, PRIME - 1, PRIME // 2, PRIME // 2 + 1, 2**52 - 2**35 - 2**17]
)
def test_hints_are_exact_before_their_error_at_the_extremes(monkeypatch, coefficient):
    shared, rng = Polynomials(str(coefficient).encode(), 16384), np.random.default_rng(0)
    a = shared.coefficients()
    if coefficient:
        a = np.full_like(a, coefficient)
        monkeypatch.setattr(Polynomials, "coefficients", lambda _: a)
    rows, padding = random_rows(rng, 2, 16384), fresh_padding(2)
    rows[1] = LARGEST
    found, padded = correlate(shared, rows, padding), np.hstack((padding, rows)).astype(object)
    for power in (0, 1, 1023, 1024, 2047):
        shifted = np.hstack((-a[:, DEGREE - power :], a[:, : DEGREE - power]))  # a·X^power
        exact = padded @ shifted.ravel().astype(object)
        assert ((exact - found[:, power].astype(object)) % PRIME == 0).all()


def test_seal_s_own_decryptor_opens_a_query(monkeypatch):
    shared, context = Polynomials(b"", 2 * DEGREE), seal_context(BFV)
    vector = np.random.default_rng(0).integers(-3, 4, shared.length, np.int8)
    query, key = keyed(monkeypatch, shared, vector)
    secret, opened = seal.KeyGenerator(context).secret_key(), []
    with open_bridge(context) as bridge:
        values = transformed(bridge, key.secret.astype(np.int64))
        bridge._load(secret.data(), bridge._save(values))
        for first, a in zip(lifted(query, shared), shared.coefficients(), strict=True):
            ciphertext, plaintext = (
                bridge.load_ciphertext(np.array([first, -a % PRIME]), 1.0),
                seal.Plaintext(),
            )
            seal.Decryptor(context, secret).decrypt(ciphertext, plaintext)
            plaintext.resize(DEGREE)
            opened += [plaintext[place] for place in range(DEGREE)]
    assert centred(np.array(opened)).tolist() == [0] * DEGREE + vector.tolist()


def test_the_share_and_the_hint_are_seal_s_product_of_the_query_with_the_row():
    shared, context, rng = Polynomials(b"", DEGREE), seal_context(BFV), np.random.default_rng(0)
    rows, padding = random_rows(rng, 1, DEGREE), fresh_padding(1)
    query = EncryptedVector(shared, rng.integers(-1, 2, DEGREE, np.int8))
    total = np.zeros((2, DEGREE), np.int64)
    with open_bridge(context) as bridge:
        parts = lifted(query, shared), shared.coefficients(), (padding[0], rows[0])
        for first, a, row in zip(*parts, strict=True):
            product = bridge.load_ciphertext(np.array([first, a]), 1.0)
            plaintext = bridge.load_plaintext(row[::-1].astype(np.int64) % MODULUS)
            seal.Evaluator(context).multiply_plain_inplace(product, plaintext)
            total += bridge.read_ciphertext(product)
    ((share,),) = shares(query.message, [PaddedRows(rows, padding)])
    assert abs(centred(int(share) - round(total[0, -1] % PRIME * 2.0**32 / PRIME), 2**32)) < 4
    assert not ((total[1, ::-1] - correlate(shared, rows, padding)[0]) % PRIME).any()


@pytest.mark.parametrize("number", range(4))
def test_a_pad_is_a_ternary_key_s_product_plus_seal_s_errors(number):
    shared = Polynomials(b"", 3 * DEGREE)
    key, a = fresh_key(shared), shared.coefficients()[number].astype(object)
    assert stats.chisquare(np.bincount(key.secret + 1, minlength=3)).pvalue > 1e-9
    assert not np.array_equal(key.secret, fresh_key(shared).secret)
    exact = [np.r_[a[n::-1], -a[:n:-1]] @ key.secret.astype(object) for n in range(0, DEGREE, 2)]
    pad = key.pad.reshape(-1, DEGREE)[number, ::2]
    errors = centred(((pad - np.array(exact)) % PRIME).astype(np.int64), PRIME)
    assert np.abs(errors).max() <= 21
    assert 7.5 < errors.var() < 13.5


def test_padding_is_uniform_and_a_hint_s_errors_are_like_seal_s():
    padding, errors = fresh_padding(100), hinting._errors(100)
    assert stats.chisquare(np.bincount(padding.ravel() + 1, minlength=3)).pvalue > 1e-9
    assert len(np.unique(padding, axis=0)) == 100
    assert (errors.mean(), errors.var()) == pytest.approx((0, 10.5), abs=0.25)


def test_a_reply_is_flooded_over_a_quarter_of_a_step():
    values = centred(unpack_reply(50_000, reveal([np.zeros(50_000, np.uint32)], b""), b""), 2**24)
    assert (values.min(), values.max()) == (-32, 32)
    assert stats.chisquare(np.bincount(values + 32)[1:-1]).pvalue > 1e-9


def test_a_context_with_a_key_prime_is_refused():
    careless = replace(BFV, degree=4096, primes=(68719403009,), key_prime=68719230977)
    with pytest.raises(HeaggError, match=r"variance of 0\.0"):
        error_source(seal_context(careless))


def test_no_secret_is_saved_where_the_file_is_on_disk(monkeypatch):
    held, hints = enrolled(SHARED, np.ones((1, 3000), np.int16))
    fresh_key(SHARED)  # the check of the errors' variance saves a sample that nothing uses
    monkeypatch.setattr("heagg.he.seal.bridge._HAS_MEMORY_FILES", False)
    monkeypatch.delattr(Bridge, "_save")
    monkeypatch.delattr(Bridge, "_load")
    query = EncryptedVector(SHARED, np.ones(3000, np.int8))
    assert query.decrypt([hints], reveal(shares(query.message, [held]), query.message)) == [3000]


def test_a_key_gives_its_shares_once():
    query = EncryptedVector(SHARED, np.ones(3000, np.int8))
    query.shares([])
    with pytest.raises(ProtocolError, match="one reply only"):
        query.shares([])


def test_a_query_that_could_wrap_is_refused():
    with pytest.raises(InputError, match="above the limit"):
        EncryptedVector(SHARED, np.full(3000, -11, np.int8))


@given(st.data())
def test_a_damaged_message_is_refused(data):
    held, hints = enrolled(SHARED, np.ones((2, 3000), np.int16))
    query = EncryptedVector(SHARED, np.ones(3000, np.int8))
    with pytest.raises(ProtocolError, match="were expected"):
        shares(query.message[: data.draw(st.integers(0, len(query.message) - 1))], [held])
    reply = bytearray(reveal(shares(query.message, [held]), query.message))
    reply[data.draw(st.integers(0, len(reply) - 1))] ^= data.draw(st.integers(1, 255))
    with pytest.raises(ProtocolError, match="damaged"):
        query.decrypt([hints], bytes(reply))


@pytest.mark.parametrize("kind", [np.int8, np.int16])
def test_a_matrix_gives_the_same_products_before_and_after_it_is_packed(kind):
    rng, limits = np.random.default_rng(0), np.iinfo(kind)
    rows = rng.integers(limits.min, limits.max, (17, 16384), kind, endpoint=True)
    rows[0], rows[1] = limits.min, limits.max
    matrix, narrow = Matrix(rows), rng.integers(-1, 2, 16384, np.int8)
    narrow[:2] = -128, 127
    for wide in [np.full(16384, 2**48 - 1), rng.integers(2**48, size=16384)] * 5:
        assert np.array_equal(matrix.times(narrow), rows.astype(np.int64) @ narrow)
        assert not ((matrix.times(wide) - rows.astype(np.int64) @ wide) % 2**48).any()
    assert not isinstance(matrix._held, np.ndarray)
