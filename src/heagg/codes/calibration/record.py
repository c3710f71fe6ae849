"""What a model knows about the scores of strangers and of members."""

from itertools import pairwise
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

MAX_MEMBERS_PER_CODE = 64
FORECAST_PHOTOS = 3  # more photos of a member than this are forecast as this many

Number = Annotated[float, Meta(ge=-1e9, le=1e9)]  # the bounds also refuse NaN
_Cosine = Annotated[float, Meta(ge=-1, le=1)]
_Deviation = Annotated[float, Meta(gt=0, le=2)]
_Quantiles = Annotated[list[Number], Meta(min_length=1)]
MemberScores = Annotated[list[_Quantiles], Meta(max_length=FORECAST_PHOTOS)]


class Tail(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The impostor distribution of the cosine, whose standard deviation is `deviation`.

    Its upper tail is that of a normal distribution with this `location` and `scale`.
    """

    location: _Cosine
    scale: _Deviation
    deviation: _Deviation

    def at(self, z: float) -> float:
        return self.location + self.scale * z


class Response(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How the inner product with a code of `fill` members follows a query's cosine to one of them.

    `noise` is the deviation that the signs and the other members add. `member_scores[k]` holds
    evenly spaced quantiles for members enrolled with k + 1 photos, if those were measured.
    """

    fill: Annotated[int, Meta(ge=1, le=MAX_MEMBERS_PER_CODE)]
    constant: Number
    linear: Number
    quadratic: Number
    noise: Annotated[float, Meta(gt=0, le=1e9)]
    member_scores: MemberScores

    def signal(self, cosines: NDArray[Any] | float) -> NDArray[np.float64]:
        return np.asarray(self.linear * cosines + self.quadratic * cosines**2, np.float64)

    def cutoff(self, cosines: NDArray[Any], z: float) -> NDArray[np.float64]:
        """The inner product that is as rare as these cosines, which lie z deviations out."""
        return self.constant + np.hypot(self.signal(cosines), z * self.noise)


class Calibration(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`site_shift` is the mean cosine between the people of the site that it was made for."""

    centre: list[Number]
    tail: Tail
    responses: Annotated[list[Response], Meta(min_length=1)]
    site_shift: _Cosine = 0.0

    def __post_init__(self) -> None:
        fills = [response.fill for response in self.responses]
        if fills[-1:] != [MAX_MEMBERS_PER_CODE] or any(a >= b for a, b in pairwise(fills)):
            raise ValueError(f"the fills must rise, and end with {MAX_MEMBERS_PER_CODE}")

    def around(self, fill: int) -> list[Response]:
        """The response at `fill`, or else the two on either side of it."""
        above = next(i for i, response in enumerate(self.responses) if response.fill >= fill)
        exact = self.responses[above].fill == fill
        return self.responses[above if exact else max(0, above - 1) : above + 1]

    def widened(self, factor: float) -> Calibration:
        """For strangers whose cosines are larger by this factor."""
        tail = Tail(*(factor * value for value in msgspec.structs.astuple(self.tail)))
        return msgspec.structs.replace(self, tail=tail)
