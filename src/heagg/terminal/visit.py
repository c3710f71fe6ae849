"""One face at a terminal, on its way from a photo to a query."""

from copy import replace
from typing import TYPE_CHECKING

from heagg.codes import Model, Probe
from heagg.errors import PhotoError
from heagg.faces import Describer, Source
from heagg.faces.vectors import Descriptor
from heagg.terminal.decision import CostMeter
from heagg.terminal.spoof_check import describe_if_live

if TYPE_CHECKING:
    from heagg.liveness import Detector
    from heagg.terminal.synthesis import CalibratedGenerator


class Visit:
    def __init__(
        self, photo: Source, detector: Detector | None, synthesis: CalibratedGenerator | None = None
    ) -> None:
        self.photo, self.meter, self._detector = photo, CostMeter(), detector
        self._synthesis = synthesis
        self.refusal: PhotoError | None = None  # found early, and raised in its turn
        self.descriptor: Descriptor | None = None  # once probed, unless it is a spoof
        self._probes: dict[bytes, Probe | None] = {}

    def probe(self, model: Model) -> Probe | None:
        """Give the face's probe, computed once for each network. A spoof gets none."""
        if self.refusal:
            raise self.refusal
        if model.network_hash not in self._probes:
            with self.meter.timing("face"):
                self._probes[model.network_hash] = self._new_probe(model)
        return self._probes[model.network_hash]

    def _new_probe(self, model: Model) -> Probe | None:
        describer, generator, stretch = Describer(model.descriptor), None, 1.0
        if self._synthesis:
            generator, stretch = self._synthesis.generator, self._synthesis.stretch(model)
        self.descriptor = face = describe_if_live(describer, self.photo, self._detector, generator)
        return None if face is None else replace(model.probe(face), stretch=stretch)
