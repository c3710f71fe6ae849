"""What keeps a stored group from today's false-accept guarantee."""

from collections.abc import Iterator, Sequence

import numpy as np

from heagg.admin.group import Group
from heagg.codes import Rule
from heagg.codes.calibration.cohort import known_lengths
from heagg.people.names import shortened_list

_NAMED = 10


def shortcomings(name: str, group: Group, rule: Rule) -> Iterator[tuple[str, str]]:
    """Give each finding with its remedy."""
    model, members = group.model, group.members
    if rule.growth is None:
        yield (
            "it has the thresholds of version 1, under which one poor photo lets strangers in",
            f"run `heagg migrate {name}`, with --model if the group has a model of its own",
        )
    elif model.version == 1 and model.descriptor.is_sface:
        yield (
            "its model is from version 1, and makes more of what cameras change than today's",
            f"`heagg migrate {name}` moves it to the default model",
        )
    if not (members and model.descriptor.is_sface):
        return
    photos = np.concatenate([member.descriptors for member in members])
    owners = np.repeat([m.name for m in members], [len(m.descriptors) for m in members])
    remedy = f"enrol their photos with `heagg enroll {name} --replace`"
    if len(poor := owners[model.recognisability(photos) <= 0]):
        yield f"these members need a new photo: {_listed(poor.tolist())}", remedy
    if len(unchecked := owners[np.isnan(known_lengths(photos))]):
        cause = "the descriptors of these members have lost their length, so a poor photo is unseen"
        yield f"{cause}: {_listed(unchecked.tolist())}", remedy


def _listed(names: Sequence[str]) -> str:
    return shortened_list(sorted(set(names)), _NAMED)
