import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heagg.errors import InputError, ProtocolError
from heagg.he import BFV, CKKS, LARGEST, MODULUS, Shape, centred
from heagg.he.server import Operand, evaluate
from heagg.he.terminal import EncryptedQuery

both_schemes = pytest.mark.parametrize("scheme", [BFV, CKKS], ids=lambda scheme: scheme.name)


def encrypted_product(blocks, vector, scheme, **options):
    shape = Shape(len(vector), tuple(map(len, blocks)), scheme, **options)
    query = EncryptedQuery(shape, vector)
    return query.decrypt(evaluate(shape, (Operand(shape, b) for b in blocks), query.message))


@both_schemes
@given(
    length=st.integers(1, 9000) | st.sampled_from([1, 2047, 2048, 2049, 4096, 4097, 8192]),
    rows=st.lists(st.integers(1, 12), min_size=1, max_size=3),
    seed=st.integers(0, 2**32),
)
def test_signs_give_the_plain_integers(scheme, length, rows, seed):
    rng = np.random.default_rng(seed)
    blocks, vector = [rng.choice([-1, 1], (n, length)) for n in rows], rng.choice([-1, 1], length)
    assert (encrypted_product(blocks, vector, scheme) == np.concatenate(blocks) @ vector).all()


@both_schemes
@given(length=st.integers(1, 5000), rows=st.integers(1, 20), seed=st.integers(0, 2**32))
def test_residues_give_the_plain_residues(scheme, length, rows, seed):
    rng = np.random.default_rng(seed)
    matrix, vector = rng.integers(0, MODULUS, (rows, length)), rng.integers(-6, 7, length)
    result = encrypted_product([matrix], vector, scheme, modular=True)
    assert (result == centred(matrix @ vector)).all()


@both_schemes
@pytest.mark.parametrize("length", [1, 4096, LARGEST])
@pytest.mark.parametrize("entry", [1, -1, LARGEST, -LARGEST])
def test_worst_cases(scheme, length, entry):
    code = np.random.default_rng(0).choice([-1, 1], length)
    matrix = entry * np.array([np.ones(length, int), code, np.zeros(length, int)])
    for vector in (np.ones(length, int), -code):
        result = encrypted_product([matrix], vector, scheme, modular=abs(entry) > 1)
        assert (result == centred(matrix @ vector)).all()


@both_schemes
def test_zero_operands_and_queries(scheme):
    zeros, ones = np.zeros((3, 4096), int), np.ones((3, 4096), int)
    assert encrypted_product([zeros], ones[0], scheme).tolist() == [0, 0, 0]
    assert encrypted_product([ones], zeros[0], scheme).tolist() == [0, 0, 0]


@pytest.mark.parametrize("vector", [[LARGEST], [-LARGEST], [1] * LARGEST])
def test_ckks_holds_the_largest_results_unreduced(vector):
    matrix = np.outer([LARGEST, -LARGEST], np.ones(len(vector), int))
    result = encrypted_product([matrix], vector, CKKS, largest=LARGEST)
    assert (result == matrix @ vector).all()


def test_many_short_rows():
    rng = np.random.default_rng(0)
    matrix, vector = rng.integers(-15, 16, (4096, 128)), rng.integers(-15, 16, 128)
    assert (encrypted_product([matrix], vector, BFV, largest=15) == matrix @ vector).all()


@pytest.mark.parametrize(
    ("rows", "vector", "options", "cause"),
    [
        ([[1, 1]], [LARGEST, 1], {}, "sum to 32,761"),
        ([[1, 1]], [-(2**63), -(2**63)], {}, "above the limit"),
        ([[200, 1]], [200, 1], {"largest": 200}, "could reach 40,200"),
        ([[2, 1]], [1, 1], {}, "larger than 1"),
        ([[-(2**63), 1]], [1, 1], {}, "larger than 1"),
        ([[1, 1]], [0.5, 1], {}, "expected integers"),
        ([[1, 1, 1]], [1, 1], {}, "vectors of 2 values"),
        ([[1]], [], {}, "1 to 65,536 values"),
    ],
)
def test_what_could_come_out_wrong_is_refused(rows, vector, options, cause):
    with pytest.raises(InputError, match=cause):
        encrypted_product([rows], vector, BFV, **options)


def test_an_operand_of_another_shape_is_refused():
    shape, other = Shape(4096, (3,)), Shape(4096, (3, 200))
    operand = Operand(other, np.ones((3, 4096), int))
    with pytest.raises(InputError, match="prepared for it"):
        evaluate(shape, [operand], EncryptedQuery(shape, np.ones(4096, int)).message)


@both_schemes
def test_a_wrong_key_is_an_error_and_a_key_decrypts_once(scheme):
    shape = Shape(8, (1,), scheme)
    asked, other = EncryptedQuery(shape, [1] * 8), EncryptedQuery(shape, [1] * 8)
    reply = evaluate(shape, [Operand(shape, [[1] * 8])], asked.message)
    with pytest.raises(ProtocolError, match="another query"):
        other.decrypt(reply)
    assert asked.decrypt(reply).tolist() == [8]
    with pytest.raises(ProtocolError, match="one reply only"):
        asked.decrypt(reply)
