"""The default networks' files: where they come from, and the check of their hashes."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from heagg.errors import ModelError
from heagg.faces.spec import DEFAULT_DESCRIPTOR
from heagg.files import write_atomically


@dataclass(frozen=True)
class ModelFile:
    """A network's file and its source.

    `repository` is a name at the hub, with a commit as `revision`, or the URL of a folder.
    """

    repository: str
    name: str
    sha256: str
    revision: str | None = None


YUNET = ModelFile(
    "opencv/face_detection_yunet",
    "face_detection_yunet_2023mar_int8bq.onnx",
    "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
    revision="3cc26e7f1014a5ee5d74a42acee58bafc9d0a310",
)
SFACE = ModelFile(
    "opencv/face_recognition_sface",
    "face_recognition_sface_2021dec_int8bq.onnx",
    DEFAULT_DESCRIPTOR.sha256,
    revision="3d7082438a6e4551e840c9b2bb60b71e8da4b524",
)

_MAX_DOWNLOAD_BYTES = 64 * 2**20
_WHERE = (
    "put "
    + " and ".join(f"{m.name} (from huggingface.co/{m.repository})" for m in (YUNET, SFACE))
    + " in a folder, and name that folder in HEAGG_MODELS"
)


def cache_folder() -> Path:
    return Path(os.environ.get("HEAGG_CACHE") or user_cache_path("heagg", appauthor=False))


def read_model(model: ModelFile) -> bytes:
    """Give the file from `HEAGG_MODELS` if that is set, and otherwise from the hub, once."""
    chosen = os.environ.get("HEAGG_MODELS")
    where = _where(model)
    path = (Path(chosen) if chosen else cache_folder()) / model.name
    if not chosen and not path.exists():
        _download(model, path.parent)
    try:
        data = path.read_bytes()
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}", where) from None
    if hashlib.sha256(data).hexdigest() != model.sha256:
        raise ModelError(
            f"{path} is damaged or another network: its SHA-256 is not {model.sha256}",
            where if chosen else "delete it, and it is downloaded again",
        )
    return data


def check_models() -> None:
    for model in YUNET, SFACE:
        read_model(model)


def _where(model: ModelFile) -> str:
    if model in (YUNET, SFACE):
        return _WHERE
    return f"put {model.repository}/{model.name} in the folder that HEAGG_MODELS names"


def _download(model: ModelFile, folder: Path) -> None:
    from urllib.request import urlopen

    from huggingface_hub import hf_hub_download

    try:
        if "://" in model.repository:
            with urlopen(f"{model.repository}/{model.name}", timeout=30) as reply:
                data = reply.read(_MAX_DOWNLOAD_BYTES)
            folder.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / model.name, data)
        else:
            # The files are public, and the hub refuses a request that carries a stale token.
            hf_hub_download(
                model.repository, model.name, revision=model.revision, token=False, local_dir=folder
            )
    except Exception as error:  # the hub's client and its transports share no base class
        cause = type(error).__name__
        raise ModelError(
            f"{model.name} could not be downloaded ({cause})", _where(model)
        ) from error
