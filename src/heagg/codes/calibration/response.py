"""Measuring how a head's inner products depend on a query's cosines to a code's members."""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from heagg.codes.calibration.record import Likeness, Response
from heagg.codes.calibration.tail import moments, threshold
from heagg.codes.model import Model
from heagg.codes.network import Floats, unit
from heagg.codes.offset import Offset

_PROBES = 768
_FARTHEST_PULL = 0.6
_TAIL_SCORES = 100  # real scores above the point where a response is checked
_SHALLOWEST_TAIL, _FAR_TAIL = 0.05, 0.002


class Rehearsal:
    """Half of some different people's faces are enrolled, and the rest come as strangers."""

    def __init__(self, model: Model, faces: Floats, offset: Offset, likeness: Likeness) -> None:
        self._model, self._likeness = model, likeness
        self._strangers, self._members = np.array_split(faces, 2)
        self._queries = model.queries(self._strangers).astype(np.float32)
        self._features = offset.remove(model.lift(self._members))

    def fit(self, fill: int, rng: np.random.Generator) -> Response:
        """Regress on look-alikes made for the purpose, then correct by the real strangers' tail."""
        model, codes = self._model, self._codes(fill)
        # Real strangers hardly ever come near a code, so pull some of them towards its members.
        target = rng.integers(len(codes), size=_PROBES)
        members = _in_codes(self._members - self._members.mean(axis=0), fill)[target]
        pull = (unit(rng.standard_normal((_PROBES, 1, fill))) @ members)[:, 0]
        pull *= rng.uniform(0, _FARTHEST_PULL, (_PROBES, 1))
        probes = unit(rng.choice(self._strangers, _PROBES) + pull)
        scores = (model.queries(probes) * codes[target]).sum(axis=1, dtype=int)

        positions = _in_codes(model.positions(self._members), fill)
        left, _, right = np.linalg.svd(positions, full_matrices=False)  # for orthonormal members
        cosines = ((left @ right)[target] @ model.positions(probes)[..., None])[..., 0]
        u = cosines.sum(axis=1) / np.sqrt(fill)
        rest = ((cosines**2).sum(axis=1) - u**2) * (fill > 1)
        terms = np.stack([np.ones(_PROBES), u, u**2, rest], axis=1)
        factors = np.linalg.lstsq(terms, scores)[0]
        constant, linear, along, across = factors.tolist()
        noise = max(1.0, float((scores - terms @ factors).std()))
        fitted = Response(fill, constant, linear, along, across, noise, [])
        return self._stretched(fitted, codes, least=0.9)

    def raised(self, response: Response) -> Response:
        """`response`, stretched if these strangers score higher than it says."""
        if len(self._members) < response.fill:
            return response
        return self._stretched(response, self._codes(response.fill), least=1.0)

    def _codes(self, fill: int) -> NDArray[np.int8]:
        return self._model.pool(_in_codes(self._features, fill))

    def _stretched(self, response: Response, codes: NDArray[np.int8], least: float) -> Response:
        """Stretch about the mean, to match the deepest tail that the strangers can show."""
        scores = self._queries @ codes.T.astype(np.float32)
        if (chance := _TAIL_SCORES / scores.size) > _SHALLOWEST_TAIL:
            return response
        mean = moments(response, self._likeness).mean
        predicted = threshold(response, self._likeness, chance)
        stretch = (float(np.quantile(scores, 1 - chance)) - mean) / (predicted - mean)
        # A few scores say too little about the far tail to lower it.
        stretch = max(stretch, least if chance <= _FAR_TAIL else 1.0)
        return replace(
            response,
            constant=mean + stretch * (response.constant - mean),
            linear=stretch * response.linear,
            along=stretch * response.along,
            across=stretch * response.across,
            noise=stretch * response.noise,
        )


def _in_codes(rows: Floats, fill: int) -> Floats:
    return rows[: len(rows) // fill * fill].reshape(-1, fill, rows.shape[1])
