"""The party at the door: it holds a face, and learns yes or no, or a score for each code."""

import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from heagg.client.configuration import connect
from heagg.client.connection import Connection
from heagg.client.headers import remember_deletions
from heagg.client.home import SYNTHESIS_FILE, Home, PathLike, load_key_file
from heagg.client.keyring import Passphrase
from heagg.codes import Model
from heagg.errors import ConflictError, InputError, NotFoundError, PhotoError, ProtocolError
from heagg.faces import Source, is_descriptor, map_photos
from heagg.he import SCHEMES
from heagg.people import clean_badge, clean_name, clean_names
from heagg.protocol.header import SchemeName
from heagg.protocol.keyfiles import TerminalFile
from heagg.terminal.comparer import Comparer
from heagg.terminal.decision import Decision, Matches
from heagg.terminal.failed_checks import missing_outcomes
from heagg.terminal.group_cache import CachedGroup, GroupCache
from heagg.terminal.scorer import Scorer, StaleGroupsError
from heagg.terminal.spoof_check import kept_detector
from heagg.terminal.visit import Visit

if TYPE_CHECKING:
    from heagg.liveness import Detector
    from heagg.terminal.synthesis import CalibratedGenerator

# A query is made again only if the group changed under it, never after a failed check.
_ATTEMPTS = 8
_RETRY_SECONDS = 15
_FACES_AT_ONCE = 32


class Terminal:
    """Verifies faces against groups. Threads can share one, and it can be pickled or forked."""

    def __init__(self, connection: Connection, passphrase: Passphrase = None) -> None:
        self._connection, self._passphrase = connection, passphrase
        self._groups, self._scorer = GroupCache(connection, passphrase), Scorer(connection)
        self._comparer = Comparer(self._scorer)
        self._detector_hash = connection.home.detector_hash()

    @classmethod
    def open(
        cls,
        home: PathLike | None = None,
        *,
        server: str | None = None,
        token: str | None = None,
        passphrase: Passphrase = None,
    ) -> Terminal:
        """The terminal installed in `home`, or else the one of the administrator's own machine."""
        installed = Home.at(home).terminal_file()
        return cls(connect(home, server, token, installed), passphrase)

    @classmethod
    def install(cls, file: PathLike, home: PathLike | None = None) -> Terminal:
        """Make this machine the terminal that `Admin.terminals.add` wrote `file` for."""
        contents = load_key_file(TerminalFile, Path(file))
        connection = connect(home, contents.server, contents.token, contents)
        if connection.home.terminal_file():
            connection.listings()  # a file that the server refuses must not replace a working one
        connection.home.save(contents)
        connection.history.remember_versions(contents.versions)
        return cls(connection)

    def __reduce__(self) -> tuple[type[Terminal], tuple[Connection, Passphrase]]:
        return Terminal, (self._connection, self._passphrase)

    @property
    def checks_liveness(self) -> bool:
        """Whether a spoof detector was in use in the home when this terminal was opened."""
        return self._detector_hash is not None

    @cached_property
    def _detector(self) -> Detector | None:
        if self._detector_hash is None:
            return None
        return kept_detector(self._connection.home, self._detector_hash)

    @cached_property
    def _synthesis(self) -> CalibratedGenerator | None:
        if not (path := self._connection.home.path / SYNTHESIS_FILE).exists(follow_symlinks=False):
            return None
        from heagg.terminal.synthesis import CalibratedGenerator

        return CalibratedGenerator.load(path)

    def verify(
        self,
        group: str,
        photo: Source | Visit,
        *,
        encrypted: bool = True,
        scheme: SchemeName = "bfv",
        badge: str | None = None,
    ) -> Decision:
        """Is this face in this group, with this badge if it takes them? Any doubt is an error."""
        if not encrypted and self._connection.url:
            raise InputError("a plaintext query is for a local store only", "leave out --plaintext")
        [name] = self._fitting([clean_name(group)], badge)
        return self._decide([name], photo, badge, scheme if encrypted else None)[name]

    def search(
        self,
        photo: Source | Visit,
        groups: Iterable[str] | None = None,
        *,
        scheme: SchemeName = "bfv",
        badge: str | None = None,
    ) -> Matches:
        """The decisions of the groups that accept this face, from one query for each model.

        With a badge it asks the groups that take one, and without, the others.
        """
        names = self._fitting(self.groups() if groups is None else clean_names(groups), badge)
        decisions = self._decide(names, photo, badge, scheme, skips_expired=len(names) > 1)
        return Matches([*decisions.values()], [name for name in names if name not in decisions])

    def groups(self) -> list[str]:
        return [listing.name for listing in self._connection.listings()]

    def takes_badges(self, group: str) -> bool:
        return self._groups.open(clean_name(group)).group.header.takes_badges

    def models(self) -> list[Model]:
        """One model for each network that this terminal's groups use."""
        return [batch[0].model for batch in self._groups.batches(self.groups())]

    def prepare(self, group: str) -> None:
        """Fetch a group's header, model and hints, open a session and load the detector, early."""
        _ = self._detector, self._synthesis
        with suppress(StaleGroupsError):  # the first query will catch up
            self._scorer.load_hints([cached := self._groups.open(clean_name(group))])
            if cached.group.one_bit:
                self._comparer.session()

    def check(self, groups: Iterable[str]) -> None:
        """Prepare these groups as they are now, or raise what would stop a search of them.

        It sends no query, so it spends none of the budget.
        """
        names, connection = clean_names(groups), self._connection
        self._scorer.failed_checks.refuse_if_too_many()
        versions = {listing.name: listing.version for listing in connection.listings()}
        if not versions.keys() >= set(names):
            remember_deletions(connection, names)
        for name in names:
            if self._groups.open(name).group.header.version != versions.get(name):
                self._groups.update({name: connection.server.header(name)})
            self.prepare(name)
        if all(map(self._has_expired, names)):
            raise ProtocolError(f"the group {names[0]!r} has expired", "`heagg rotate` renews it")

    def prepare_key(self, group: str) -> None:
        """Do nearly all of the next BFV query's encryption now, for a face due within seconds."""
        self._scorer.prepare_key(self._groups.open(clean_name(group)))

    def visits(self, photos: Sequence[Source], groups: Iterable[str]) -> Iterator[Visit]:
        """Stand-ins for these photos, with their faces found on every core. No query is sent."""
        models = [batch[0].model for batch in self._groups.batches(clean_names(groups))]
        for start in range(0, len(photos), _FACES_AT_ONCE):
            some = [self._visit(each) for each in photos[start : start + _FACES_AT_ONCE]]
            results = map_photos(
                lambda visit: [*map(visit.probe, models)],
                some,
                is_quick=lambda visit: is_descriptor(visit.photo),
            )
            for visit, result in zip(some, results, strict=True):
                if isinstance(result, PhotoError):
                    visit.refusal = result
                yield visit

    def clear_failed_checks(self) -> None:
        self._scorer.failed_checks.clear()
        missing_outcomes(self._connection.home).clear()

    def _visit(self, photo: Source) -> Visit:
        return Visit(photo, self._detector, self._synthesis)

    def _fitting(self, names: list[str], badge: str | None) -> list[str]:
        """Keep the groups that take a badge exactly if there is one."""
        has_badge = badge is not None
        others = [name for name in names if self.takes_badges(name) != has_badge]
        # One may have begun to take badges since it was last asked.
        self._groups.update({name: self._connection.server.header(name) for name in others})
        fitting = [name for name in names if self.takes_badges(name) == has_badge]
        if names and not fitting:
            raise _wrong_kind(names[0], has_badge)
        return fitting

    def _decide(
        self,
        names: Sequence[str],
        photo: Source | Visit,
        badge: str | None,
        scheme: SchemeName | None,
        skips_expired: bool = False,
    ) -> dict[str, Decision]:
        """Decide on each group, and ask again about any that changed under its query."""
        if scheme is not None and scheme not in SCHEMES:
            raise InputError(f"the scheme is bfv or ckks, not {scheme!r}")
        self._scorer.failed_checks.refuse_if_too_many()
        visit = photo if isinstance(photo, Visit) else self._visit(photo)
        badge = None if badge is None else clean_badge(badge)
        decisions: dict[str, Decision] = {}
        newer_headers: dict[str, bytes] = {}
        deadline = time.monotonic() + _RETRY_SECONDS
        for attempt in itertools.count(1):
            try:
                self._groups.update(newer_headers)
                waiting = [name for name in names if name not in decisions]
                if skips_expired:
                    waiting = [name for name in waiting if not self._has_expired(name)]
                for batch in self._groups.batches(waiting):
                    decisions |= {
                        each.group: each for each in self._ask(batch, visit, badge, scheme)
                    }
                break
            except NotFoundError:
                remember_deletions(self._connection, names)
                raise
            except ConflictError as conflict:
                if attempt == _ATTEMPTS or (attempt > 1 and time.monotonic() > deadline):
                    raise
                newer_headers = (
                    conflict.signed_headers if isinstance(conflict, StaleGroupsError) else {}
                )
        return {name: decisions[name] for name in names if name in decisions}

    def _has_expired(self, name: str) -> bool:
        if self._groups.open(name).group.header.has_expired:  # it may have been renewed since
            self._groups.update({name: self._connection.server.header(name)})
        return self._groups.open(name).group.header.has_expired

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
