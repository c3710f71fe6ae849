"""protocols/linear.md, read again in exact integers, against its vectors and the package."""

import hashlib
import json
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from heagg.he import LARGEST, centred
from heagg.he.linear import wire
from heagg.he.linear.hints import make_hints
from heagg.he.linear.key import LinearKey
from heagg.he.linear.polynomials import Polynomials
from heagg.he.linear.server import FLOOD_BITS, PaddedRows, shares
from heagg.he.linear.terminal import EncryptedVector
from heagg.protocol.header import MAX_BITS
from tests.protocol.reference import T, encrypted_rows, integers

FOLDER = Path(__file__).parents[2] / "protocols" / "vectors"
VECTORS = json.loads((FOLDER / "linear.json").read_text())
QUERY, HINTS = ((FOLDER / f"linear-{name}.bin").read_bytes() for name in ("query", "hints"))
N, Q, D = 2048, 9007198246133761, 2500
SEED = bytes.fromhex(VECTORS["admin_public"])


def ternary(signs):
    return np.array(["-0+".index(sign) - 1 for sign in signs])


KEY, PADDING = ternary(VECTORS["secret_key"]), np.array(list(map(ternary, VECTORS["padding"])))
X, ROWS = encrypted_rows(D)[0], centred(encrypted_rows(D)[1])
PADDED = np.hstack((PADDING, ROWS)).astype(object)


def near_zero(values, modulus):
    return (values + modulus // 2) % modulus - modulus // 2


@pytest.fixture(scope="module")
def polynomials():
    stream = hashlib.shake_256(b"heagg 2 polynomials\0" + SEED).digest(8 * 4 * N)
    words = (int.from_bytes(stream[i : i + 8], "little") % 2**53 for i in range(0, len(stream), 8))
    return np.array([word for word in words if word < Q][: 3 * N], object).reshape(3, N)


def column(polynomials, power):
    """A column of the matrix A: the coefficients of each a·X^power."""
    turned = np.hstack((-polynomials[:, N - power :], polynomials[:, : N - power]))
    return turned.ravel()[: N + D]


def test_the_polynomials(polynomials):
    assert polynomials[:, :2].tolist() == VECTORS["first_coefficients"]
    assert polynomials.tolist() == Polynomials(SEED, D).coefficients().tolist()


def test_the_recorded_hints_and_new_ones(polynomials):
    fresh = make_hints(Polynomials(SEED, D), ROWS.astype(np.int16), PADDING.astype(np.int8))
    for power in (0, 1, 1000, N - 1):
        exact = PADDED @ column(polynomials, power) * 2**32 // Q
        for hints in integers(HINTS, 4).reshape(3, N), fresh:
            assert set(near_zero(hints[:, power].astype(object) - exact, 2**32)) <= {0, 1}


def test_the_recorded_query(polynomials):
    sent, padded = integers(QUERY, 6).astype(object), np.r_[np.zeros(N, int), X].astype(object)
    assert len(sent) == N + D
    for place in range(0, N + D, 41):
        a, n = polynomials[place // N], place % N
        product = np.r_[a[n::-1], -a[:n:-1]] @ KEY.astype(object)
        error = sent[place] * Q // 2**48 - product - (Q + T // 2) // T * padded[place]
        assert abs(near_zero(error, Q)) <= 38


def test_the_shares_and_the_reply():
    server = PADDED @ integers(QUERY, 6).astype(object) // 2**16 % 2**32
    terminal = integers(HINTS, 4).reshape(3, N) @ KEY % 2**32
    assert [*server, *terminal] == VECTORS["server_shares"] + VECTORS["terminal_shares"]
    reply = bytes.fromhex(VECTORS["reply"])
    assert zlib.crc32(QUERY + reply[:-4]).to_bytes(4, "little") == reply[-4:]
    results = (T * (2**8 * integers(reply[:-4], 3) - terminal) + 2**31) >> 32
    assert near_zero(results, T).tolist() == VECTORS["results"] == centred(ROWS @ X).tolist()


def test_the_package_answers_the_recorded_query_and_opens_the_recorded_reply():
    (server,) = shares(QUERY, [PaddedRows(ROWS.astype(np.int16), PADDING.astype(np.int8))])
    assert server.tolist() == VECTORS["server_shares"]
    key = LinearKey(KEY.astype(np.int32), np.zeros(N + D, np.int64))
    query = EncryptedVector(
        Polynomials(SEED, D), X.astype(np.int8), SimpleNamespace(take=lambda _: key)
    )
    query.message, hints = QUERY, np.frombuffer(HINTS, "<u4").reshape(3, N)
    assert query.decrypt([hints], bytes.fromhex(VECTORS["reply"])).tolist() == VECTORS["results"]


def test_the_worst_noise_of_the_package_s_parameters_changes_no_result():
    unit, step = 2**wire.SHARE_BITS / wire.PRIME, 2**wire.SHARE_BITS / T
    error = 21 + wire.PRIME / 2 ** (wire.QUERY_BITS + 1) + 1
    encoding = abs(near_zero(wire.PRIME, T)) / T * LARGEST**2
    noise = unit * (error * (LARGEST * MAX_BITS + N) + encoding + 22 * N) + N / 2 + 2
    assert noise < 9730 + 1024 + 4 < step / 4
    assert noise + 2 ** (FLOOD_BITS - 1) + 2 ** (wire.SHARE_BITS - wire.REPLY_BITS - 1) < step / 2
