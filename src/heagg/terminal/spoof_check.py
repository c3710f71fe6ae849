"""The spoof detector that a home's terminal uses. With none, its package is never imported."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from heagg.client.home import DETECTOR_CHOICE, Home, PathLike
from heagg.errors import ModelError
from heagg.faces import Describer, Framing, Source, crop_face
from heagg.faces.vectors import Descriptor
from heagg.files import write_atomically

if TYPE_CHECKING:
    from heagg.faces.networks.generator import Generator
    from heagg.liveness import Detector

_HINT = "choose the detector again with `heagg liveness use`"


def describe_if_live(
    describer: Describer,
    photo: Source,
    detector: Detector | None,
    generator: Generator | None = None,
) -> Descriptor | None:
    """The descriptor of the very face that was judged, or None for a spoof."""
    if detector:
        aligned, crop = crop_face(photo, Framing(describer.spec.size), detector.settings.framing)
        if not detector.score_crop(crop) >= detector.settings.threshold:
            return None
    elif generator:
        aligned = describer.align(photo)
    else:
        return describer.describe(photo)
    return describer.describe_aligned(generator(aligned) if generator else aligned)


def use_detector(detector: Detector | None, home: PathLike | None = None) -> None:
    """Keep a copy for every terminal opened in `home` from now on. None turns the check off."""
    place = Home.at(home)
    with place.locked():
        unused = set(place.path.glob(_file(place, "*").name))
        if detector:
            detector.save(_file(place, detector.sha256))
            write_atomically(place.file(DETECTOR_CHOICE), f"{detector.sha256}\n".encode())
            unused.discard(_file(place, detector.sha256))
        else:
            place.file(DETECTOR_CHOICE).unlink(missing_ok=True)
        for path in unused:
            path.unlink()


def detector_in_use(home: PathLike | None = None) -> Detector | None:
    place = Home.at(home)
    sha256 = place.detector_hash()
    return None if sha256 is None else kept_detector(place, sha256)


def kept_detector(home: Home, sha256: str) -> Detector:
    from heagg.liveness import Detector

    if not re.fullmatch("[0-9a-f]{64}", sha256):
        raise ModelError(f"{home.path / DETECTOR_CHOICE} is damaged", _HINT)
    try:
        detector = Detector.load(_file(home, sha256))
    except ModelError as error:
        raise ModelError(str(error), _HINT) from None
    if detector.sha256 != sha256:
        raise ModelError(f"the spoof detector {detector.name} is damaged", _HINT)
    return detector


def _file(home: Home, sha256: str) -> Path:
    return home.path / f"liveness-{sha256}.onnx"
