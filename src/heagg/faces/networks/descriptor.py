"""Aligned face → descriptor."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from heagg.errors import ModelError
from heagg.faces.networks.model_files import SFACE
from heagg.faces.networks.sessions import default_session, plugged_in_session
from heagg.faces.spec import DescriptorSpec
from heagg.faces.unusable import UnusablePhoto
from heagg.faces.vectors import Descriptor, checked_descriptor


def run_descriptor_network(spec: DescriptorSpec, face: NDArray[np.uint8]) -> Descriptor:
    batch = face.transpose(2, 0, 1)[None].astype(np.float32, order="C")
    try:
        if spec.network is None and spec.sha256 == SFACE.sha256:
            network = default_session(SFACE)
        else:
            network = plugged_in_session(spec.sha256, lambda: _plugged_in(spec))
        output = network.run(None, {network.get_inputs()[0].name: batch})[0]
        return checked_descriptor(output, spec.dimension)
    except UnusablePhoto as refusal:
        raise ModelError(f"the descriptor network's output {refusal}") from None
    except ModelError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise ModelError(
            f"the descriptor network does not run: {error}",
            f"it must be an ONNX file with one input of N×3×{spec.size}×{spec.size} floats",
        ) from error


def _plugged_in(spec: DescriptorSpec) -> bytes:
    if spec.network is None:
        raise ModelError(
            f"the descriptor network {spec.sha256[:12]} is not part of this model",
            "give .npy descriptors made by that network in place of photos",
        )
    if hashlib.sha256(spec.network).hexdigest() != spec.sha256:
        raise ModelError(f"the descriptor network is damaged: its SHA-256 is not {spec.sha256}")
    return spec.network
