"""A group's model, from the store that keeps it beside the group."""

from pathlib import Path
from weakref import WeakValueDictionary

from heagg.client.blobs import signed_blob
from heagg.codes import Model
from heagg.errors import ModelError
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
        if not (model := self._loaded.get(header.model)):
            blob = signed_blob(self._server, header.name, header.model, "the model", self._folder)
            model = Model.from_bytes(open_model(mask_key, header, blob))
        self._loaded[header.model] = model
        if (model.network_hash, model.bits) != (header.network, header.bits):
            raise ModelError(f"{header.name!r} was built with another network than its model's")
        return model
