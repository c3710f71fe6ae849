"""Moves coefficients between NumPy and SEAL. All knowledge of SEAL's file format is here.

TenSEAL's bindings save and load by path only. The SEAL that they bundle lacks a fix to its
deserialiser, so it never sees foreign bytes: this module writes every field that SEAL parses.
A key, a pad or a query's plaintext never passes through a file on disk.
"""

import ctypes
import os
import struct
import sys
import tempfile
from collections.abc import Iterator, Sequence
from compression import zstd
from contextlib import contextmanager
from functools import cache
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np
import tenseal.sealapi as seal
from numpy.typing import NDArray

from heagg.errors import InputError

SEED_BYTES = 64

_HEADER = struct.Struct("<HBBBBHQ")
_CIPHERTEXT = struct.Struct("<4QBQQQdQ")
_PLAINTEXT = struct.Struct("<4QQd")
_COUNT = struct.Struct("<Q")
_FIRST_COEFFICIENT = _CIPHERTEXT.size + _HEADER.size + _COUNT.size
_HAS_MEMORY_FILES = sys.platform == "linux"
_CLOSE_ON_EXEC = 1
_BLAKE2XB = b"\x01"
_LIBRARY = seal.Serialization.SEALHeader()
_PREFIX = (_LIBRARY.magic, _HEADER.size, _LIBRARY.version_major, _LIBRARY.version_minor, 0, 0)


def _framed(*parts: bytes) -> bytes:
    return b"".join((_HEADER.pack(*_PREFIX, _HEADER.size + sum(map(len, parts))), *parts))


def _array(values: NDArray[np.int64]) -> bytes:
    return _framed(_COUNT.pack(values.size), values.astype("<i8", copy=False).tobytes())


def _native(path: str) -> bytes:
    """A path as C++ opens it. Given text, the binding would pass UTF-8, which Windows misreads."""
    if sys.platform != "win32":
        return os.fsencode(path)
    try:
        return path.encode("mbcs")
    except UnicodeEncodeError:
        raise InputError(
            f"SEAL cannot open {path}, which has letters outside this system's code page",
            "set TMP to a private folder with a plain name",
        ) from None


class Bridge:
    """One thread's way into and out of SEAL, for one context."""

    def __init__(self, context: Any, file: FileIO, path: str, is_in_memory: bool) -> None:
        self._context, self._file, self._is_in_memory = context, file, is_in_memory
        self._path = _native(path)

    def read_ciphertext(self, ciphertext: Any) -> NDArray[np.int64]:
        """Both polynomials of a ciphertext over one prime."""
        return np.frombuffer(self._save(ciphertext), "<i8", offset=_FIRST_COEFFICIENT).reshape(
            2, -1
        )

    def read_secret(self, ciphertext: Any) -> NDArray[np.int64]:
        """As `read_ciphertext`, but value by value where the file would be on disk."""
        if self._is_in_memory:
            return self.read_ciphertext(ciphertext)
        values = ciphertext.dyn_array()
        return np.fromiter(map(values.at, range(values.size())), np.int64).reshape(2, -1)

    def read_seeded(self, ciphertext: Any) -> tuple[NDArray[np.int64], bytes]:
        """The first polynomial, by prime, and the seed that stands for the second."""
        saved = self._save(ciphertext)
        *_, degree, primes, _, _ = _CIPHERTEXT.unpack_from(saved)
        values = np.frombuffer(saved, "<i8", degree * primes, _FIRST_COEFFICIENT)
        return values.reshape(primes, degree), saved[-SEED_BYTES:]

    def load_ciphertext(self, values: NDArray[np.int64], scale: float) -> Any:
        """A ciphertext over the first prime alone, from its two polynomials' coefficients."""
        level = self._context.last_parms_id()
        fields = _CIPHERTEXT.pack(*level, False, 2, values.shape[1], 1, scale, 1)
        return self._load(seal.Ciphertext(), fields, _array(values))

    def load_transformed(self, target: Any, level: Sequence[int], values: NDArray[np.int64]) -> Any:
        """Fill a ciphertext or public key from its polynomials in NTT form, by prime."""
        size, primes, degree = values.shape
        fields = _CIPHERTEXT.pack(*level, True, size, degree, primes, 1.0, 1)
        return self._load(target, fields, _array(values))

    def load_seeded(
        self, target: Any, level: Sequence[int], values: NDArray[np.int64], seed: bytes, ntt: bool
    ) -> Any:
        primes, degree = values.shape
        fields = _CIPHERTEXT.pack(*level, ntt, 2, degree, primes, 1.0, 1)
        return self._load(target, fields, _array(values), _framed(_BLAKE2XB, seed))

    def load_plaintext(self, values: NDArray[np.int64], ntt: bool = False) -> Any:
        level = self._context.first_parms_id() if ntt else (0, 0, 0, 0)
        return self._load(
            seal.Plaintext(), _PLAINTEXT.pack(*level, values.size, 1.0), _array(values)
        )

    def load_secret(self, values: NDArray[np.int64]) -> Any:
        """As `load_plaintext`, but through text where the file would be on disk."""
        if self._is_in_memory:
            return self.load_plaintext(values)
        terms = [f"{value:X}x^{power}" for power, value in enumerate(values.tolist()) if value]
        return seal.Plaintext(" + ".join(reversed(terms)))

    def _save(self, source: Any) -> bytes:
        source.save(self._path)
        self._file.seek(_HEADER.size)
        return zstd.decompress(self._file.readall())

    def _load(self, target: Any, *parts: bytes) -> Any:
        data = _framed(*parts)
        self._file.seek(0)
        if self._file.write(data) != len(data):
            raise OSError("no room left for a temporary file")
        target.load(self._context, self._path)
        return target


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def _memory_file() -> int:
    """Create a file in memory through libc, as portable Pythons have no `os.memfd_create`."""
    descriptor: int = _libc().memfd_create(b"heagg", _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


@contextmanager
def open_bridge(context: Any) -> Iterator[Bridge]:
    """A bridge over a file in memory on Linux, and over a private temporary file elsewhere."""
    if _HAS_MEMORY_FILES:
        with FileIO(_memory_file(), "r+") as file:
            yield Bridge(context, file, f"/proc/self/fd/{file.fileno()}", is_in_memory=True)
    else:
        with tempfile.TemporaryDirectory(prefix="heagg-") as folder:
            path = str(Path(folder, "bridge"))
            with FileIO(path, "w+") as file:
                yield Bridge(context, file, path, is_in_memory=False)
