"""Taking members out of groups, and checking that their faces are gone."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Self

from heagg.admin.drafts import rearranged
from heagg.admin.group import Group
from heagg.admin.kept_out import EVERYWHERE, KeptOut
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
    def attempt() -> None:
        group = repository.read(name)
        refuse_unknown(name, group, find_members({name: group}, names), "nobody was removed")
        removal.drop(name, group)

    with _Removal(repository, names).checked() as removal:
        repository.retry_on_conflict(attempt)
    return removal.receipt


def remove_everywhere(repository: Repository, names: Sequence[str]) -> Receipt:
    expected, read = repository.connection.history.live_groups(), dict[str, Group]()
    for name in repository.versions():
        with suppress(HeaggError):  # it is read again, and reported, after the others are done
            read[name] = repository.read(name)
    found = find_members(read, names)

    def latest(name: str) -> Group:
        return read.pop(name) if name in read else repository.read(name)

    with _Removal(repository, names, EVERYWHERE).checked() as removal:
        changed = for_each_group(repository, lambda name: removal.drop(name, latest(name)))
        done = [f"{group}: removed {', '.join(each)}" for group, each in changed.items() if each]
        repository.refuse_hidden(expected - changed.keys(), *done)
        if unknown := [text for text, members in found.items() if not members]:
            hint = "the others were removed" if done else "`heagg members GROUP` lists the names"
            raise NotFoundError(f"no group has a member named {', '.join(unknown)}", hint)
    return removal.receipt


def refuse_unknown(name: str, group: Group, found: Mapping[str, list[Member]], hint: str) -> None:
    if unknown := [text for text, members in found.items() if not members]:
        present = {name_key(member.name): member.name for member in group.members}
        close = difflib.get_close_matches(name_key(unknown[0]), present, 1)
        raise NotFoundError(
            f"{name!r} has no member named {', '.join(unknown)}",
            hint + (f"; did you mean {present[close[0]]}?" if close else ""),
        )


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
        note = f"the face of {leaver.name} is still in {name!r}, as {member.name}"
        if note not in notes:
            notes.append(note)


class _Removal:
    """Drops people from the groups of one scope, and then looks for their faces in all of them."""

    def __init__(self, repository: Repository, names: Sequence[str], *notes: str) -> None:
        self._repository, self._names, self._notes = repository, names, notes
        self._outcomes: dict[str, tuple[Model, list[Member], list[Member]]] = {}

    def drop(self, name: str, group: Group) -> list[str]:
        found = find_members({name: group}, self._names)
        leavers = {member: self._notes for members in found.values() for member in members}
        staying = [member for member in group.members if member not in leavers]
        self._outcomes[name] = group.model, list(leavers), staying
        if leavers:
            draft = rearranged(KeptOut(self._repository.key, group).adding(leavers), staying, group)
            self._repository.write(name, draft, group.version, group)
        return [leaver.name for leaver in leavers]

    @contextmanager
    def checked(self) -> Iterator[Self]:
        """Check the faces even after an error, since a second try would no longer have them."""
        try:
            yield self
        except HeaggError as error:
            error.args = ("\n".join([str(error), *self.receipt.still_in]),)
            raise
        if self.receipt.still_in:
            hint = "the names given were removed; remove those too, unless they are other people"
            failure = StillInError("\n".join(self.receipt.still_in), hint)
            failure.receipt = self.receipt
            raise failure

    @cached_property
    def receipt(self) -> Receipt:
        receipt = Receipt({})
        faces: dict[str, dict[bytes, Member]] = {}  # by network; groups often hold the same photos
        for name, (model, leavers, _) in self._outcomes.items():
            for leaver in leavers:
                receipt.removed.setdefault(name, []).append(leaver.name)
                faces.setdefault(model.descriptor.sha256, {})[leaver.descriptors.tobytes()] = leaver
        for name, (model, _, staying) in self._outcomes.items():
            if comparable := faces.get(model.descriptor.sha256):
                check_faces(receipt, name, model, [*comparable.values()], staying)
                receipt.compared += len(staying)
            else:
                receipt.unchecked.append(name)
        return receipt
