"""What the coordinator and a site say to each other. protocols/federated.md specifies it."""

from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import ArrayLike, NDArray

from heagg.errors import ProtocolError
from heagg.he.wire import expect_size

_Index = Annotated[int, Meta(ge=0)]


class Record(Struct, frozen=True, forbid_unknown_fields=True):
    """The result of one step, for one site."""

    sites: tuple[_Index, ...]
    body: bytes


class Request(Struct, frozen=True, forbid_unknown_fields=True):
    """Asks for a site's part in `step`, and brings the results from step `first` on."""

    step: _Index
    first: _Index
    records: list[Record]


class Reply(Struct, frozen=True, forbid_unknown_fields=True):
    """The site has the results before `step`. With neither field, it needs more or has finished."""

    step: _Index
    body: bytes | None = None
    declined: bool = False


encode = msgspec.msgpack.encode


def decode[Message: (Request, Reply)](data: bytes, kind: type[Message]) -> Message:
    try:
        return msgspec.msgpack.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise ProtocolError(f"a malformed {kind.__name__.lower()}: {error}") from None


def pack_floats(values: ArrayLike) -> bytes:
    return np.asarray(values, "<f4").tobytes()


def unpack_floats(data: bytes, size: int | None = None) -> NDArray[np.float64]:
    expect_size("update", data, 4 * (len(data) // 4 if size is None else size))
    values = np.frombuffer(data, "<f4")
    if not np.isfinite(values).all():
        raise ProtocolError("the update has values that are not finite")
    return values.astype(float)
