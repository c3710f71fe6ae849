"""Deciding on a visit: which groups to ask, by which ending, and when to ask again."""

import itertools
import time
from collections.abc import Sequence

from heagg.client.headers import remember_deletions
from heagg.errors import ConflictError, InputError, NotFoundError
from heagg.he import SCHEMES
from heagg.people import clean_badge
from heagg.protocol.header import SchemeName
from heagg.terminal.comparer import Comparer
from heagg.terminal.decision import Decision
from heagg.terminal.group_cache import CachedGroup, GroupCache
from heagg.terminal.scorer import Scorer, StaleGroupsError
from heagg.terminal.visit import Visit

# A query is made again only if the group changed under it, never after a failed check.
_ATTEMPTS = 8
_RETRY_SECONDS = 15


class Decider:
    def __init__(self, groups: GroupCache, scorer: Scorer, comparer: Comparer) -> None:
        self._groups, self._scorer, self._comparer = groups, scorer, comparer

    def groups_for_badge(self, names: list[str], badge: str | None) -> list[str]:
        """Give the groups that take badges if there is a badge, and otherwise the others."""
        has_badge, header = badge is not None, self._groups.header
        others = [name for name in names if header(name).takes_badges != has_badge]
        if not others:
            return names
        self._groups.refresh(others)  # one may have begun to take badges since it was last asked
        fitting = [name for name in names if header(name).takes_badges == has_badge]
        if not fitting:
            raise _wrong_kind(names[0], has_badge)
        return fitting

    def decide(
        self,
        names: Sequence[str],
        visit: Visit,
        badge: str | None,
        scheme: SchemeName | None,
        skips_expired: bool = False,
    ) -> dict[str, Decision]:
        """Decide on each group, and ask again about any that changed under its query."""
        if scheme is not None and scheme not in SCHEMES:
            raise InputError(f"the scheme is bfv or ckks, not {scheme!r}")
        self._scorer.failed_checks.refuse_if_too_many()
        badge = None if badge is None else clean_badge(badge)
        decisions: dict[str, Decision] = {}
        newer_headers: dict[str, bytes] = {}
        deadline = time.monotonic() + _RETRY_SECONDS
        for attempt in itertools.count(1):
            try:
                self._groups.update(newer_headers)
                waiting = [name for name in names if name not in decisions]
                if skips_expired:
                    waiting = [name for name in waiting if not self._groups.has_expired(name)]
                for batch in self._groups.batches(waiting):
                    decisions |= {
                        each.group: each for each in self._ask(batch, visit, badge, scheme)
                    }
                break
            except NotFoundError:
                remember_deletions(self._scorer.connection, names)
                raise
            except ConflictError as conflict:
                if attempt == _ATTEMPTS or (attempt > 1 and time.monotonic() > deadline):
                    raise
                newer_headers = (
                    conflict.signed_headers if isinstance(conflict, StaleGroupsError) else {}
                )
        return {name: decisions[name] for name in names if name in decisions}

    def _ask(
        self, batch: list[CachedGroup], visit: Visit, badge: str | None, scheme: SchemeName | None
    ) -> list[Decision]:
        """Decide on groups that share a network, with one query. No scheme means plaintext."""
        for header in (cached.group.header for cached in batch):
            if header.takes_badges != (badge is not None):  # it changed under an earlier attempt
                raise _wrong_kind(header.name, badge is not None)
        meter, probe = visit.meter, visit.probe(batch[0].model, badge)
        if probe is None:
            return [meter.without_scores(cached.group, False, spoof=True) for cached in batch]
        if batch[0].group.one_bit:
            if scheme != "bfv":
                self._scorer.check_versions(batch, meter)  # it may have been given scores since
                raise InputError(
                    "this terminal learns only yes or no, and that takes the scheme bfv",
                    "leave out --scheme, or run `heagg terminal change --scores` for it",
                )
            cutoffs = [cached.group.cutoffs(probe) for cached in batch]
            accepted = self._comparer.decide(batch, probe.query, cutoffs, meter)
            return [
                meter.without_scores(cached.group, each)
                for cached, each in zip(batch, accepted, strict=True)
            ]
        if scheme:
            scores = self._scorer.encrypted(batch, probe.query, scheme, meter)
        else:
            scores = self._scorer.plain(batch, probe.query, meter)
        return [
            meter.decision(cached.group, probe, each)
            for cached, each in zip(batch, scores, strict=True)
        ]


def _wrong_kind(group: str, has_badge: bool) -> InputError:
    if has_badge:
        return InputError(f"the group {group!r} takes no badges", "enrol it with --badges")
    return InputError(f"the group {group!r} takes a badge with each face", "pass --badge")
