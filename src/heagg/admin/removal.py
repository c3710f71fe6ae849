"""Taking members out of groups."""

import difflib
from collections.abc import Iterable, Mapping

from heagg.admin.drafts import rearranged
from heagg.admin.group import Group
from heagg.admin.repository import Repository, for_each_group
from heagg.errors import NotFoundError
from heagg.people import clean_names, name_key


def remove(repository: Repository, name: str, names: str | Iterable[str]) -> list[str]:
    leavers = _by_key(names)

    def attempt() -> list[str]:
        group = repository.read(name)
        present = {name_key(member.name): member.name for member in group.members}
        if unknown := [key for key in leavers if key not in present]:
            close = difflib.get_close_matches(unknown[0], present, 1)
            raise NotFoundError(
                f"{name!r} has no member named {', '.join(leavers[key] for key in unknown)}",
                "nobody was removed" + (f"; did you mean {present[close[0]]}?" if close else ""),
            )
        return _drop(repository, name, group, leavers)

    return repository.retry_on_conflict(attempt)


def remove_everywhere(repository: Repository, names: str | Iterable[str]) -> dict[str, list[str]]:
    leavers, expected = _by_key(names), repository.connection.history.live_groups()
    removed = for_each_group(
        repository, lambda name: _drop(repository, name, repository.read(name), leavers)
    )
    done = [f"{group}: removed {', '.join(each)}" for group, each in removed.items() if each]
    repository.refuse_hidden(expected - removed.keys(), *done)
    found = {name_key(name) for each in removed.values() for name in each}
    if unknown := [typed for key, typed in leavers.items() if key not in found]:
        hint = "the others were removed" if found else "`heagg members GROUP` lists the names"
        raise NotFoundError(f"no group has a member named {', '.join(unknown)}", hint)
    return {group: each for group, each in removed.items() if each}


def _drop(repository: Repository, name: str, group: Group, leavers: Mapping[str, str]) -> list[str]:
    removed = [member.name for member in group.members if name_key(member.name) in leavers]
    if removed:
        staying = [member for member in group.members if name_key(member.name) not in leavers]
        repository.write(name, rearranged(group, staying, group), group.version, group)
    return removed


def _by_key(names: str | Iterable[str]) -> dict[str, str]:
    return {name_key(name): name for name in clean_names(names)}
