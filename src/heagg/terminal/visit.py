"""One face at a terminal, on its way from a photo to a query."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from heagg.codes import Model
from heagg.errors import PhotoError
from heagg.faces import Describer, Source
from heagg.terminal.decision import CostMeter
from heagg.terminal.spoof_check import describe_if_live

if TYPE_CHECKING:
    from heagg.liveness import Detector

type Query = NDArray[np.int8] | None  # a spoof gets none


class Visit:
    def __init__(self, photo: Source, detector: Detector | None) -> None:
        self.photo, self.meter, self._detector = photo, CostMeter(), detector
        self.refusal: PhotoError | None = None  # found early, and raised in its turn
        self._queries: dict[bytes, Query] = {}

    def query(self, model: Model) -> Query:
        """Give the face's query for a model, computing it once for each network."""
        if self.refusal:
            raise self.refusal
        if model.network_hash not in self._queries:
            with self.meter.timing("face"):
                face = describe_if_live(Describer(model.descriptor), self.photo, self._detector)
                self._queries[model.network_hash] = None if face is None else model.query(face)
        return self._queries[model.network_hash]
