"""Carrying out an enrolment."""

import time
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, date, datetime

from heagg.admin.drafts import rearranged
from heagg.admin.enrolment import guards
from heagg.admin.enrolment.changes import (
    Change,
    Comparison,
    applied,
    change_for,
    compare,
    has_same_files,
)
from heagg.admin.enrolment.request import HAD_LIMITS, KEPT_OUT, Enrolment, EnrolmentError, Request
from heagg.admin.group import Group
from heagg.admin.kept_out import LIMITS, KeptOut, with_kept_out
from heagg.admin.members import Albums, ruled_out
from heagg.admin.removal import Receipt, check_faces
from heagg.admin.repository import Repository
from heagg.codes import Member, find_confusions, forecast
from heagg.codes.confusions import most_compared
from heagg.errors import InputError
from heagg.faces import Progress
from heagg.people import name_key
from heagg.people.badges import settle_badges
from heagg.people.names import clean_id
from heagg.people.schedules import local_time
from heagg.protocol.terminal import open_rule

_MOST_UNCLEAR = 20  # rows named in one error


def enrol(
    repository: Repository, name: str, request: Request, progress: Progress | None
) -> Enrolment:
    for person in request.people:
        given = {key: value for key, value in person.fields.items() if value is not None}
        person.fields = person.fields | {**request.schedule} | given
    albums = Albums(request.descriptors, progress)
    return repository.retry_on_conflict(lambda: _Attempt(repository, name, request, albums).run())


class _Attempt:
    """One try at an enrolment, against the version of the group that it has read."""

    def __init__(self, repository: Repository, name: str, request: Request, albums: Albums) -> None:
        self.repository, self.name, self.request, self.albums = repository, name, request, albums
        self.old = repository.find(name)
        self.draft = request.options.applied(self.old)
        self.today: date = local_time(self.draft.settings.time_zone, time.time()).date()
        self.listed = self._compared()
        self.problems: list[InputError] = []
        self.warnings: list[str] = []
        self.suspects: list[str] = []

    def run(self) -> Enrolment:
        guards.refuse_mismatch(self.repository, self.name, self.draft, self.old)
        if (until := self.request.schedule.get("until")) and until < self.today:
            raise InputError(f"the end date {until} is past", "remove a leaver instead")
        takes_badges = self.draft.settings.takes_badges
        if settle_badges(self.request.people, takes_badges) and not takes_badges:
            self.warnings.append("the list's badges were ignored; pass --badges to require them")
        arrivals = self._arrivals()
        leavers = [Change(member, None) for member in self.listed.leavers]
        absent = [Change(member, None) for member in self.listed.absent if self.request.sync]
        arrivals = self._without_confusions(arrivals, leavers + absent)
        changes = arrivals + leavers + absent
        if self.old and self.listed.absent and not self.request.sync:
            guards.refuse_misplaced_expiry(self.name, self.draft, self.old, changes)
        # Whatever else is wrong with a list, its leavers must go tonight.
        urgent = [c for c in changes if c.before] if self.request.sync else leavers
        size = len(self.draft.members)  # a row that is marked as gone needs no confirmation
        if drop := guards.unconfirmed_drop(arrivals + absent, size, self.request.max_removals):
            cause = f"this would remove {drop:,} of the {size:,} members of {self.name!r}"
            hint = f"if the list is whole, pass --max-removals {drop}"
            if not self.request.dry_run:
                raise self._stop(leavers, [InputError(cause)], hint, drop=drop)
            self.warnings.append(f"{cause}, and needs --max-removals {drop}")
        if unclear := [person.unclear for person in self.request.people if person.unclear]:
            raise self._stop(urgent, unclear[:_MOST_UNCLEAR], unclear[0].hint)
        can_skip = any(
            change.before is not change.after
            or (change.after and not change.errors and change.after.name not in self.suspects)
            for change in changes
        )
        if self.problems and not (self.request.skip_bad and can_skip):
            raise self._stop(urgent, self.problems, _hint(self.problems, can_skip), can_skip)
        try:
            result = self._save(self.draft, changes)
        except InputError as error:
            if not any(change.before is not change.after for change in urgent):
                raise
            raise self._stop(urgent, [error], error.hint) from None
        if result.receipt and result.receipt.still_in:
            hint = "remove those entries too, unless they should stay"
            raise self._stop([], [], hint, done=result)
        return result

    def _compared(self) -> Comparison:
        """A row that does not say whose it is keeps only the members whom it could mean."""
        people = self.request.people
        identified = [person for person in people if not person.is_unidentified]
        listed = compare(self.draft.members, identified, self.today)
        staying = [person for person in people if person.is_unidentified and not person.departure]
        listed.absent = ruled_out(listed.absent, staying)
        return listed

    def _arrivals(self) -> list[Change]:
        """Give a change for each listed person who may come in. Only new files are described."""
        self._apply_kept_out()
        replaces, hashes = self.request.replace or self.request.sync, self.albums.hashes
        new = [
            person
            for person, known in self.listed.present
            if person.errors or not (known and has_same_files(known, hashes(person), replaces))
        ]
        albums, now = self.albums.describe(self.draft.model, new), int(time.time())
        changes = [
            change_for(each, known, albums.get(each.label), hashes(each), replaces, self.today, now)
            for each, known in self.listed.present
        ]
        self.problems += [error for change in changes for error in change.errors]
        return changes

    def _apply_kept_out(self) -> None:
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
            found = set() if known else kept_out.matching(person, self.albums.hashes(person))
            limits = list(map(kept_out.limits, found))
            is_barred = any(not each or each - person.fields.keys() for each in limits)
            if is_barred and person.label not in readmitted:
                self.listed.left_out[person.label] = HAD_LIMITS if all(limits) else KEPT_OUT
            else:
                present.append((person, known))
                entries -= found
        self.listed.present, self.draft = present, with_kept_out(self.draft, entries)

    def _without_confusions(self, arrivals: list[Change], others: list[Change]) -> list[Change]:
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

    def _stop(
        self,
        urgent: list[Change],
        errors: list[InputError],
        hint: str | None,
        can_skip: bool = False,
        drop: int = 0,
        done: Enrolment | None = None,
    ) -> EnrolmentError:
        """Make the changes that cannot wait, under the old settings, and give the error."""
        if self.old and any(change.before is not change.after for change in urgent):
            done = self._save_most(self.old, urgent)
        still_in = done.receipt.still_in if done and done.receipt else []
        error = EnrolmentError([*errors, *map(InputError, still_in)], hint)
        error.done, error.suspects, error.drop = done, self.suspects, drop
        error.can_skip = can_skip
        return error

    def _save_most(self, old: Group, changes: list[Change]) -> Enrolment:
        """Save these changes; failing that, all but new badges; failing that, the removals."""
        if old.settings.takes_badges:
            with suppress(InputError):
                return self._save(old, changes)
        with suppress(InputError):
            return self._save(old, [change.with_old_badge() for change in changes])
        return self._save(old, [change for change in changes if change.removes])

    def _save(self, draft: Group, changes: list[Change]) -> Enrolment:
        old, repository = self.old, self.repository
        changes = [change for change in changes if change.before is not change.after]
        added = [change.after.name for change in changes if change.after and not change.before]
        removed = [change.before for change in changes if change.before and not change.after]
        members = applied(draft.members, changes)
        if not (old or members):
            reasons = "; ".join(f"{who}: {why}" for who, why in [*self.listed.left_out.items()][:3])
            raise InputError(f"there is nobody to enrol ({reasons})")
        is_changed = bool(changes) or not (old and draft.is_set_up_as(old))
        if is_changed or not (old and old.stored):
            draft = rearranged(draft, members, old)
            rule = draft.fit_rule()
        else:
            rule = open_rule(repository.key.mask_key(old.stored.epoch), old.stored)
        expected = forecast(draft.model, draft.layout, rule)
        if old and added:
            guards.refuse_lockout(self.name, draft, old, expected.rejection_rate)
        seconds, receipt = draft.settings.valid_seconds, None
        if (is_changed or seconds) and not self.request.dry_run:
            if limited := self._unlisted_limits(removed):
                draft = KeptOut(repository.key, draft).adding(limited)
            repository.write(self.name, draft, draft.version, old, rule, self.albums.progress)
            receipt = self._receipt(draft, changes, set(added)) if removed else None
        return Enrolment(
            group=self.name,
            added=added,
            updated=[change.after.name for change in changes if change.after and change.updates],
            removed=sorted(member.name for member in removed),
            members=len(members),
            codes=len(draft.layout.codes),
            far=draft.settings.far,
            rejection_rate=expected.rejection_rate,
            advice=expected.advice,
            skipped=[str(problem) for problem in self.problems] if self.request.skip_bad else [],
            warnings=self.warnings,
            left_out=self.listed.left_out,
            expires=datetime.fromtimestamp(int(time.time()) + seconds, UTC) if seconds else None,
            time_zone=draft.settings.time_zone or None,
            receipt=receipt,
        )

    def _unlisted_limits(self, leavers: list[Member]) -> dict[Member, list[str]]:
        """Give the limits that leavers would be free of, if a list like this brought them back."""
        unlisted = [key for key in LIMITS if not any(key in p.fields for p in self.request.people)]
        return {
            member: limits
            for member in leavers
            if (limits := [key for key in unlisted if getattr(member.details.schedule, key)])
        }

    def _receipt(self, group: Group, changes: list[Change], added: set[str]) -> Receipt:
        """Check the leavers' faces. One who is merely absent may be a newcomer, renamed."""
        removed = dict.fromkeys(c.before for c in changes if c.before and not c.after)
        earlier = [member for member in group.members if member.name not in added]
        receipt = Receipt(
            {self.name: sorted(member.name for member in removed)}, len(group.members)
        )
        for leavers, members in (
            (self.listed.leavers, group.members),
            (self.listed.absent, earlier),
        ):
            gone = [member for member in leavers if member in removed]
            check_faces(receipt, self.name, group.model, gone, members)
        return receipt


def _hint(errors: list[InputError], can_skip: bool) -> str:
    hints = {error.hint for error in errors}
    fix = (hints.pop() if len(hints) == 1 else None) or "fix or remove what is named"
    return f"{fix}, or pass --skip-bad to enrol the rest" if can_skip else fix
