"""Why a member's photo is rejected, worked out in the clear from the roster."""

import time
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from heagg.admin.group import Group
from heagg.admin.removal import find_members, refuse_unknown
from heagg.admin.repository import Repository
from heagg.codes import Layout, Member, Probe, Rule, encode
from heagg.codes.badges import badge_code
from heagg.codes.members import templates
from heagg.codes.network import Floats, unit
from heagg.errors import PhotoError
from heagg.faces import Describer, Source
from heagg.people.schedules import is_open, local_time

type Cause = Literal[
    "none", "closed", "new photo", "enrolled photos", "crowded code", "different look"
]

_POOR = 0.75  # in recognisability
_RETAKE = "Take it again: sharp, evenly lit, facing the camera and with nothing over the face."
_ADD_PHOTOS = "Enrol two or three more photos of them, at best from the door's own camera."


@dataclass(frozen=True)
class Explanation:
    """Whether a photo opens this member's own code now, the cause if not, and what would help.

    `cosine` is to the mean of the enrolled photos. The face matches from a `score` of 0.5. Both
    are None for a photo that is refused.
    """

    accepted: bool
    cause: Cause
    summary: str
    advice: tuple[str, ...]
    cosine: float | None = None
    score: float | None = None


def explain(repository: Repository, name: str, who: str, photo: Source) -> Explanation:
    group = repository.read_with_retries(name)
    found = find_members({name: group}, [who])
    refuse_unknown(name, group, found, "only a member's rejection can be explained")
    member = found[who][0]
    try:
        descriptor = Describer(group.model.descriptor).describe(photo)
    except PhotoError as refusal:
        if not refusal.flaw:
            raise
        advice = f"{(refusal.hint or _RETAKE).capitalize().removesuffix('.')}."
        return Explanation(False, "new photo", f"The new photo is at fault: {refusal}.", (advice,))
    assert group.stored
    return _Explainer(group, repository.rule(group.stored), member, descriptor).explanation()


class _Explainer:
    def __init__(self, group: Group, rule: Rule, member: Member, descriptor: Floats) -> None:
        self.group, self.rule, self.member, self.descriptor = group, rule, member, descriptor
        self.probe = (model := group.model).probe(descriptor)
        if badge := member.details.badge:
            query = badge_code(model.positions(descriptor[None]), [badge], model.bits)
            self.probe = replace(self.probe, query=query)
        self.cosine = float(templates([member])[0] @ unit(descriptor))
        self.score = self._score(group.layout, rule, self.probe)

    def explanation(self) -> Explanation:
        return self._why_closed() or self._why_rejected()

    def _finding(self, cause: Cause, summary: str, *advice: str) -> Explanation:
        return Explanation(cause == "none", cause, summary, advice, self.cosine, self.score)

    def _why_closed(self) -> Explanation | None:
        header, now = self.group.stored, time.time()
        face = "The face matches, but" if self.score >= 0.5 else "The face does not match, and"
        if header and header.has_expired:
            return self._finding(
                "closed", f"{face} the group has expired.", "Renew it with `heagg rotate`."
            )
        if not is_open(
            self.member.details.schedule, local_time(self.group.settings.time_zone, now)
        ):
            summary = f"{face} {self.member.name} is outside their dates or hours."
            return self._finding(
                "closed", summary, "See them with `heagg member`; `heagg schedule` sets them."
            )
        return None

    def _why_rejected(self) -> Explanation:
        model, layout, name = self.group.model, self.group.layout, self.member.name
        if self.score >= 0.5:
            return self._finding(
                "none",
                f"This photo is accepted as {name}.",
                "If a door still rejects them, try a picture from its camera, and check its "
                "clock, its groups, the badge and the spoof check.",
            )
        new = model.recognisability(self.descriptor[None])[0]
        enrolled = model.recognisability(self.member.descriptors).mean()
        if enrolled < _POOR:
            return self._finding(
                "enrolled photos",
                "The enrolled photos are at fault: they are too poor to tell people apart.",
                "Enrol sharp, well-lit photos in their place, with --replace.",
                *[f"The new photo is poor too. {_RETAKE}"] * bool(new < _POOR),
            )
        if new < _POOR or self._score(layout, self.rule, replace(self.probe, risk=0.0)) >= 0.5:
            summary = "The new photo is at fault: it is too poor to tell people apart."
            return self._finding("new photo", summary, _RETAKE)
        if self._has_odd_photo():
            summary = f"The enrolled photos are at fault: one of them does not look like {name}."
            return self._finding(
                "enrolled photos",
                summary,
                "Check them, and enrol the right ones with --replace.",
            )
        alone = replace(self.group, layout=Layout(tuple(zip(layout.members)), layout.offset))
        if self._score(alone.layout, alone.fit_rule(), self.probe) >= 0.5:
            return self._finding(
                "crowded code",
                f"The photos match, but too weakly for a code that {name} shares with others.",
                _ADD_PHOTOS,
                "With --members-per-code 1 this photo would be accepted.",
            )
        is_same = self.cosine >= model.descriptor.same_person
        return self._finding(
            "different look",
            "The photos are usable, but differ too much, as in age, pose or light."
            if is_same
            else f"The photos are usable, but the new one does not look like {name}'s.",
            *["Make sure that it shows them, and that the right photos were enrolled."]
            * (not is_same),
            _ADD_PHOTOS,
        )

    def _has_odd_photo(self) -> bool:
        """Whether the new photo matches one enrolled photo that another does not match."""
        photos, same = unit(self.member.descriptors), self.group.model.descriptor.same_person
        cosines = photos @ unit(self.descriptor)
        nearest = photos[cosines.argmax()]
        return bool(cosines.max() >= same and (np.maximum(cosines, photos @ nearest) < same).any())

    def _score(self, layout: Layout, rule: Rule, probe: Probe) -> float:
        index = next(n for n, code in enumerate(layout.codes) if self.member in code)
        product = encode(self.group.model, layout, [index]).astype(np.int64) @ probe.query
        cutoffs = rule.cutoffs(probe)
        return rule.decide(product, cutoffs[[index]]).score
