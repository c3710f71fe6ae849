"""The party at the door: it holds a face, and learns yes or no, or a score for each code."""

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
from heagg.errors import InputError, PhotoError, group_expired
from heagg.faces import Source, is_descriptor, map_photos
from heagg.people import clean_name, clean_names
from heagg.protocol.header import SchemeName
from heagg.protocol.keyfiles import TerminalFile
from heagg.terminal.comparer import Comparer
from heagg.terminal.decider import Decider
from heagg.terminal.decision import Decision, Matches
from heagg.terminal.failed_checks import missing_outcomes
from heagg.terminal.group_cache import GroupCache
from heagg.terminal.scorer import Scorer, StaleGroupsError
from heagg.terminal.spoof_check import kept_detector
from heagg.terminal.visit import Visit

if TYPE_CHECKING:
    from heagg.liveness import Detector
    from heagg.terminal.synthesis import CalibratedGenerator

_FACES_AT_ONCE = 32


class Terminal:
    """Verifies faces against groups. Threads can share one, and it can be pickled or forked."""

    def __init__(self, connection: Connection, passphrase: Passphrase = None) -> None:
        self._connection, self._passphrase = connection, passphrase
        self._groups, self._scorer = GroupCache(connection, passphrase), Scorer(connection)
        self._comparer = Comparer(self._scorer)
        self._decider = Decider(self._groups, self._scorer, self._comparer)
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
        [name] = self._decider.groups_for_badge([clean_name(group)], badge)
        visit = self._visit(photo)
        return self._decider.decide([name], visit, badge, scheme if encrypted else None)[name]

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
        names = self.groups() if groups is None else clean_names(groups)
        names, visit = self._decider.groups_for_badge(names, badge), self._visit(photo)
        decisions = self._decider.decide(names, visit, badge, scheme, skips_expired=len(names) > 1)
        return Matches([*decisions.values()], [name for name in names if name not in decisions])

    def groups(self) -> list[str]:
        return [listing.name for listing in self._connection.listings()]

    def takes_badges(self, group: str) -> bool:
        return self._groups.header(clean_name(group)).takes_badges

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
            if self._groups.header(name).version != versions.get(name):
                self._groups.refresh([name])
            self.prepare(name)
        if all(map(self._groups.has_expired, names)):
            raise group_expired(names[0])

    def prepare_key(self, group: str) -> None:
        """Do nearly all of the next BFV query's encryption now, for a face due within seconds."""
        self._scorer.prepare_key(self._groups.open(clean_name(group)))

    def visits(self, photos: Sequence[Source], groups: Iterable[str]) -> Iterator[Visit]:
        """Find the faces in these photos on every core, for `verify` or `search` to query."""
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

    def _visit(self, photo: Source | Visit) -> Visit:
        return photo if isinstance(photo, Visit) else Visit(photo, self._detector, self._synthesis)
