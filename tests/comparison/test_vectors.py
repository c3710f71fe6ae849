"""protocols/comparison.md, followed one gate at a time with integers for labels."""

import hashlib
import json
from itertools import count

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from nacl import bindings as sodium

from heagg.he.comparison import base_transfers, server, terminal
from tests.comparison.make_vectors import PATH

T = 65521
V = json.loads(PATH.read_text())
OFFER, NAME, TRANSFERS, CIRCUIT, OUTCOMES, CIPHERTEXT, B = (
    bytes.fromhex(V[key])
    for key in ("offer", "name", "transfers", "circuit", "outcomes", "ciphertext", "b")
)
OFFSET = int.from_bytes(bytes.fromhex(V["offset"]), "little")
ROWS = len(V["server_shares"])
times_base = sodium.crypto_scalarmult_ed25519_base_noclamp


def number(data):
    return int.from_bytes(data, "little")


def as_bytes(value, size=16):
    return value.to_bytes(size, "little")


def sha(purpose, data):
    return hashlib.sha256(b"heagg 2 " + purpose.encode() + b"\0" + data).digest()


def aes(key):
    cipher = Cipher(algorithms.AES(key[:16]), modes.ECB()).encryptor()
    return lambda block: number(cipher.update(as_bytes(block)))


CONTEXT, PI = sha("query", NAME + TRANSFERS[:16] + CIPHERTEXT), aes(CIRCUIT[16:])


def h(label, index, domain):
    return PI(PI(label) ^ (index + (domain << 64))) ^ PI(label)


def p(i, c, point):
    halves = (sha("point", bytes([i, c, half]) + point) for half in (0, 1))
    return sodium.crypto_core_ed25519_add(*map(sodium.crypto_core_ed25519_from_uniform, halves))


def seed(i, c):
    own, other = (OFFER[32 * (2 * i + each) :][:32] for each in (c, 1 - c))
    public = sodium.crypto_core_ed25519_add(own, p(i, c, other))
    shared = sodium.crypto_scalarmult_ed25519_noclamp(B, public)
    return sha("seed", NAME + bytes([i, c]) + shared)[:16]


def expanded(key, labels=-(-17 * ROWS // 128) + 2):
    rho = aes(sha("rows", CONTEXT))
    return sum((rho(number(key) ^ k) ^ number(key) ^ k) << 128 * k for k in range(labels))


def choice(i, j):
    return (2 * T * V["server_shares"][j] >> 32) >> i & 1


def test_the_session():
    offer = b""
    for i, (a, d) in enumerate(zip(V["a"], V["d"], strict=True)):
        c, dummy = OFFSET >> i & 1, times_base(bytes.fromhex(d))
        real = sodium.crypto_core_ed25519_sub(times_base(bytes.fromhex(a)), p(i, c, dummy))
        offer += dummy + real if c else real + dummy
    assert (offer, sha("session", offer + times_base(B))) == (OFFER, NAME)


def test_the_transfers():
    size = (len(TRANSFERS) - 64) // 128
    assert size == 16 * (-(-17 * ROWS // 128) + 2)
    rows, others = ([expanded(seed(i, c)) for i in range(128)] for c in (0, 1))
    r = number(TRANSFERS[16:][:size]) ^ rows[0] ^ others[0]
    assert all(r >> i * ROWS + j & 1 == choice(i, j) for i in range(17) for j in range(ROWS))
    matrix = b"".join(as_bytes(x ^ y ^ r, size) for x, y in zip(rows, others, strict=True))
    gcm = AESGCM(sha("row check", CONTEXT + matrix)[:16])
    of_r, of_zeros, *tags = (gcm.encrypt(bytes(12), b"", as_bytes(x, size)) for x in (r, 0, *rows))
    proof = as_bytes(number(of_r) ^ number(of_zeros)) + sha("row hashes", b"".join(tags))
    assert TRANSFERS[16:] == matrix + proof


def test_the_circuit_and_its_outcomes():
    rows, gates, halves = [expanded(seed(i, 0)) for i in range(128)], count(), ([], [])

    def zero(i, j):
        held = sum((row >> i * ROWS + j & 1) << place for place, row in enumerate(rows))
        return held ^ choice(i, j) * OFFSET

    def conjoin(a, b):
        g = next(gates)
        halves[0].append(h(a, g, 1) ^ h(a ^ OFFSET, g, 1) ^ b % 2 * OFFSET)
        halves[1].append(h(b, g, 2) ^ h(b ^ OFFSET, g, 2) ^ a)
        return h(a, g, 1) ^ a % 2 * halves[0][-1] ^ h(b, g, 2) ^ b % 2 * (halves[1][-1] ^ a)

    def pad(label, i, j):
        blocks = b"".join(as_bytes(h(label, 4 * (17 * j + i) + k, 3)) for k in range(4))
        return (np.frombuffer(blocks, "<u8") % T).astype(int)

    rounded = [2 * T * share + 2**31 >> 32 for share in V["terminal_shares"]]
    b, c = [each // 2 for each in rounded], [1 - each % 2 for each in rounded]
    assert V["codes_in_blocks"] == [[2, 1], [1]]
    codes, groups = [0, 1, 4, 7], [range(7), range(7, 10)]
    cutoffs = dict(zip(codes, np.concatenate(V["cutoffs"]).tolist(), strict=True))
    k = {j: (2 * (b[j] + cutoffs[j]) - c[j]) % (2 * T) for j in codes}
    borrows = dict.fromkeys(codes, 0)
    for i in range(16):
        for j in codes:
            bit = (k[j] >> i & 1) * OFFSET
            borrows[j] = bit ^ conjoin(borrows[j] ^ bit, zero(i, j) ^ bit ^ OFFSET)
    tops = {j: zero(16, j) ^ (k[j] >> 16) * OFFSET ^ borrows[j] for j in codes}
    rejects = [
        conjoin(tops[j] ^ OFFSET, (cutoffs[j] <= V["query_norm"]) * OFFSET) ^ OFFSET for j in codes
    ]
    outputs = [conjoin(conjoin(rejects[0], rejects[1]), rejects[2]), rejects[3]]

    w = np.array(V["row_weights"])
    assert np.array_equal(w[:2], np.transpose(V["alphas"][0]) @ -w[2:4] % T)
    payloads = [
        pad(zero(i, j), i, j) - pad(zero(i, j) ^ OFFSET, i, j) + (2**i // 2 or c[j]) * w[j]
        for i in range(17)
        for j in range(ROWS)
    ]
    message = TRANSFERS[:16] + CIRCUIT[16:32] + b"".join(map(as_bytes, halves[0] + halves[1]))
    message, outcomes = message + (np.array(payloads) % T).astype("<u2").tobytes(), b""
    for output, members, accepted in zip(outputs, groups, V["accepted"], strict=True):
        check = sum(b[j] * w[j] + sum(pad(zero(i, j), i, j) for i in range(17)) for j in members)
        tail = (check % T).astype("<u2").tobytes()
        pair = [sha("outcome", CONTEXT + as_bytes(x) + tail) for x in (output, output ^ OFFSET)]
        message += b"".join(sorted(sha("commitment", each) for each in pair))
        outcomes += pair[not accepted]
    assert (message, outcomes, V["accepted"]) == (CIRCUIT, OUTCOMES, [False, True])


def test_heagg_gives_the_same(monkeypatch):
    scalars = map(bytes.fromhex, [*V["a"], *V["d"], V["b"]])
    weights = iter(np.split(np.array(V["row_weights"]), [4, 7]))
    drawn, seeds = iter([as_bytes(OFFSET), CIRCUIT[16:32]]), []
    monkeypatch.setattr(base_transfers, "random_scalar", scalars.__next__)
    monkeypatch.setattr(terminal, "row_weights", lambda _: next(weights))
    monkeypatch.setattr(terminal.os, "urandom", lambda _: next(drawn))

    def exchange(offer):
        answer, seeds[:] = base_transfers.answer_offer(offer)
        return answer

    own, alphas = np.array(V["terminal_shares"], np.uint32), [*map(np.array, V["alphas"])]
    questions = [
        terminal.Question([own[:4], own[4:7]], alphas[:2], np.array(V["cutoffs"][0]), 8192),
        terminal.Question([own[7:]], alphas[2:], np.array(V["cutoffs"][1]), 8192),
    ]
    comparison = terminal.Comparison(terminal.Session(exchange), CIPHERTEXT, TRANSFERS, questions)
    shares = np.array(V["server_shares"], "<u4").tobytes()
    pending = server.Pending(((2, 1), (1,)), CONTEXT, bytes(seeds[:2048]), shares)
    assert (comparison.message, server.evaluate(pending, CIRCUIT)) == (CIRCUIT, OUTCOMES)
    assert comparison.decisions(OUTCOMES) == V["accepted"]
