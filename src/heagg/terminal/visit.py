"""One face at a terminal, on its way from a photo to a query."""

from typing import TYPE_CHECKING

from heagg.codes import Model, Probe
from heagg.errors import PhotoError
from heagg.faces import Describer, Source
from heagg.faces.vectors import Descriptor
from heagg.terminal.decision import CostMeter
from heagg.terminal.spoof_check import describe_if_live

if TYPE_CHECKING:
    from heagg.liveness import Detector


class Visit:
    def __init__(self, photo: Source, detector: Detector | None) -> None:
        self.photo, self.meter, self._detector = photo, CostMeter(), detector
        self.refusal: PhotoError | None = None  # found early, and raised in its turn
        self.descriptor: Descriptor | None = None  # once probed, unless it is a spoof
        self._probes: dict[bytes, Probe | None] = {}

    def probe(self, model: Model) -> Probe | None:
        """Give the face's probe, computed once for each network. A spoof gets none."""
        if self.refusal:
            raise self.refusal
        if model.network_hash not in self._probes:
            with self.meter.timing("face"):
                face = describe_if_live(Describer(model.descriptor), self.photo, self._detector)
                self.descriptor = face
                self._probes[model.network_hash] = None if face is None else model.probe(face)
        return self._probes[model.network_hash]
