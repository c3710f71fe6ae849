"""`heagg.he` as someone with embeddings of their own would call it."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heagg.errors import InputError
from heagg.he import BFV, CKKS, Quantiser, Shape, centred
from heagg.he.server import Operand, evaluate
from heagg.he.terminal import EncryptedQuery


def products(shape, operand, vector):
    query = EncryptedQuery(shape, vector)
    return query.decrypt(evaluate(shape, [operand], query.message))


def cosines(quantiser, rows, vector):
    shape = quantiser.shape(len(rows))
    operand = Operand(shape, quantiser.rows(rows))
    return quantiser.cosines(products(shape, operand, quantiser.query(vector)))


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def test_512_values_of_15_fit_by_default():
    rows, shape = np.array([[15] * 512, [-15] * 512]), Shape(512, rows=2, largest=15)
    assert products(shape, Operand(shape, rows), rows[0]).tolist() == [115_200, -115_200]
    assert (shape.scheme, Shape(128, 2, largest=15).scheme) == (CKKS, BFV)


@settings(max_examples=25)
@given(
    length=st.integers(1, 1100) | st.sampled_from([512, 16384]),
    scheme=st.sampled_from(["bfv", "ckks"]),
    kind=st.sampled_from(["dense", "flat", "one value"]),
    size=st.sampled_from([1e-200, 1, 1e200]),
)
def test_cosines_are_within_the_stated_error(length, scheme, kind, size):
    dense = np.random.default_rng(length).standard_normal((2, length))
    vector = {"dense": dense[0], "flat": np.ones(length), "one value": np.eye(1, length)[0]}[kind]
    rows, quantiser = np.array([vector, -vector, dense[1]]), Quantiser(length, scheme)
    errors = cosines(quantiser, size * rows, size * vector) - unit(rows) @ unit(vector)
    assert np.abs(errors).max() <= quantiser.largest_error


@pytest.mark.parametrize(("scheme", "typical"), [("ckks", 0.0002), ("bfv", 0.0024)])
def test_the_typical_error_is_the_measured_one(scheme, typical):
    vectors = np.random.default_rng(0).standard_normal((401, 512), np.float32)
    quantiser = Quantiser(512, scheme)
    errors = cosines(quantiser, vectors[1:], vectors[0]) - unit(vectors[1:]) @ unit(vectors[0])
    assert quantiser.typical_error == pytest.approx(typical, rel=0.02)
    assert errors.std() == pytest.approx(typical, rel=0.15)


@pytest.mark.parametrize("scheme", ["bfv", "CKKS"])
def test_an_operand_and_its_shape_pickle(scheme):
    rows = np.random.default_rng(0).integers(65521, size=(3, 40), dtype=np.uint16)
    shape = Shape(np.int64(40), [3], scheme, modular=True)
    shape, operand = pickle.loads(pickle.dumps((shape, Operand(shape, rows))))
    assert np.array_equal(products(shape, operand, [1] * 40), centred(rows.sum(1, np.int64)))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Shape(4, 2, "bgv"), "bfv or ckks"),
        (lambda: Shape(4, 2, 7), "bfv or ckks"),
        (lambda: Shape(4, 2.5), "rows takes whole numbers"),
        (lambda: Shape(4, "2"), "rows takes whole numbers"),
        (lambda: Shape(4, 2, largest=0.5), "largest takes whole numbers"),
        (lambda: Operand(Shape(2, 2), [[1, 1], [1]]), "one length"),
        (lambda: EncryptedQuery(Shape(2, 2), [0.5, 0.5]), "expected integers"),
        (lambda: evaluate(Shape(2, 2), [], EncryptedQuery(Shape(2, 2), [1, 1]).message), "operand"),
        (lambda: Quantiser(20_000), "16,384"),
        (lambda: Quantiser(2).rows([[1, 1], [0, 0]]), "vector 1 is zero"),
        (lambda: Quantiser(2).query([1, np.nan]), "not finite"),
        (lambda: Quantiser(2).query([1, 2, 3]), "of 2 values"),
        (lambda: Quantiser(2).query(["1", "2"]), "real vectors"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
