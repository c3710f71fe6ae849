import codecs
import os
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import tenseal.sealapi as seal

from heagg.errors import InputError, ProtocolError
from heagg.he import BFV, CKKS, Shape
from heagg.he.seal.bridge import _native, open_bridge
from heagg.he.seal.context import seal_context
from heagg.he.server import Operand, evaluate
from heagg.he.terminal import EncryptedQuery
from heagg.he.wire import pack_query, pack_reply, query_size, reply_size, unpack_query, unpack_reply


@pytest.fixture(params=[BFV, CKKS], ids=["bfv", "ckks"])
def exchange(request):
    shape = Shape(4096, (3,), request.param)
    query = EncryptedQuery(shape, [1] * 4096)
    return shape, query, evaluate(shape, [Operand(shape, [[1] * 4096] * 3)], query.message)


def test_sizes_are_fixed_by_the_shape(exchange):
    shape, query, reply = exchange
    assert (len(query.message), len(reply)) == (query_size(shape), reply_size(shape))


def test_malformed_queries_never_reach_seal(exchange):
    shape, query, _ = exchange
    first, *others = unpack_query(shape, query.message)
    reseeded = pack_query(shape, [replace(first, seed=others[0].seed), *others])
    for message, cause in [
        (query.message[:-1], "were expected"),
        (query.message + b"\0", "were expected"),
        (b"\xff" * 7 + query.message[7:], "past its modulus"),
        (reseeded, "one seed twice"),
    ]:
        with pytest.raises(ProtocolError, match=cause):
            evaluate(shape, [], message)


def test_damage_to_any_byte_of_a_reply_is_an_error(exchange):
    shape, query, reply = exchange
    for place in range(0, len(reply), 1 if shape.scheme is BFV else 7):
        damaged = bytearray(reply)
        damaged[place] ^= 1 << place % 8
        with pytest.raises(ProtocolError):
            unpack_reply(shape, bytes(damaged), query.message)


def test_the_library_is_the_one_whose_format_the_bridge_knows():
    header = seal.Serialization.SEALHeader()
    assert (header.magic, header.version_major, header.version_minor) == (0xA15E, 4, 3)
    context = seal_context(BFV)
    values = np.random.default_rng(0).integers(0, BFV.primes[0], (2, 2048))
    with open_bridge(context) as bridge:
        ciphertext = bridge.load_ciphertext(values, 1.0)
        assert [ciphertext[i] for i in range(4096)] == values.ravel().tolist()
        assert (bridge.read_ciphertext(ciphertext) == values).all()


def test_systems_without_memfd_use_a_temporary_file_and_remove_it(monkeypatch, tmp_path):
    monkeypatch.setattr("heagg.he.seal.bridge._HAS_MEMORY_FILES", False)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    shape = Shape(3, (1,))
    query = EncryptedQuery(shape, [1, -1, 1])
    assert query.decrypt(evaluate(shape, [Operand(shape, [[-1, 1, 1]])], query.message)) == [-1]
    assert not list(tmp_path.iterdir())


def test_a_reply_of_zeros_is_refused(exchange):
    shape, query, _ = exchange
    zeros = [np.zeros(rows + shape.scheme.degree, np.int64) for rows in shape.reply_rows]
    with pytest.raises(ProtocolError, match="second polynomial is zero"):
        query.decrypt(pack_reply(shape, zeros, query.message))


@pytest.mark.parametrize(("folder", "opens"), [("José", True), ("李", False)])
def test_on_windows_seal_gets_its_path_in_the_system_s_code_page(monkeypatch, folder, opens):
    def western(name):
        return codecs.lookup("cp1252") if name == "mbcs" else None

    path = rf"C:\Users\{folder}\bridge"
    monkeypatch.setattr("heagg.he.seal.bridge.sys", SimpleNamespace(platform="win32"))
    codecs.register(western)
    try:
        if opens:
            assert _native(path) == b"C:\\Users\\Jos\xe9\\bridge"
        else:
            with pytest.raises(InputError, match="outside this system's code page"):
                _native(path)
    finally:
        codecs.unregister(western)


def test_seal_opens_a_path_given_as_bytes_that_are_not_utf_8(monkeypatch, tmp_path):
    (folder := tmp_path / os.fsdecode(b"Jos\xe9")).mkdir()
    monkeypatch.setattr("heagg.he.seal.bridge._HAS_MEMORY_FILES", False)
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    shape = Shape(2, 1)
    query = EncryptedQuery(shape, [1, 1])
    assert query.decrypt(evaluate(shape, [Operand(shape, [[1, 1]])], query.message)) == [2]
