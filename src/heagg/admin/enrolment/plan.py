"""Working out what a list changes in a group, and whom it may not bring in."""

import time
from collections.abc import Collection
from datetime import date

from heagg.admin.enrolment.changes import (
    Change,
    ListDiff,
    applied,
    change_for,
    compare,
    has_same_files,
    ruled_out,
)
from heagg.admin.enrolment.photos import PhotoCache
from heagg.admin.enrolment.request import HAD_LIMITS, KEPT_OUT, Request
from heagg.admin.kept_out import LIMITS, KeptOut, with_kept_out
from heagg.admin.repository import Repository
from heagg.codes import Member, find_confusions
from heagg.codes.confusions import most_compared
from heagg.errors import InputError
from heagg.people import name_key
from heagg.people.names import clean_id
from heagg.people.schedules import local_time


class Plan:
    """A request, set against the group as it is now. It gathers problems, and saves nothing."""

    def __init__(
        self, repository: Repository, name: str, request: Request, cache: PhotoCache
    ) -> None:
        self.repository, self.name, self.request, self.cache = repository, name, request, cache
        self.old = repository.find(name)
        self.draft = request.options.applied(self.old)
        self.today: date = local_time(self.draft.settings.time_zone, time.time()).date()
        self.listed = self._compared()
        self.problems: list[InputError] = []
        self.warnings: list[str] = []
        self.suspects: list[str] = []

    def _compared(self) -> ListDiff:
        """Compare the list with the roster. A row with no clear identity keeps whom it may mean."""
        people = self.request.people
        identified = [person for person in people if not person.is_unidentified]
        listed = compare(self.draft.members, identified, self.today)
        staying = [person for person in people if person.is_unidentified and not person.departure]
        listed.absent = ruled_out(listed.absent, staying)
        return listed

    def arrivals(self) -> list[Change]:
        """Give a change for each listed person who may come in. Only new files are described."""
        self._apply_kept_out()
        replaces, hashes = self.request.replace or self.request.sync, self.cache.hashes
        new = [
            person
            for person, known in self.listed.present
            if person.errors or not (known and has_same_files(known, hashes(person), replaces))
        ]
        albums, now = self.cache.describe(self.draft.model, new), int(time.time())
        changes = [
            change_for(each, known, albums.get(each.label), hashes(each), replaces, self.today, now)
            for each, known in self.listed.present
        ]
        self.problems += [error for change in changes for error in change.errors]
        return changes

    def _apply_kept_out(self) -> None:
        """Leave out the newcomers whom an entry bars, and drop the entries of the others."""
        request, entries = self.request, self.draft.settings.kept_out
        readmitted = self._labels(request.readmit)
        if all(known for _, known in self.listed.present):
            return
        others = self.repository.kept_out_of_others(self.name if self.old else None)
        if not (entries or others):
            return
        if len(request.people) == 1 and not (request.sync or request.people[0].row):
            readmitted.add(request.people[0].label)  # enrolling someone alone is meant for them
        kept_out, present = KeptOut(self.repository.key, self.draft, others), []
        for person, known in self.listed.present:
            found = set() if known else kept_out.matching(person, self.cache.hashes(person))
            limits = list(map(kept_out.limits, found))
            is_barred = any(not each or each - person.fields.keys() for each in limits)
            if is_barred and person.label not in readmitted:
                self.listed.left_out[person.label] = HAD_LIMITS if all(limits) else KEPT_OUT
            else:
                present.append((person, known))
                entries -= found
        self.listed.present, self.draft = present, with_kept_out(self.draft, entries)

    def without_confusions(self, arrivals: list[Change], others: list[Change]) -> list[Change]:
        """Refuse the new photos of whoever seems to be two people, or to have a second name."""
        members = applied(self.draft.members, arrivals + others)
        changed = {change.after.name for change in arrivals if change.after and change.has_new_face}
        vouched, twins = self._labels(self.request.vouch), set[str]()
        known_twins = {member.name for member in members if member.details.is_lookalike}
        vouched |= {m.name for person, m in self.listed.present if m and person.label in vouched}
        for confusion in find_confusions(self.draft.model, members, changed):
            names, is_pair = set(confusion.names), len(confusion.names) > 1
            if names & vouched or (is_pair and names <= known_twins):
                twins |= names - known_twins if is_pair else set()
            else:
                self.suspects += sorted(names & changed)
                hint = "correct the photos, or pass --vouch NAME if they are right, as for twins"
                self.problems.append(InputError(str(confusion), hint))
        if len(changed) > (most := most_compared(len(members))):
            self.warnings.append(
                f"only {most:,} of {len(changed):,} changed members were checked for a second "
                f"name; enrol {most:,} at a time to have all of them checked"
            )
        suspects = set(self.suspects)
        kept = [c.refused() if c.after and c.after.name in suspects else c for c in arrivals]
        kept += [Change(member, member) for member in self.listed.absent if member.name in twins]
        return [
            Change(c.before, c.after.with_details(is_lookalike=True))
            if c.after and c.after.name in twins
            else c
            for c in kept
        ]

    def _labels(self, names: Collection[str]) -> set[str]:
        """Give the listed people whom these names or IDs mean."""
        if not names:
            return set()
        keys = {name_key(form): name for name in names for form in (name, clean_id(name))}
        found = [
            (keys[key], person.label)
            for person in self.request.people
            for key in map(name_key, (person.label, person.name, person.id or ""))
            if key in keys
        ]
        # No error, since a nightly script must go on after that person has left.
        for unknown in sorted(set(names) - {name for name, _ in found}):
            self.warnings.append(f"{unknown} is not among the people to enrol")
        return {label for _, label in found}

    def unlisted_limits(self, leavers: list[Member]) -> dict[Member, list[str]]:
        """Give the limits that leavers would be free of, if a list like this brought them back."""
        unlisted = [key for key in LIMITS if not any(key in p.fields for p in self.request.people)]
        return {
            member: limits
            for member in leavers
            if (limits := [key for key in unlisted if getattr(member.details.schedule, key)])
        }
