"""Sealing a record so that its length says little of what it holds."""

from heagg.protocol.encoding import pack, unpack
from heagg.protocol.keys import seal, unseal

_LENGTH_BYTES = 4


def seal_padded(key: bytes, record: object, smallest: int = 2**14) -> bytes:
    """Encrypt a record, padded to `smallest` or, past that, to a power of two."""
    packed = pack(record)
    framed = len(packed).to_bytes(_LENGTH_BYTES, "little") + packed
    size = smallest if len(framed) <= smallest else 1 << (len(framed) - 1).bit_length()
    return seal(key, framed.ljust(size, b"\0"))


def open_padded[T](key: bytes, sealed: bytes, kind: type[T], what: str) -> T:
    framed = unseal(key, sealed, what)
    length = int.from_bytes(framed[:_LENGTH_BYTES], "little")
    return unpack(kind, framed[_LENGTH_BYTES : _LENGTH_BYTES + length], what)
