"""Reading the calibration in a model file of version 1."""

import math

import msgspec

from heagg.codes.calibration.record import Calibration, MemberScores, Number, Response, Tail

_UNKNOWN_SITE_SHIFT = 0.18  # which a calibration for any site added to its prior
_TAIL_SCALE = 1.1  # over the deviation, as measured for the head that version 1 shipped


class _Prior(msgspec.Struct):
    mean: Number
    deviation: Number


class _Response(msgspec.Struct):
    """The inner product was constant + linear·u + along·u² + across·r² + noise.

    u is a query's component along the members' sum, and r the length of the rest in their span.
    """

    fill: int
    constant: Number
    linear: Number
    along: Number
    across: Number
    noise: Number
    member_scores: MemberScores

    def upgraded(self, deviation: float) -> Response:
        fill, others = self.fill, self.fill - 1
        linear, quadratic = (
            self.linear / math.sqrt(fill),
            (self.along + others * self.across) / fill,
        )
        variance = others * ((linear * deviation) ** 2 + 2 * (quadratic * deviation**2) ** 2)
        constant = self.constant + others * quadratic * deviation**2
        noise = math.sqrt(self.noise**2 + variance)
        return Response(fill, constant, linear, quadratic, noise, self.member_scores)


class _Calibration(msgspec.Struct):
    centre: list[Number]
    ordinary: Number
    prior: _Prior
    responses: list[_Response]


def upgraded_calibration(fields: object) -> Calibration:
    old = msgspec.convert(fields, _Calibration)
    is_general = old.centre and old.prior.mean >= _UNKNOWN_SITE_SHIFT
    if any(response.fill < 1 for response in old.responses):
        raise msgspec.ValidationError("a fill is less than 1")
    new = Calibration(
        old.centre,
        Tail(0, max(_TAIL_SCALE * old.ordinary, old.prior.deviation), old.ordinary),
        [response.upgraded(old.ordinary) for response in old.responses],
        old.prior.mean - (_UNKNOWN_SITE_SHIFT if is_general else 0),
    )
    return msgspec.convert(msgspec.to_builtins(new), Calibration)  # which checks every range
