"""Enrolling people, and making a group equal a list."""

import os
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from heagg.admin.changes import Change, Comparison, applied, change_for, compare, has_same_files
from heagg.admin.drafts import Options, rearranged
from heagg.admin.group import Group
from heagg.admin.kept_out import KeptOut, with_kept_out
from heagg.admin.members import Albums
from heagg.admin.removal import Receipt, check_faces
from heagg.admin.repository import Repository
from heagg.codes import find_confusions, forecast
from heagg.codes.confusions import most_compared
from heagg.errors import BadFilesError, InputError, ModelError
from heagg.faces import Maker, Progress
from heagg.people import Person, name_key
from heagg.people.names import clean_id
from heagg.people.schedules import local_time
from heagg.protocol.terminal import open_rule

_RUINOUS = 0.5  # the share of members' photos rejected
_USUAL_DROP, _USUAL_DROP_SHARE = 5, 0.1  # more leavers than both need a confirmation
_MOST_UNCLEAR = 20  # rows named in one error
KEPT_OUT = "they were removed by hand"


@dataclass(frozen=True)
class Request:
    """What an enrolment is asked to do. `Admin.enroll` describes the fields."""

    people: Sequence[Person]
    options: Options
    schedule: Mapping[str, Any]
    replace: bool
    sync: bool
    skip_bad: bool
    dry_run: bool
    max_removals: int | None
    vouch: Collection[str]
    readmit: Collection[str]
    descriptors: Maker | None


@dataclass(frozen=True)
class Enrolment:
    """What changed, or in a dry run what would.

    `skipped` names the inputs that could not be used. `left_out` gives the listed people who may
    not come in, each with the reason. `time_zone` is that of the members' dates and hours, if any.
    """

    group: str
    added: list[str]
    updated: list[str]
    removed: list[str]
    members: int
    codes: int
    far: float
    rejection_rate: float
    advice: str | None
    skipped: list[str]
    warnings: list[str]
    left_out: dict[str, str] = field(default_factory=dict)
    expires: datetime | None = None
    time_zone: str | None = None
    receipt: Receipt | None = None


class EnrolmentError(BadFilesError):
    """An enrolment was stopped. `done` has the changes to known members that were made anyway.

    `suspects` are the names to vouch for, and `drop` the removals to allow, for it to go through.
    """

    done: Enrolment | None = None
    suspects: Sequence[str] = ()
    drop: int = 0
    can_skip: bool = False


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
        self.listed: Comparison = compare(self.draft.members, request.people, self.today)
        self.problems: list[InputError] = []
        self.warnings: list[str] = []
        self.suspects: list[str] = []

    def run(self) -> Enrolment:
        self._refuse_mismatch()
        arrivals = self._arrivals()
        leavers = [Change(member, None) for member in self.listed.leavers]
        absent = [Change(member, None) for member in self.listed.absent if self.request.sync]
        arrivals = self._without_confusions(arrivals, leavers + absent)
        changes = arrivals + leavers + absent
        self._refuse_misplaced_expiry(changes)
        # Whatever else is wrong with a list, its leavers must go tonight.
        urgent = [c for c in changes if c.before] if self.request.sync else leavers
        if drop := self._unconfirmed_drop(arrivals + absent):
            cause = f"this would remove {drop:,} of the {len(self.draft.members):,} members"
            hint = f"if the list is whole, pass --max-removals {drop}"
            if not self.request.dry_run:
                raise self._stop(
                    leavers, [InputError(f"{cause} of {self.name!r}")], hint, drop=drop
                )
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
            if not (leavers or absent):
                raise
            raise self._stop(leavers + absent, [error], error.hint) from None
        if result.receipt and result.receipt.still_in:
            hint = "remove those entries too, unless they should stay"
            raise self._stop([], [], hint, done=result)
        return result

    def _arrivals(self) -> list[Change]:
        """Give a change for each listed person who may come in. Only new files are described."""
        self._apply_kept_out()
        replaces, hashes = self.request.replace or self.request.sync, self.albums.hashes
        new = [
            person
            for person, known in self.listed.present
            if person.errors or not (known and has_same_files(known, hashes(person), replaces))
        ]
        albums, now = self.albums.describe(self.draft.model.descriptor, new), int(time.time())
        changes = [
            change_for(each, known, albums.get(each.label), hashes(each), replaces, self.today, now)
            for each, known in self.listed.present
        ]
        self.problems += [error for change in changes for error in change.errors]
        return changes

    def _apply_kept_out(self) -> None:
        request, entries = self.request, self.draft.settings.kept_out
        readmitted = self._labels(request.readmit)
        if not entries:
            return
        if len(request.people) == 1 and not (request.sync or request.people[0].row):
            readmitted.add(request.people[0].label)  # enrolling someone alone is meant for them
        kept_out, present = KeptOut(self.repository.key, self.draft), []
        for person, known in self.listed.present:
            found = set() if known else kept_out.matching(person, self.albums.hashes(person))
            if found and person.label not in readmitted:
                self.listed.left_out[person.label] = KEPT_OUT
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
        if unknown := set(names) - {name for name, _ in found}:
            raise InputError(
                f"{min(unknown)} is not among the people to enrol", "check the spelling"
            )
        return {label for _, label in found}

    def _unconfirmed_drop(self, changes: list[Change]) -> int:
        """Count these removals if they are too many. A row marked as gone needs no confirming."""
        drop = sum(bool(change.before and not change.after) for change in changes)
        members = len(self.draft.members)
        all_but_one = max(members - 1, 1)
        usual = min(max(_USUAL_DROP, _USUAL_DROP_SHARE * members), all_but_one)
        allowed = usual if self.request.max_removals is None else self.request.max_removals
        return drop if drop > allowed else 0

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
            done = self._save(self.old, urgent)
        still_in = done.receipt.still_in if done and done.receipt else []
        error = EnrolmentError([*errors, *map(InputError, still_in)], hint)
        error.done, error.suspects, error.drop = done, self.suspects, drop
        error.can_skip = can_skip
        return error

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
        if added and expected.rejection_rate > _RUINOUS:
            self._refuse_lockout(expected.rejection_rate)
        seconds, receipt = draft.settings.valid_seconds, None
        if (is_changed or seconds) and not self.request.dry_run:
            repository.write(self.name, draft, draft.version, old, rule, self.albums.progress)
            receipt = self._receipt(draft, changes, set(added)) if removed else None
        return Enrolment(
            group=self.name,
            added=added,
            updated=[
                change.after.name for change in changes if change.after and _is_update(change)
            ],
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

    def _refuse_mismatch(self) -> None:
        name, until = self.name, self.request.schedule.get("until")
        if until and until < self.today:
            raise InputError(f"the end date {until} is past", "use `heagg remove` for a leaver")
        if self.old is None:
            if (Path(name).suffix and os.path.isfile(name)) or name.endswith("/"):  # noqa: PTH113
                raise InputError(f"{name} is a path, and no group", "give the group's name first")
            for other in self.repository.versions():
                if other != name and name_key(other) == name_key(name):
                    raise InputError(
                        f"there is already a group spelt {other!r}", "use that spelling"
                    )
        elif self.draft.model.network_hash != self.old.model.network_hash:
            raise ModelError(
                f"the group {name!r} was built with another network than this model's",
                "leave out --model, or rebuild the group with `heagg migrate`",
            )

    def _refuse_misplaced_expiry(self, changes: list[Change]) -> None:
        """Refuse an expiry for the whole group that seems to be meant for its newcomers."""
        before, after = (
            self.old and self.old.settings.valid_seconds,
            self.draft.settings.valid_seconds,
        )
        has_newcomers = any(change.after and not change.before for change in changes)
        if (
            after
            and after != before
            and has_newcomers
            and self.listed.absent
            and not self.request.sync
        ):
            raise InputError(
                f"--valid-days would make {self.name!r} expire for all of its members",
                "give a newcomer an end date with --until, or set --valid-days while adding nobody",
            )

    def _refuse_lockout(self, rejection_rate: float) -> None:
        """Refuse newcomers who would make a working group reject most of its members."""
        if not (self.old and self.old.members and self.draft.is_set_up_as(self.old)):
            return
        if (
            forecast(self.old.model, self.old.layout, self.old.fit_rule()).rejection_rate
            < _RUINOUS / 2
        ):
            raise InputError(
                f"with these members, {self.name!r} would reject {rejection_rate:.0%} of members' "
                "photos",
                "for one person's photos give their folder's parent; for a poor camera raise --far",
            )


def _is_update(change: Change) -> bool:
    """Whether a member has changed in a way that an administrator would notice."""
    if not (change.before and change.after):
        return False
    before, after = (
        m.with_details(photo_hashes=frozenset()) for m in (change.before, change.after)
    )
    after = after.with_details(is_lookalike=before.details.is_lookalike)
    return change.has_new_face or (before.name, before.details) != (after.name, after.details)


def _hint(errors: list[InputError], can_skip: bool) -> str:
    hints = {error.hint for error in errors}
    fix = (hints.pop() if len(hints) == 1 else None) or "fix or remove what is named"
    return f"{fix}, or pass --skip-bad to enrol the rest" if can_skip else fix
