"""Taking members out of groups, and checking that their faces are gone."""

import difflib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from heagg.admin.drafts import rearranged
from heagg.admin.group import Group
from heagg.admin.kept_out import KeptOut
from heagg.admin.members import MemberIndex, refuse_namesakes
from heagg.admin.repository import Repository, for_each_group
from heagg.codes import Member, Model
from heagg.codes.confusions import find_same_faces
from heagg.errors import HeaggError, NotFoundError
from heagg.people import name_key


@dataclass
class Receipt:
    """Who was erased from each group, and what became of the search for their faces.

    They were `compared` with so many members. `still_in` names entries that have such a face, and
    `twins` those that were vouched for. `unchecked` groups describe faces with another network.
    """

    removed: dict[str, list[str]]
    compared: int = 0
    still_in: list[str] = field(default_factory=list)
    twins: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    time: datetime = field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))


class StillInError(HeaggError):
    """The names were removed, as `receipt` says, but their faces are in under others."""

    receipt: Receipt


def remove(repository: Repository, name: str, names: Sequence[str]) -> Receipt:
    def attempt() -> tuple[Group, list[Member]]:
        group = repository.read(name)
        found = find_members({name: group}, names)
        if unknown := [text for text, members in found.items() if not members]:
            present = {name_key(member.name): member.name for member in group.members}
            close = difflib.get_close_matches(name_key(unknown[0]), present, 1)
            raise NotFoundError(
                f"{name!r} has no member named {', '.join(unknown)}",
                "nobody was removed" + (f"; did you mean {present[close[0]]}?" if close else ""),
            )
        return _drop(repository, name, group, names)

    return _checked({name: repository.retry_on_conflict(attempt)})


def remove_everywhere(repository: Repository, names: Sequence[str]) -> Receipt:
    expected, read = repository.connection.history.live_groups(), {}
    for name in repository.versions():
        with suppress(HeaggError):  # it is read again, and reported, after the others are done
            read[name] = repository.read(name)
    found = find_members(read, names)
    results = for_each_group(
        repository,
        lambda name: _drop(repository, name, read.pop(name, None) or repository.read(name), names),
    )
    removed = {group: [m.name for m in gone] for group, (_, gone) in results.items() if gone}
    done = [f"{group}: removed {', '.join(each)}" for group, each in removed.items()]
    repository.refuse_hidden(expected - results.keys(), *done)
    receipt = _checked(results)
    if unknown := [text for text, members in found.items() if not members]:
        hint = "the others were removed" if removed else "`heagg members GROUP` lists the names"
        raise NotFoundError(f"no group has a member named {', '.join(unknown)}", hint)
    return receipt


def find_members(groups: Mapping[str, Group], names: Sequence[str]) -> dict[str, list[Member]]:
    """Give the members whom each name or ID means, or refuse one that could mean two people."""
    indexes = [MemberIndex(group.members) for group in groups.values()]
    found = {text: [member for index in indexes for member in index.find(text)] for text in names}
    for text, members in found.items():
        refuse_namesakes(text, members)
    return found


def check_faces(
    receipt: Receipt, name: str, model: Model, leavers: Sequence[Member], members: Sequence[Member]
) -> None:
    """Note on the receipt each of these members of a group who has a leaver's face."""
    for leaver, member in find_same_faces(model, leavers, members):
        are_twins = leaver.details.is_lookalike and member.details.is_lookalike
        notes = receipt.twins if are_twins else receipt.still_in
        if (note := f"the face of {leaver.name} is still in {name!r}, as {member.name}") not in notes:
            notes.append(note)


def _drop(
    repository: Repository, name: str, group: Group, names: Sequence[str]
) -> tuple[Group, list[Member]]:
    found = find_members({name: group}, names)
    leavers = dict.fromkeys(member for members in found.values() for member in members)
    if not leavers:
        return group, []
    staying = [member for member in group.members if member not in leavers]
    draft = rearranged(KeptOut(repository.key, group).adding(leavers), staying, group)
    repository.write(name, draft, group.version, group)
    return draft, list(leavers)


def _checked(results: Mapping[str, tuple[Group, list[Member]]]) -> Receipt:
    """Look for every removed face in every group of the removal's scope."""
    faces: dict[str, dict[bytes, Member]] = {}  # by network; groups often hold the same photos
    for group, leavers in results.values():
        for leaver in leavers:
            of_network = faces.setdefault(group.model.descriptor.sha256, {})
            of_network.setdefault(leaver.descriptors.tobytes(), leaver)
    receipt = Receipt({name: [m.name for m in gone] for name, (_, gone) in results.items() if gone})
    for name, (group, _) in results.items():
        if comparable := faces.get(group.model.descriptor.sha256):
            check_faces(receipt, name, group.model, [*comparable.values()], group.members)
            receipt.compared += len(group.members)
        else:
            receipt.unchecked.append(name)
    if receipt.still_in:
        hint = "the names given were removed; remove those too, unless they are other people"
        error = StillInError("\n".join(receipt.still_in), hint)
        error.receipt = receipt
        raise error
    return receipt
