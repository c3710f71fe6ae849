"""Active authentication: following the face in front of a device. Nothing leaves the device."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from heagg.errors import PhotoError
from heagg.faces import Describer, Source
from heagg.liveness import Detector
from heagg.terminal.spoof_check import describe_if_live
from heagg.watch.presence import Presence, State
from heagg.watch.profile import Floats, Profile, one_person

ENROLLED_FRAMES, ENROLMENT_SECONDS = 20, 30


@dataclass(frozen=True)
class Event:
    state: State
    seconds: float
    frame: int  # among those that were looked at, from 0


def follow(
    frames: Iterable[tuple[float, Source]],
    profile: Profile,
    detector: Detector | None = None,
    presence: Presence | None = None,
) -> Iterator[Event]:
    """Give an event for each signal. A frame that shows no one clear face counts as empty."""
    describer, presence = Describer(), presence or Presence()
    for number, (seconds, frame) in enumerate(frames):
        try:
            face = describe_if_live(describer, frame, detector)
        except PhotoError:
            state = presence.nobody(seconds)
        else:
            if face is None:
                state = presence.spoof(seconds)
            else:
                state = presence.face(seconds, float(profile.score(face)))
        if state:
            yield Event(state, seconds, number)


def film_user(frames: Iterable[tuple[float, Source]]) -> Floats:
    """The descriptors of the first frames that show a face."""
    faces = []
    for _, frame in itertools.takewhile(lambda each: each[0] < ENROLMENT_SECONDS, frames):
        with suppress(PhotoError):
            faces.append(Describer().describe(frame))
        if len(faces) == ENROLLED_FRAMES:
            break
    return one_person(np.array(faces))
