"""What a model knows about the scores of strangers and of members."""

from itertools import pairwise
from typing import Annotated

import msgspec
from msgspec import Meta

MAX_MEMBERS_PER_CODE = 64
FORECAST_PHOTOS = 3  # more photos of a member than this are forecast as this many

_Number = Annotated[float, Meta(ge=-1e9, le=1e9)]  # the bounds also refuse NaN
_Positive = Annotated[float, Meta(gt=0, le=1e9)]
_Quantiles = Annotated[list[_Number], Meta(min_length=1)]


class Likeness(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The normal distribution of the cosine between a stranger and a member."""

    mean: Annotated[float, Meta(ge=-1, le=1)]
    deviation: Annotated[float, Meta(gt=0, le=2)]


class Response(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How the inner product with a code of `fill` members depends on the query.

    Let u be the query's component along the members' sum, and r the length of the rest of it
    within their span. The inner product is constant + linear·u + along·u² + across·r² + noise.
    `member_scores[k]` holds evenly spaced quantiles for members enrolled with k + 1 photos.
    """

    fill: Annotated[int, Meta(ge=1, le=MAX_MEMBERS_PER_CODE)]
    constant: _Number
    linear: _Number
    along: _Number
    across: _Number
    noise: _Positive
    member_scores: Annotated[list[_Quantiles], Meta(min_length=1, max_length=FORECAST_PHOTOS)]


class Calibration(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`prior` is assumed of a group too small to show what its strangers are like.

    No group is taken to have a smaller deviation than `ordinary`: anyone may come to a door.
    """

    centre: list[_Number]
    ordinary: _Positive
    prior: Likeness
    responses: Annotated[list[Response], Meta(min_length=1)]

    def __post_init__(self) -> None:
        fills = [response.fill for response in self.responses]
        if fills[-1:] != [MAX_MEMBERS_PER_CODE] or any(a >= b for a, b in pairwise(fills)):
            raise ValueError(f"the fills must rise, and end with {MAX_MEMBERS_PER_CODE}")

    def around(self, fill: int) -> list[Response]:
        """The response at `fill`, or else the two on either side of it."""
        above = next(i for i, response in enumerate(self.responses) if response.fill >= fill)
        exact = self.responses[above].fill == fill
        return self.responses[above if exact else max(0, above - 1) : above + 1]
