"""A researcher's own head: importing it, and checking its contract before time is spent on it."""

import copy
import hashlib
import inspect
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from heagg.codes.network import MAX_BITS
from heagg.errors import InputError
from heagg.plugins import resolve
from heagg.training.tasks import real_codes

_CONTRACT = "docs/training.md gives the contract"


def import_module_class(name: str) -> type[nn.Module]:
    try:
        found = resolve(name)
    except Exception as error:  # importing runs the researcher's code
        raise InputError(
            f"{name} cannot be imported: {error!r}", "name it as module:Class"
        ) from error
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise InputError(f"{name} is not a subclass of torch.nn.Module", _CONTRACT)
    return found


def source_hash(name: str) -> str:
    """Changes when the class's module is edited, so that an old checkpoint is not resumed."""
    with suppress(OSError, TypeError):  # a class typed into a notebook has no file
        return hashlib.sha256(
            Path(inspect.getfile(import_module_class(name))).read_bytes()
        ).hexdigest()
    return ""


def external_head(name: str, descriptors: NDArray[np.float32], bits: int | None) -> nn.Module:
    """Build the head, giving its constructor `dimension` and `bits` if it names them."""
    head_class = import_module_class(name)
    offered = {"dimension": descriptors.shape[1], "bits": bits}
    named = inspect.signature(head_class).parameters
    try:
        head: Any = head_class(**{k: v for k, v in offered.items() if k in named and v})
        if hasattr(head, "initialise"):
            with torch.no_grad():
                head.initialise(torch.tensor(descriptors))
        _check(copy.deepcopy(head), descriptors.shape[1], bits)
    except Exception as error:
        raise InputError(f"the head {name} is unusable: {error}", _CONTRACT) from error
    return cast(nn.Module, head)


@torch.no_grad()
def _check(head: Any, dimension: int, bits: int | None) -> None:
    if head.dimension != dimension:
        raise ValueError(f"its dimension is {head.dimension}, and the descriptors' {dimension}")
    if bits is not None and head.bits != bits:
        raise ValueError(f"it has {head.bits} bits, and {bits} were asked for")
    if not 1 <= head.bits <= MAX_BITS:
        raise ValueError(f"it has {head.bits} bits, and a code has 1 to {MAX_BITS}")
    head.eval()
    for members in (1, 3):
        faces = nn.functional.normalize(torch.randn(2, members, dimension), dim=-1)
        for real in real_codes(head, faces, faces[:, 0]):
            if real.shape != (2, head.bits):
                raise ValueError(
                    f"two groups of {members} give shape {tuple(real.shape)}, not (2, {head.bits})"
                )
