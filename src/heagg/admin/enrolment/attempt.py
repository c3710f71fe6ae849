"""Carrying out an enrolment."""

import time
from contextlib import suppress
from datetime import UTC, datetime

from heagg.admin.drafts import rearranged
from heagg.admin.enrolment import guards
from heagg.admin.enrolment.changes import Change, applied
from heagg.admin.enrolment.photos import PhotoCache
from heagg.admin.enrolment.plan import Plan
from heagg.admin.enrolment.request import Enrolment, EnrolmentError, Request
from heagg.admin.group import Group
from heagg.admin.kept_out import KeptOut
from heagg.admin.removal import Receipt, check_faces
from heagg.admin.repository import Repository
from heagg.codes import forecast
from heagg.errors import InputError
from heagg.faces import Progress
from heagg.people.badges import settle_badges

_MOST_UNCLEAR = 20  # rows named in one error


def enrol(
    repository: Repository, name: str, request: Request, progress: Progress | None
) -> Enrolment:
    for person in request.people:
        given = {key: value for key, value in person.fields.items() if value is not None}
        person.fields = person.fields | {**request.schedule} | given
    cache = PhotoCache(request.descriptors, progress)
    return repository.retry_on_conflict(
        lambda: _Attempt(Plan(repository, name, request, cache)).run()
    )


class _Attempt:
    """One try at an enrolment, against the version of the group that it has read."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.name, self.request, self.old = plan, plan.name, plan.request, plan.old

    def run(self) -> Enrolment:
        plan = self.plan
        guards.refuse_mismatch(plan.repository, self.name, plan.draft, self.old)
        if (until := self.request.schedule.get("until")) and until < plan.today:
            raise InputError(f"the end date {until} is past", "remove a leaver instead")
        takes_badges = plan.draft.settings.takes_badges
        if settle_badges(self.request.people, takes_badges) and not takes_badges:
            plan.warnings.append("the list's badges were ignored; pass --badges to require them")
        arrivals = plan.arrivals()
        leavers = [Change(member, None) for member in plan.listed.leavers]
        absent = [Change(member, None) for member in plan.listed.absent if self.request.sync]
        arrivals = plan.without_confusions(arrivals, leavers + absent)
        changes = arrivals + leavers + absent
        if self.old and plan.listed.absent and not self.request.sync:
            guards.refuse_misplaced_expiry(self.name, plan.draft, self.old, changes)
        # Whatever else is wrong with a list, its leavers must go tonight.
        urgent = [c for c in changes if c.before] if self.request.sync else leavers
        size = len(plan.draft.members)  # a row that is marked as gone needs no confirmation
        if drop := guards.unconfirmed_drop(arrivals + absent, size, self.request.max_removals):
            cause = f"this would remove {drop:,} of the {size:,} members of {self.name!r}"
            hint = f"if the list is whole, pass --max-removals {drop}"
            if not self.request.dry_run:
                raise self._stop(leavers, [InputError(cause)], hint, drop=drop)
            plan.warnings.append(f"{cause}, and needs --max-removals {drop}")
        if unclear := [person.unclear for person in self.request.people if person.unclear]:
            raise self._stop(urgent, unclear[:_MOST_UNCLEAR], unclear[0].hint)
        can_skip = any(
            change.before is not change.after
            or (change.after and not change.errors and change.after.name not in plan.suspects)
            for change in changes
        )
        if plan.problems and not (self.request.skip_bad and can_skip):
            raise self._stop(urgent, plan.problems, _hint(plan.problems, can_skip), can_skip)
        try:
            result = self._save(plan.draft, changes)
        except InputError as error:
            if not any(change.before is not change.after for change in urgent):
                raise
            raise self._stop(urgent, [error], error.hint) from None
        if result.receipt and result.receipt.still_in:
            hint = "remove those entries too, unless they should stay"
            raise self._stop([], [], hint, done=result)
        return result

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
        error.done, error.suspects, error.drop = done, self.plan.suspects, drop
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
        plan, old, repository = self.plan, self.old, self.plan.repository
        changes = [change for change in changes if change.before is not change.after]
        added = [change.after.name for change in changes if change.after and change.adds]
        removed = [change.before for change in changes if change.before and not change.after]
        members = applied(draft.members, changes)
        if not (old or members):
            reasons = "; ".join(f"{who}: {why}" for who, why in [*plan.listed.left_out.items()][:3])
            raise InputError(f"there is nobody to enrol ({reasons})")
        is_changed = bool(changes) or not (old and draft.is_set_up_as(old))
        if is_changed or not (old and old.stored):
            draft = rearranged(draft, members, old)
            rule = draft.fit_rule()
        else:
            rule = repository.rule(old.stored)
        expected = forecast(draft.model, draft.layout, rule)
        if old and added:
            guards.refuse_lockout(self.name, draft, old, expected.rejection_rate)
        seconds, receipt = draft.settings.valid_seconds, None
        if (is_changed or seconds) and not self.request.dry_run:
            if limited := plan.unlisted_limits(removed):
                draft = KeptOut(repository.key, draft).adding(limited)
            repository.write(self.name, draft, draft.version, old, rule, plan.cache.progress)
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
            skipped=[str(problem) for problem in plan.problems] if self.request.skip_bad else [],
            warnings=plan.warnings,
            left_out=plan.listed.left_out,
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
            (self.plan.listed.leavers, group.members),
            (self.plan.listed.absent, earlier),
        ):
            gone = [member for member in leavers if member in removed]
            check_faces(receipt, self.name, group.model, gone, members)
        return receipt


def _hint(errors: list[InputError], can_skip: bool) -> str:
    hints = {error.hint for error in errors}
    fix = (hints.pop() if len(hints) == 1 else None) or "fix or remove what is named"
    return f"{fix}, or pass --skip-bad to enrol the rest" if can_skip else fix
