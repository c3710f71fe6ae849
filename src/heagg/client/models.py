"""A group's model, from the store that keeps it beside the group."""

from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from heagg.codes import Model
from heagg.errors import ModelError
from heagg.files import write_atomically
from heagg.protocol.encoding import check_digest, digest
from heagg.protocol.header import Header
from heagg.protocol.messages import Server
from heagg.protocol.terminal import open_model


class Models:
    """Fetches and caches groups' models.

    Groups share one copy of a model. `folder` saves a download at the next start.
    """

    def __init__(self, server: Server, folder: Path | None = None) -> None:
        self._server, self._folder = server, folder
        self._loaded: WeakValueDictionary[bytes, Model] = WeakValueDictionary()

    def of(self, header: Header, mask_key: bytes) -> Model:
        model = self._loaded.get(header.model) or Model.from_bytes(
            open_model(mask_key, header, self._blob(header))
        )
        self._loaded[header.model] = model
        if (model.network_hash, model.bits) != (header.network, header.bits):
            raise ModelError(f"{header.name!r} was built with another network than its model's")
        return model

    def _blob(self, header: Header) -> bytes:
        """Fetch the sealed model, and check it against the signed hash before anything parses
        it."""
        kept = self._folder / header.model.hex() if self._folder else None
        if kept and kept.exists() and digest(data := kept.read_bytes()) == header.model:
            return data
        data = self._server.blob(header.name, header.model)
        check_digest(data, header.model, f"the model of {header.name!r}")
        if kept:
            with suppress(OSError):  # a full disk costs another download, nothing else
                kept.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(kept, data)
        return data
