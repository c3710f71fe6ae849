"""A server that lies about a group: old, foreign or edited headers, or none at all."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

import numpy as np
from msgspec.structs import replace

from heagg.audit.deployment import Deployment, deploy, goes_through
from heagg.audit.findings import Finding, Stance, counted
from heagg.audit.lab import Attack, Lab
from heagg.audit.methods.forgery import Forger, Values
from heagg.codes.network import Floats
from heagg.errors import no_such_group
from heagg.protocol.encoding import SIGNATURE_BYTES, pack
from heagg.protocol.keys import KEY_BYTES, AdminKey
from heagg.protocol.lineage import continue_chain
from heagg.protocol.masks import BlockSecrets
from heagg.service import Service
from heagg.store import Database

# Each plot finds "group" enrolled from all the faces but the last, which is a stranger's.
Plot = Callable[[Deployment, Floats], bool]


def _old_version(site: Deployment, faces: Floats, has_seen_removal: bool) -> bool:
    door = site.add_terminal("group")
    running = site.terminal(door.name)
    running.prepare("group")
    site.admin.backup(site.folder / "old.db")
    site.admin.remove("group", "member 0")
    if has_seen_removal:
        running.verify("group", faces[0])
    with closing(Database(site.folder / "old.db")) as database:
        old = Service(database)
        site.attack(query=old.query, header=old.header, blob=old.blob)
        terminals = (running, site.terminal(door.name))
        return any(goes_through(partial(each.verify, "group", faces[0])) for each in terminals)


def _expired(site: Deployment, faces: Floats) -> bool:
    site.admin.enroll("group", {"member 0": faces[0]}, descriptors="model", valid_days=1e-6)
    time.sleep(max(0, (site.repository.header("group").expires or 0) - time.time()))
    return goes_through(partial(site.terminal().verify, "group", faces[0]))


def _taken(site: Deployment, signed: bytes) -> bool:
    site.attack(header=lambda _: signed)
    return goes_through(partial(site.terminal().prepare, "group"))


def _swapped(site: Deployment, faces: Floats) -> bool:
    site.enrol("other", faces)
    return _taken(site, site.service.header("other"))


def _downgraded(site: Deployment, _: Floats) -> bool:
    bare = replace(site.repository.header("group"), protection="none")
    kept = pack(bare) + site.service.header("group")[-SIGNATURE_BYTES:]
    return any(_taken(site, each) for each in (kept, AdminKey(os.urandom(KEY_BYTES)).sign(bare)))


def _own_terminal(site: Deployment, _: Floats) -> bool:
    site.add_terminal("group")
    directory, own = site.repository.directory(), AdminKey(os.urandom(KEY_BYTES))
    entry = replace(directory.terminals[0], public_key=own.terminal.public)
    version, lineage = continue_chain(directory)
    forged = own.sign(replace(directory, version=version, terminals=(entry,), lineage=lineage))
    site.attack(directory=lambda: forged)
    goes_through(partial(site.admin.rotate, "group"))
    return goes_through(partial(own.terminal.mask_key, site.repository.header("group")))


def _hide(site: Deployment) -> None:
    def header(name: str) -> bytes:
        if name == "group":
            raise no_such_group(name)
        return site.service.header(name)

    site.attack(
        header=header, groups=lambda: [g for g in site.service.groups() if g.name != "group"]
    )


def _hidden_from_a_leave(site: Deployment, faces: Floats) -> bool:
    site.enrol("other", faces)
    _hide(site)
    return goes_through(partial(site.admin.remove_everywhere, "member 0"))


def _hidden_from_a_join(site: Deployment, faces: Floats) -> bool:
    _hide(site)
    join = partial(site.admin.enroll, "group", {"newcomer": faces[-1]}, descriptors="model")
    return goes_through(partial(join, model=site.model, dry_run=True))


def _with_a_stolen_key(site: Deployment, faces: Floats) -> bool:
    stolen, door = site.add_terminal("group"), site.add_terminal("group")
    header = site.repository.header("group")
    (block,), mask_key = header.blocks, stolen.key.mask_key(header)
    secrets = BlockSecrets.derive(mask_key, block.nonce, block.codes, header.bits, "masked")
    weight = np.abs(site.model.query(faces[-1]), dtype=np.int64).sum()
    boosts = np.full(block.codes, weight // 4 * 2)

    def forge(forger: Forger, reply: Values) -> Values:
        return forger.shifted(reply, np.concatenate((boosts, secrets.weights @ boosts)))

    site.forge("group", forge)
    return goes_through(partial(site.terminal(door.name).verify, "group", faces[-1]))


_PLOTS: dict[str, tuple[Plot, Stance]] = {
    "A version rolled back": (partial(_old_version, has_seen_removal=True), "claimed"),
    "An expired version kept in use": (_expired, "claimed"),
    "Another group's header taken": (_swapped, "claimed"),
    "A downgrade to bare codes taken": (_downgraded, "claimed"),
    "The server's own terminal granted a key": (_own_terminal, "claimed"),
    "A hidden group missed by a leave from all groups": (_hidden_from_a_leave, "claimed"),
    "A hidden group made anew, without its settings": (_hidden_from_a_join, "claimed"),
    "A removal held back from a terminal": (partial(_old_version, has_seen_removal=False), "open"),
    "An accept forged with another door's key": (_with_a_stolen_key, "open"),
}


class Headers(Attack):
    name = "headers"
    section = "Integrity"
    attacker = "Control of the server, and of what it says about a group"
    method = "Each plot is played once, in a store of its own. A 1 means that it worked."

    def run(self, lab: Lab) -> Iterator[Finding]:
        faces = lab.cohort.enrolled[lab.draw(lab.cohort.strangers, 1, lab.members + 1)[0]]
        for measure, (plot, stance) in _PLOTS.items():
            with deploy(lab.model) as site:
                site.enrol("group", faces[:-1])
                yield counted(measure, plot(site, faces), stance, 1)
