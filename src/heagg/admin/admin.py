"""The party that holds the admin key, and decides who is in each group."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime

from heagg.admin import records, removal, upkeep
from heagg.admin.backup import back_up
from heagg.admin.drafts import Options
from heagg.admin.enrolment import Enrolment, Request, enrol
from heagg.admin.explanation import Explanation, explain
from heagg.admin.members import People, gather_people
from heagg.admin.repository import Repository
from heagg.admin.restore import Restored, restore
from heagg.admin.terminals import Terminals
from heagg.admin.tokens import Tokens
from heagg.client.configuration import connect
from heagg.client.connection import Connection
from heagg.client.home import Home, PathLike
from heagg.client.keyring import Passphrase
from heagg.codes import Model
from heagg.errors import AccessError, NotFoundError
from heagg.faces import DEFAULT_DESCRIPTOR, Describer, Maker, Progress, Source
from heagg.people import ListFormat, clean_name, clean_names
from heagg.people.badges import give_badges
from heagg.people.dates import DateOrder
from heagg.people.schedules import schedule_fields
from heagg.protocol.header import Protection
from heagg.protocol.keyfiles import AdminKeyFile
from heagg.protocol.messages import Event


@dataclass(frozen=True)
class GroupInfo:
    name: str
    members: int
    codes: int
    bits: int
    protection: Protection
    version: int
    expires: datetime | None


class Admin:
    """Changes groups. A change to a group happens whole or not at all."""

    def __init__(self, connection: Connection, passphrase: Passphrase = None) -> None:
        self._repository = Repository(connection, passphrase)
        self.terminals = Terminals(self._repository)
        self.tokens = Tokens(connection)

    @classmethod
    def open(
        cls,
        home: PathLike | None = None,
        *,
        server: str | None = None,
        token: str | None = None,
        passphrase: Passphrase = None,
    ) -> Admin:
        """Connect to the store or server. The key and the store are made by the first enrolment."""
        folder = Home.at(home)
        if folder.terminal_file() and not folder.admin_key_file():
            raise AccessError(
                "this machine is a terminal, and has no admin key",
                "run this on the administrator's machine",
            )
        return cls(connect(home, server, token), passphrase)

    def enroll(
        self,
        group: str,
        people: People,
        *,
        replace: bool = False,
        sync: bool = False,
        skip_bad: bool = False,
        dry_run: bool = False,
        far: float | None = None,
        members_per_code: int | None = None,
        protection: Protection | None = None,
        valid_days: float | None = None,
        model: Model | PathLike | None = None,
        progress: Progress | None = None,
        start: date | str | None = None,
        until: date | str | None = None,
        hours: str | None = None,
        time_zone: str | None = None,
        columns: Mapping[str, str] | None = None,
        values: Mapping[str, bool] | None = None,
        date_order: DateOrder | None = None,
        max_removals: int | None = None,
        vouch: str | Iterable[str] = (),
        readmit: str | Iterable[str] = (),
        badges: Mapping[str, str] | bool = False,
        descriptors: Maker | None = None,
    ) -> Enrolment:
        """Add `people`: names with their photos, or paths of photos, folders and staff lists.

        `start`, `until` and `hours` apply to those for whom a list gives none. `columns`, `values`
        and `date_order` explain a list. `max_removals` confirms a large drop. `vouch` names twins,
        and others whose photos look confused and are not. `readmit` names people who were removed.
        `badges` makes the group take them: by name, or with True from a list's column.
        `descriptors` says what made any bare vectors: "sface", or the "model"'s own network.
        """
        chosen = _model(model) if model else None
        request = Request(
            options=Options(
                chosen, far, members_per_code, protection, valid_days, time_zone, bool(badges)
            ),
            schedule=schedule_fields(start, until, hours, date_order),
            people=gather_people(people, ListFormat(columns or {}, values or {}, date_order)),
            replace=replace,
            sync=sync,
            skip_bad=skip_bad,
            dry_run=dry_run,
            max_removals=max_removals,
            vouch=clean_names(vouch),
            readmit=clean_names(readmit),
            descriptors=descriptors,
        )
        if isinstance(badges, Mapping):
            give_badges(request.people, badges)
        return enrol(self._repository, clean_name(group), request, progress)

    def describer(self, group: str) -> Describer:
        """Give the describer that `enroll` would use for this group's photos."""
        try:
            header = self._repository.header(clean_name(group))
        except NotFoundError:
            return Describer(DEFAULT_DESCRIPTOR, enrolling=True)
        return Describer(self._repository.model(header).descriptor, enrolling=True)

    def groups(self) -> list[GroupInfo]:
        return [
            GroupInfo(
                header.name,
                header.members,
                header.codes,
                header.bits,
                header.protection,
                header.version,
                datetime.fromtimestamp(header.expires, UTC) if header.expires else None,
            )
            for header in map(self._repository.header, self._repository.versions())
        ]

    def members(self, group: str) -> dict[str, int]:
        """Each member's name, with their number of photos."""
        return {record.name: record.photos for record in self.roster(group)}

    def roster(self, group: str) -> list[records.MemberRecord]:
        """What the group holds on each member, in alphabetical order."""
        return records.roster(self._repository, clean_name(group))

    def member(self, name: str) -> records.Holdings:
        """What every group holds on the person with this name or ID."""
        return records.holdings(self._repository, clean_name(name))

    def explain(self, group: str, member: str, photo: Source) -> Explanation:
        """Say why a photo of a member is rejected, and what would help. Nothing changes."""
        return explain(self._repository, clean_name(group), clean_name(member), photo)

    def schedule(
        self,
        group: str,
        names: str | Iterable[str],
        *,
        start: date | str | None = None,
        until: date | str | None = None,
        hours: str | None = None,
    ) -> list[records.MemberRecord]:
        """Change when these members may come in. "never" and "always" lift a limit."""
        fields = schedule_fields(start, until, hours)
        return records.reschedule(self._repository, clean_name(group), clean_names(names), fields)

    def erase(self, names: str | Iterable[str], group: str | None = None) -> removal.Receipt:
        """Remove people from one group or from all, and keep them out of later lists.

        It fails, after the removal, if one of their faces is still in under another name.
        """
        if group is None:
            return removal.remove_everywhere(self._repository, clean_names(names))
        return removal.remove(self._repository, clean_name(group), clean_names(names))

    def remove(self, group: str, names: str | Iterable[str]) -> list[str]:
        """Erase all these members, or none if one of the names is unknown, and give their names."""
        return self.erase(names, group).removed.get(clean_name(group), [])

    def remove_everywhere(self, names: str | Iterable[str]) -> dict[str, list[str]]:
        """Erase leavers from every group, and give who was removed from each."""
        return self.erase(names).removed

    def delete(self, group: str) -> None:
        """Delete a group without reading it, so that a damaged one can go too."""
        upkeep.delete(self._repository, clean_name(group))

    def rotate(self, group: str, progress: Progress | None = None) -> None:
        """Give a group new keys and masks, from its roster. This also renews its expiry."""
        upkeep.rotate(self._repository, clean_name(group), progress)

    def migrate(
        self, group: str, model: Model | PathLike | None = None, progress: Progress | None = None
    ) -> None:
        """Rebuild a group from its roster, for another head or a new calibration."""
        name, chosen = clean_name(group), _model(model or Model.default())
        upkeep.migrate(self._repository, name, chosen, progress)

    def backup(self, path: PathLike) -> list[str]:
        """Copy every group and the list of terminals to a file. It holds no key."""
        return back_up(self._repository, path)

    def restore(
        self, path: PathLike | None, groups: Iterable[str] | None = None, *, force: bool = False
    ) -> list[Restored]:
        """Put groups back, under new keys. Without `force`, refuse to undo a removal.

        With no `path`, make every machine accept a store that was put back to an older state.
        """
        return restore(self._repository, path, groups, force)

    def log(self, limit: int = 100, before: int | None = None) -> list[Event]:
        """The server's latest events, newest first."""
        connection = self._repository.connection
        return [] if connection.is_new else connection.server.log(before, limit)

    def set_passphrase(self, passphrase: str | None) -> None:
        """Seal the admin key under a new passphrase, or under none."""
        self._repository.create_key_if_first()
        self._repository.connection.home.save(
            AdminKeyFile.holding(self._repository.key, passphrase)
        )


def _model(model: Model | PathLike) -> Model:
    return model if isinstance(model, Model) else Model.load(model)
