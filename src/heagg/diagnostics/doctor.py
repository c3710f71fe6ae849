"""Tries each thing that this machine needs, the way a real verification would use it."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, partial

import numpy as np

from heagg.admin.group import is_granted_as_listed
from heagg.admin.repository import Repository
from heagg.admin.terminals import Terminals
from heagg.admin.tokens import Tokens
from heagg.client.configuration import connect
from heagg.client.connection import Connection
from heagg.client.home import Home
from heagg.client.keyring import Passphrase, terminal_key
from heagg.client.locations import LocalStore
from heagg.codes.rule import CLOSED
from heagg.diagnostics.thresholds import shortcomings
from heagg.errors import AccessError, HeaggError
from heagg.faces.networks.model_files import check_models
from heagg.files import database_location, draft_folder
from heagg.terminal.comparer import Comparer
from heagg.terminal.decision import CostMeter
from heagg.terminal.failed_checks import missing_outcomes
from heagg.terminal.group_cache import GroupCache
from heagg.terminal.scorer import Scorer
from heagg.terminal.spoof_check import detector_in_use


@dataclass(frozen=True)
class Check:
    subject: str
    ok: bool
    detail: str
    hint: str | None = None


def check_up(passphrase: Passphrase = None) -> Iterator[Check]:
    """Run the checks, leaving out any that would only repeat an earlier one's failure."""
    home = Home.at(None)
    yield _check("face models", _face_models)
    yield _check("spoof detector", _spoof_detector)
    yield (keys := _check("keys", partial(_keys, home, passphrase)))
    if not keys.ok:
        return
    if home.admin_public():
        yield _check("home", partial(_home, home))
    connect_once = cache(lambda: connect(terminal=home.terminal_file()))
    yield (store := _check("store", lambda: _store(connect_once())))
    if store.ok and home.admin_public():
        connection = connect_once()
        groups, repository = GroupCache(connection, passphrase), Repository(connection, passphrase)
        yield _check("rollbacks", partial(_rollbacks, repository))
        if home.terminal_file():
            yield _check("outcomes", partial(_outcomes, home))
        elif connection.url:
            yield _check("terminals", partial(_terminals, Terminals(repository)))
        for name in repository.versions():
            yield (group := _check(f"group {name}", partial(_group, groups, repository, name)))
            if group.ok and not home.terminal_file():
                found = shortcomings(name, repository.read(name), groups.open(name).group.rule)
                yield from (Check(f"accuracy of {name}", True, *each) for each in found)


def _check(subject: str, attempt: Callable[[], str]) -> Check:
    try:
        return Check(subject, True, attempt())
    except (HeaggError, OSError) as error:
        return Check(subject, False, str(error), getattr(error, "hint", None))


def _face_models() -> str:
    check_models()
    return "both match their hashes"


def _spoof_detector() -> str:
    return "it loads" if detector_in_use() else "none, so a photo of a member passes as the member"


def _keys(home: Home, passphrase: Passphrase) -> str:
    installed = home.terminal_file()
    if not (installed or home.admin_key_file()):
        return f"none in {home.path}, as on a server or before the first enrolment"
    terminal_key(Connection(home, LocalStore(database_location(home.path))), passphrase)
    for path in home.path.glob("*.key"):
        if os.name == "posix" and path.stat().st_mode & 0o077:
            raise AccessError(f"other users may read or change {path}", "run chmod 600 on it")
    holder = f"the terminal {installed.name}" if installed else "the administrator"
    return f"those of {holder}, in {home.path}"


def _home(home: Home) -> str:
    try:
        with draft_folder(home.path) as folder:
            (folder / "trial").write_bytes(bytes(2**16))
    except OSError as error:
        raise AccessError(
            f"{home.path} cannot be written: {error.strerror}",
            "until it can, this machine forgets at each restart which removals it has seen",
        ) from None
    return "it can be written"


def _rollbacks(repository: Repository) -> str:
    """Check for lost groups, an older list of terminals, and revoked tokens that work again."""
    connection = repository.connection
    if connection.home.terminal_file():  # which may have been taken off a group since
        return "each group's version is checked below"
    repository.refuse_hidden(connection.history.live_groups() - repository.versions().keys())
    if not connection.is_new:
        repository.directory()
    if revived := Tokens(connection).revived():
        raise AccessError(
            f"these tokens were revoked, and work again: {', '.join(revived)}",
            "the database was put back to an older state: run `heagg restore --in-place`",
        )
    return "no group, terminal or token that this machine has seen was lost or brought back"


def _outcomes(home: Home) -> str:
    missing = missing_outcomes(home).count()
    advice = "; unless the network explains them, have the server examined" if missing else ""
    return f"queries left without an outcome: {missing:,}{advice}"


def _terminals(terminals: Terminals) -> str:
    if stopped := terminals.stopped():
        raise AccessError(
            f"the server caught these cheating, and stopped them: {', '.join(sorted(stopped))}",
            "revoke each; if a fault explains it, run `heagg terminal change --resume`",
        )
    if scoring := [each.name for each in terminals.all() if not each.one_bit]:
        return (
            f"these learn scores, and so could read out the codes: {', '.join(scoring)}; "
            "`heagg terminal change --no-scores` ends that"
        )
    return "none learns more than yes or no"


def _store(connection: Connection) -> str:
    if connection.is_new:
        return "none yet; the first enrolment makes it"
    groups = len(connection.listings())
    return f"{connection.url or 'the database'} answers; groups: {groups:,}"


def _group(groups: GroupCache, repository: Repository, name: str) -> str:
    """Send a dummy query, and see that its answer passes its checks."""
    connection, cached = repository.connection, groups.open(name)
    header = cached.group.header
    scorer, query = Scorer(connection), np.ones(header.bits, np.int8)
    if cached.group.one_bit:
        Comparer(scorer).decide([cached], query, [np.full(header.codes, CLOSED)], CostMeter())
        detail = "an encrypted query passed its checks; this terminal learns only yes or no"
    else:
        scorer.encrypted([cached], query, "bfv", CostMeter())
        detail = "an encrypted query passed its checks"
        detail += "; this terminal learns scores" if connection.home.terminal_file() else ""
    if not connection.home.terminal_file():
        repository.read(name)
        if not is_granted_as_listed(repository.key, repository.directory(), header):
            raise AccessError(
                "a change of terminals was cut short, so its keys are not with just those listed",
                f"run that command again, or `heagg rotate {name}`",
            )
        detail += ", and the roster opens"
    if header.expires:
        detail += f"; it expires on {datetime.fromtimestamp(header.expires, UTC):%Y-%m-%d}"
    return detail
