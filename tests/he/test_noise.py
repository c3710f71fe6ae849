"""The derived bounds of protocols/encryption.md, against the noise that SEAL really makes."""

from dataclasses import replace

import numpy as np
import pytest
import tenseal.sealapi as seal

from heagg.errors import InputError
from heagg.he import BFV, CKKS, LARGEST, MODULUS, Shape, server, terminal
from heagg.he.seal.bridge import open_bridge
from heagg.he.seal.context import seal_context, slots
from heagg.he.wire import unpack_reply


def asked(shape, vector, monkeypatch):
    """A query, with its secret key's coefficients."""
    context, made = seal_context(shape.scheme), []
    real = seal.KeyGenerator
    monkeypatch.setattr(seal, "KeyGenerator", lambda c: made.append(real(c)) or made[-1])
    query = terminal.EncryptedQuery(shape, vector)
    # The ciphertext (0, unit) decrypts to the key itself.
    scheme, plain = shape.scheme, seal.Plaintext()
    probe = np.zeros((2, scheme.degree), np.int64)
    probe[1, 0] = unit = scheme.primes[0] // scheme.result_modulus
    with open_bridge(context) as bridge:
        ciphertext = bridge.load_ciphertext(probe, float(unit) if scheme is CKKS else 1.0)
    if scheme is CKKS:
        seal.Evaluator(context).transform_to_ntt_inplace(ciphertext)
    seal.Decryptor(context, made[0].secret_key()).decrypt(ciphertext, plain)
    if scheme is CKKS:
        return query, np.rint(slots(scheme).decode(plain)).astype(int)
    plain.resize(scheme.degree)
    return query, np.array([(plain[i] + 1) % MODULUS - 1 for i in range(scheme.degree)])


def phase_errors(shape, first, second, key, results, modulus):
    """How far each result's coefficient is from its exact place, out of `modulus`."""
    errors = []
    places = range(shape.scheme.degree)[shape.result_places(len(results))]
    for place, c0, result in zip(places, first.tolist(), results.tolist(), strict=True):
        turned = np.concatenate((key[place::-1], -key[:place:-1]))
        phase = (
            c0 + sum((second * turned).tolist()) - result * modulus // shape.scheme.result_modulus
        )
        errors.append((phase + modulus // 2) % modulus - modulus // 2)
    return np.array(errors, float)


def worst_rows(shape):
    return LARGEST * np.random.default_rng(0).choice([-1, 1], (shape.rows[0], shape.length))


@pytest.mark.parametrize(("scheme", "flood_steps"), [(BFV, 32), (CKKS, 64)], ids=["bfv", "ckks"])
def test_a_reply_has_the_noise_that_the_bound_assumes(scheme, flood_steps, monkeypatch):
    shape = Shape(128, (8192,), scheme, modular=True)
    rows, vector = worst_rows(shape), np.ones(128, int)
    query, key = asked(shape, vector, monkeypatch)
    reply = server.evaluate(shape, [server.Operand(shape, rows)], query.message)
    values = unpack_reply(shape, reply, query.message).reshape(len(shape.reply_rows), -1)
    n, steps = shape.rows_per_reply, 2**scheme.reply_bits
    errors = np.concatenate(
        [
            phase_errors(shape, each[:n], each[n:], key, results, steps)
            for each, results in zip(values, (rows @ vector).reshape(-1, n), strict=True)
        ]
    )
    # Without the flood, or with twice the rounding noise, this is off by a third or more.
    assert errors.var() == pytest.approx(flood_steps**2 / 3 + scheme.degree / 18, rel=0.12)
    assert np.abs(errors).max() < steps / (2 * scheme.result_modulus)
    if scheme is BFV:  # with the limit moved in from 128 steps, failures are common enough to count
        bound = replace(BFV, result_modulus=steps // 96).log2_failure(shape.chunks, shape.length)
        assert 0 < (np.abs(errors) > 48).mean() < 2**bound < 0.1


def test_the_noise_that_flooding_must_hide_is_as_derived(monkeypatch):
    shape = Shape(4096, (256,), modular=True)
    rows, vector = worst_rows(shape), np.ones(4096, int)
    query, key = asked(shape, vector, monkeypatch)
    n, bare, fresh = shape.rows_per_reply, [], []
    with open_bridge(seal_context(BFV)) as bridge:
        evaluation = server.Evaluation(shape, bridge, query.message)
        replies = server.Operand(shape, rows).replies
        for terms, results in zip(replies, (rows @ vector).reshape(-1, n), strict=True):
            for errors, ciphertext, expected in (
                (bare, evaluation.multiply(terms), results),
                (fresh, evaluation.rerandomise(None), 0 * results),
            ):
                first, second = evaluation.coefficients(ciphertext)
                first = first[shape.result_places(n)]
                errors += [*phase_errors(shape, first, second, key, expected, BFV.primes[0])]
    assert np.std(bare) == pytest.approx(LARGEST * (10.5 * 2048 * shape.chunks) ** 0.5, rel=0.25)
    assert np.std(fresh) == pytest.approx(MODULUS * (10.5 * 2048 * 2 / 3) ** 0.5, rel=0.25)


@pytest.mark.parametrize("scheme", [BFV, CKKS], ids=["bfv", "ckks"])
def test_two_replies_to_one_query_share_nothing(scheme):
    shape = Shape(4096, (1,), scheme)
    message, ones = terminal.EncryptedQuery(shape, [1] * 4096).message, [[1] * 4096]
    first, second = (
        unpack_reply(shape, server.evaluate(shape, [server.Operand(shape, ones)], message), message)
        / 2**scheme.reply_bits
        for _ in range(2)
    )
    assert np.abs(np.exp(2j * np.pi * (first - second)).mean()) < 0.1


def test_parameters_past_the_limits_are_refused():
    assert Shape(16384, (256,) * 512, modular=True).log2_failure < -44
    with pytest.raises(InputError, match="would decrypt wrongly"):
        Shape(4096, (1,), replace(BFV, flood_bits=36))
    with pytest.raises(InputError, match="would decrypt wrongly"):
        Shape(4096, (10**7,))
    with pytest.raises(InputError, match="SEAL refuses"):
        seal_context(replace(BFV, primes=(1152921504606830593,)))
