"""One face at a terminal, on its way from a photo to a query."""

from collections.abc import Callable
from copy import replace
from functools import partial
from typing import TYPE_CHECKING

from heagg.codes import Model, Probe
from heagg.codes.badges import badge_code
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
        self.is_spoof = False  # known once it has been probed
        self._face: Descriptor | None = None
        self._describe: Callable[[Detector | None], Descriptor | None] = lambda _: None
        self._probes: dict[bytes, Probe | None] = {}

    def probe(self, model: Model, badge: str | None = None) -> Probe | None:
        """Give the face's probe, computed once for each network. A spoof gets none."""
        if self.refusal:
            raise self.refusal
        if model.network_hash not in self._probes:
            with self.meter.timing("face"):
                self._probes[model.network_hash] = self._new_probe(model)
        if (probe := self._probes[model.network_hash]) and badge:
            position = model.positions(self.descriptor()[None])
            return replace(probe, query=badge_code(position, [badge], model.bits))
        return probe

    def descriptor(self) -> Descriptor:
        """Give the descriptor of a face that has been probed. A spoof's is computed only now."""
        face = self._describe(None) if self.is_spoof else self._face
        assert face is not None
        return face

    def _new_probe(self, model: Model) -> Probe | None:
        describer, generator, stretch = Describer(model.descriptor), None, 1.0
        if self._synthesis:
            generator, stretch = self._synthesis.generator, self._synthesis.stretch(model)
        self._describe = partial(describe_if_live, describer, self.photo, generator=generator)
        self._face = face = self._describe(self._detector)
        self.is_spoof = face is None
        return None if face is None else replace(model.probe(face), stretch=stretch)
