"""Each code's schedule, which the administrator seals for a group's terminals."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from heagg.codes import Layout
from heagg.errors import ProtocolError
from heagg.people.details import Schedule
from heagg.people.schedules import is_open, local_time
from heagg.protocol.encoding import Record
from heagg.protocol.header import Header
from heagg.protocol.keys import derive
from heagg.protocol.padding import open_padded, seal_padded

_PLACE = np.dtype("<u4")
_SMALLEST_TABLE = 2**10


class Timetable(Record, frozen=True):
    """The distinct schedules of a group, and the place of each code's among them."""

    time_zone: str = ""
    schedules: Sequence[Schedule] = ()
    places: bytes = b""

    def closed_codes(self, moment: float) -> NDArray[np.intp]:
        """Give the codes whose members may not come in at this Unix time."""
        now = local_time(self.time_zone, moment)
        is_closed = np.array([not is_open(each, now) for each in self.schedules], bool)
        return np.flatnonzero(is_closed[np.frombuffer(self.places, _PLACE)])


def seal_timetable(mask_key: bytes, layout: Layout, time_zone: str) -> bytes:
    """Encrypt a group's schedules. The padding hides whether it has a few, or none."""
    numbers: dict[Schedule, int] = {}
    places = []
    for code in layout.codes:
        [schedule] = {member.details.schedule for member in code}
        places.append(numbers.setdefault(schedule, len(numbers)))
    timetable = Timetable(time_zone, list(numbers), np.array(places, _PLACE).tobytes())
    smallest = _SMALLEST_TABLE + len(timetable.places)
    return seal_padded(derive(mask_key, "schedules"), timetable, smallest)


def open_timetable(mask_key: bytes, header: Header) -> Timetable:
    if not header.sealed_timetable:  # a header of format 1
        return Timetable()
    key, what = derive(mask_key, "schedules"), f"the timetable of {header.name!r}"
    timetable = open_padded(key, header.sealed_timetable, Timetable, what)
    if len(timetable.places) != header.codes * _PLACE.itemsize:
        raise ProtocolError(f"{what} is for another number of codes")
    return timetable
