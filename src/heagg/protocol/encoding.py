"""Every record is a version byte, then MessagePack."""

import hashlib
from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta

from heagg.errors import InputError, ProtocolError

_FORMATS = (b"\x01", b"\x02")
SIGNATURE_BYTES = 64
MAX_NAME_LENGTH = 200
MAX_RECORD_BYTES = 4 * 2**20
MAX_BLOB_BYTES = 256 * 2**20

Name = Annotated[
    str, Meta(min_length=1, max_length=MAX_NAME_LENGTH, pattern=r"^(?![\s\S]*[\x00-\x1f])")
]
Version = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Bytes16 = Annotated[bytes, Meta(min_length=16, max_length=16)]
Bytes32 = Annotated[bytes, Meta(min_length=32, max_length=32)]


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The base of everything that is stored or sent.

    A record's later format only adds fields with defaults, so one class reads them all.
    """

    FORMAT: ClassVar[int] = 1


def pack(record: object) -> bytes:
    return bytes([getattr(record, "FORMAT", 1)]) + msgspec.msgpack.encode(record)


def unpack[T](kind: type[T], data: bytes, what: str) -> T:
    if data[:1] not in _FORMATS:
        raise ProtocolError(f"{what} is damaged, or comes from a newer release of heagg")
    try:
        return msgspec.msgpack.decode(memoryview(data)[1:], type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ProtocolError(f"{what} is malformed: {error}") from None


def checked[T](record: T) -> T:
    """Hold a record made from a user's values to the limits that its reader will enforce."""
    try:
        return msgspec.convert(msgspec.to_builtins(record), type(record))
    except msgspec.ValidationError as error:
        raise InputError(f"a setting is out of range: {error}") from None


def unpack_unverified[T](kind: type[T], signed: bytes, what: str) -> T:
    """Read a signed record without checking its signature, as the keyless server does."""
    return unpack(kind, signed[:-SIGNATURE_BYTES], what)


def digest(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


def check_digest(data: bytes, expected: bytes, what: str) -> bytes:
    if digest(data) != expected:
        raise ProtocolError(
            f"{what} is damaged: its hash is not the one that the administrator signed",
            "`heagg rotate` rebuilds a group's codes, and `heagg restore` all of it",
        )
    return data
