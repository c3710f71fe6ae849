"""Another network's vectors, as users keep them: one array, and perhaps a file of labels."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heagg.errors import InputError
from heagg.faces.describer import is_descriptor
from heagg.faces.spec import DEFAULT_DESCRIPTOR, DescriptorSpec
from heagg.files import unicode_text
from heagg.people.listing import is_list, list_members


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """Give the arrays of a .npz file by name, or that of a .npy file as "descriptors"."""
    try:
        with path.open("rb") as file:
            content = np.load(file, allow_pickle=False)
            return {"descriptors": content} if isinstance(content, np.ndarray) else dict(content)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}") from None
    except Exception:  # zip, zlib and NumPy each have their own for a damaged file
        raise InputError(
            f"{path} is not a usable descriptor set: it is damaged, pickled or no NumPy file",
            "`heagg embed` writes a descriptor set, and numpy.save a plain array",
        ) from None


def read_labels(path: Path) -> NDArray[np.str_]:
    """Give the names in a .npy file, or in a text with one on each line."""
    if is_descriptor(path):
        return read_arrays(path).get("descriptors", np.array([])).astype(str).ravel()
    try:
        text = unicode_text(path.read_bytes())
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text", "write one name on each line") from None
    return np.array([line.strip() for line in text.splitlines() if line.strip()])


def spec_of_vectors(path: Path) -> DescriptorSpec:
    """Give a spec for the unknown network that made the vectors at `path`.

    The vectors' hash identifies it, so that no group passes to another such network unnoticed.
    """
    is_collection = path.is_dir() or is_list(path)
    files = [f for each in list_members([path]).values() for f in each] if is_collection else [path]
    if is_collection and not (files := list(filter(is_descriptor, files))):
        raise InputError(f"{path} holds no .npy file", "for photos, name a network with --network")
    arrays = read_arrays(files[0])
    if arrays.get("descriptor_sha256") == DEFAULT_DESCRIPTOR.sha256:
        raise InputError(f"{path} holds SFace's descriptors", "use `heagg calibrate` for those")
    vectors = arrays.get("descriptors", np.array(0))
    width = vectors.size if is_collection or not vectors.ndim else vectors.shape[-1]
    sha256 = arrays.get("descriptor_sha256", hashlib.sha256(vectors.tobytes()).hexdigest())
    return DescriptorSpec(str(sha256), width)
