import hashlib
import hmac
import json
import math
import zlib
from pathlib import Path

import numpy as np
import pytest
import tenseal.sealapi as seal
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from heagg.he import BFV, CKKS, Shape, centred
from heagg.he.seal.bridge import open_bridge
from heagg.he.seal.context import seal_context
from heagg.he.server import Operand, evaluate
from heagg.he.wire import unpack_query
from tests.protocol import reference
from tests.protocol.make_vectors import keys_and_masks

VECTORS = Path(__file__).parents[2] / "protocols" / "vectors"
KEYS = json.loads((VECTORS / "keys.json").read_text())
ENCRYPTION = json.loads((VECTORS / "encryption.json").read_text())


def test_the_package_derives_the_recorded_keys_and_masks():
    assert keys_and_masks() == KEYS


def test_the_text_derives_the_recorded_masks():
    def kdf(key, purpose, context):
        extracted = hmac.digest(bytes(32), key, hashlib.sha256)
        return hmac.digest(extracted, b"heagg 1 " + purpose + b"\0" + context + b"\1", "sha256")

    admin, epoch, nonce = (bytes.fromhex(KEYS[name]) for name in ("admin_key", "epoch", "nonce"))
    mask_key = kdf(admin, b"mask key", epoch)

    def words(purpose, count, limit):
        cipher = Cipher(algorithms.AES(kdf(mask_key, purpose, nonce)), modes.CTR(bytes(16)))
        stream = reference.integers(cipher.encryptor().update(bytes(100_000)), 2)
        drawn, later = stream[:count], iter(stream[count:])
        while (drawn >= limit).any():
            drawn = np.array([word if word < limit else next(later) for word in drawn])
        return drawn

    many = words(b"masks", 12 * 4096, 65521) - 32760
    assert many.sum() == KEYS["sum_of_masks_of_10_codes_of_4096_bits"]
    masks, weights = (
        words(b"masks", 32, 65521) - 32760,
        words(b"checks", 4, 65520).reshape(2, 2) + 1,
    )
    rows = np.vstack((KEYS["codes"], weights @ KEYS["codes"])) + masks.reshape(4, 8)
    assert centred(rows).astype("<i2").tobytes().hex() == KEYS["masked"]["operand"]


def recorded(scheme):
    vectors = ENCRYPTION[scheme.name]
    key = np.array(["-0+".index(sign) - 1 for sign in vectors["secret_key"]])
    query, reply = ((VECTORS / f"{scheme.name}-{n}.bin").read_bytes() for n in ("query", "reply"))
    return Shape(1000, (3,), scheme, modular=True), key, query, reply, vectors


@pytest.mark.parametrize("scheme", [BFV, CKKS], ids=["bfv", "ckks"])
def test_the_recorded_reply_and_a_new_one_decrypt_as_the_text_says(scheme):
    shape, key, query, reply, vectors = recorded(scheme)
    fresh = evaluate(shape, [Operand(shape, reference.encrypted_rows(1000)[1])], query)
    for each in (reply, fresh):
        assert zlib.crc32(query + each[:-4]).to_bytes(4, "little") == each[-4:]
        results = reference.decrypt_reply(
            each, key, 3, vectors["rows_per_reply"], scheme.reply_bits, scheme.result_modulus
        )
        assert centred(np.array(results)).tolist() == vectors["results"]


@pytest.mark.parametrize("scheme", [BFV, CKKS], ids=["bfv", "ckks"])
def test_the_recorded_query_is_encrypted_as_the_text_says(scheme):
    shape, key, query, _, _ = recorded(scheme)
    context, degree, prime = seal_context(scheme), scheme.degree, scheme.primes[0]
    chunk = unpack_query(shape, query)[0]
    with open_bridge(context) as bridge:
        level, is_ntt = context.first_parms_id(), scheme is CKKS
        loaded = bridge.load_seeded(seal.Ciphertext(), level, chunk.values, chunk.seed, is_ntt)
    width = -(-prime.bit_length() // 8)
    c0 = reference.integers(query[: degree * width], width)
    if is_ntt:
        c0 = reference.from_ntt(c0, prime, range(3))
        seal.Evaluator(context).transform_from_ntt_inplace(loaded)
    c1 = np.array([loaded[degree * len(scheme.primes) + i] for i in range(degree)])
    for place, value in enumerate(reference.encrypted_rows(3)[0].tolist()):
        turned = np.concatenate((key[place::-1], -key[:place:-1]))
        scaled = value * math.prod(scheme.primes) // scheme.result_modulus
        error = (int(c0[place]) + sum((c1 * turned).tolist()) - scaled + 30) % prime - 30
        assert abs(error) <= 24
