"""A real administrator, server and terminals, in this process and in a temporary folder."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from heagg.admin.admin import Admin
from heagg.admin.drafts import Options
from heagg.admin.group import Group
from heagg.admin.repository import Repository
from heagg.audit.methods.forgery import Forger, Forgery
from heagg.client.connection import Connection
from heagg.client.home import Home, load_key_file
from heagg.codes import Member, Model, arrange, encode
from heagg.codes.network import Floats
from heagg.errors import HeaggError
from heagg.protocol.encoding import digest
from heagg.protocol.header import Header, Protection
from heagg.protocol.keyfiles import TerminalFile
from heagg.protocol.lineage import continue_chain
from heagg.protocol.masks import BlockSecrets
from heagg.protocol.messages import Listing
from heagg.protocol.server import stored_rows
from heagg.service import Service
from heagg.store import Database
from heagg.terminal.decision import Decision
from heagg.terminal.terminal import Terminal

_NO_PASSPHRASE = ""  # None would take the user's own, from HEAGG_PASSPHRASE


@dataclass
class Hooks:
    """What a server that has been taken over does in place of its job."""

    query: Callable[[bytes], bytes] | None = None
    open_session: Callable[[bytes], bytes] | None = None
    evaluate: Callable[[bytes], bytes] | None = None
    header: Callable[[str], bytes] | None = None
    blob: Callable[[str, bytes], bytes] | None = None
    directory: Callable[[], bytes] | None = None
    groups: Callable[[], list[Listing]] | None = None


class _Hooked:
    def __init__(self, service: Service, hooks: Hooks) -> None:
        self._service, self._hooks = service, hooks

    def __getattr__(self, name: str) -> object:
        return getattr(self._hooks, name, None) or getattr(self._service, name)


class Deployment:
    """`service` is always honest. Clients reach it through `hooks`."""

    def __init__(self, folder: Path, database: Database, model: Model) -> None:
        self.folder, self.model = folder, model
        self.service, self.hooks = Service(database), Hooks()
        self.admin = Admin(self._connect("admin"), _NO_PASSPHRASE)
        self.repository = Repository(self._connect("admin"), _NO_PASSPHRASE)
        self._numbers = itertools.count()

    def enrol(self, group: str, faces: Floats) -> None:
        """One member for each row, named by its number."""
        people = {f"member {number}": face for number, face in enumerate(faces)}
        self.admin.enroll(group, people, model=self.model, descriptors="model")

    def write(self, name: str, codes: Floats, protection: Protection, base: Group | None) -> Group:
        """As `enrol`, but the caller says who shares each code: `codes` is [codes, members, d]."""
        shared = tuple(
            tuple(Member(f"{row} {seat}", face[None]) for seat, face in enumerate(faces))
            for row, faces in enumerate(codes)
        )
        everyone = [member for code in shared for member in code]
        layout = base.layout if base else arrange(self.model, everyone, codes.shape[1])
        draft = Options(self.model, protection=protection).applied(base)
        draft = replace(draft, layout=replace(layout, codes=shared))
        self.repository.write(name, draft, draft.version, base)
        return replace(draft, stored=self.repository.header(name))

    def drop_hints(self, group: str) -> None:
        """Store a group as the first release did, so that BFV takes the general path."""
        header, blocks = self.repository.header(group), []
        for block, rows in zip(header.blocks, self.rows(header), strict=True):
            self.service.stage(group, rows.tobytes())
            blocks.append(structs.replace(block, operand=digest(rows.tobytes()), hints=None))
        version, lineage = continue_chain(header)
        older = structs.replace(header, version=version, lineage=lineage, blocks=tuple(blocks))
        self.service.commit(self.repository.key.sign(older), header.version)

    def add_terminal(self, *groups: str, scores: bool = True, **budgets: Any) -> TerminalFile:
        """Issue and install a terminal's key, as an administrator does for a door."""
        name = f"door {next(self._numbers)}"
        file = self.folder / f"{name}.key"
        # The file must name a server, but its terminal is only ever given the one in this process.
        server = "https://audit.invalid"
        self.admin.terminals.add(name, groups, file, server=server, scores=scores, **budgets)
        contents = load_key_file(TerminalFile, file)
        self.home(name).save(contents)
        return contents

    def attack(self, **hooks: Any) -> None:
        """Take the server over. With no hooks, hand it back."""
        vars(self.hooks).update(vars(Hooks(**hooks)))

    def forge(self, group: str, forgery: Forgery) -> None:
        """Pass every reply about this group through `forgery`."""
        header = self.repository.header(group)

        def answer(request: bytes) -> bytes:
            forger = Forger(header, request)
            return forger.write(forgery(forger, forger.read(self.service.query(request))))

        self.attack(query=answer)

    def terminal(self, name: str = "admin") -> Terminal:
        """Start a terminal anew: it remembers only what it keeps on disk."""
        return Terminal(self._connect(name))

    def home(self, name: str) -> Home:
        return Home(self.folder / name)

    def rows(self, header: Header) -> list[NDArray[np.int16]]:
        """Each block's rows, as the server holds them."""
        return [
            stored_rows(header, block, self.service.blob(header.name, block.operand))
            for block in header.blocks
        ]

    def codes(self, group: str) -> NDArray[np.int8]:
        """The truth that attacks are judged by."""
        layout = self.repository.read(group).layout
        return encode(self.model, layout, range(len(layout.codes)))

    def files(self) -> bytes:
        """A copy of the database, as a thief would take it."""
        return b"".join(path.read_bytes() for path in sorted(self.folder.glob("heagg.db*")))

    def _connect(self, home: str) -> Connection:
        server = _Hooked(self.service, self.hooks)
        return Connection.to(server, self.home(home))  # type: ignore[arg-type]


def row_masks(mask_key: bytes, header: Header) -> list[NDArray[np.int64]]:
    """What the holder of a mask key subtracts from each block's rows."""
    blocks = []
    for block in header.blocks:
        masks = BlockSecrets.derive(
            mask_key, block.nonce, block.codes, header.bits, header.protection
        ).masks
        blocks.append(np.pad(masks.astype(np.int64), [(block.rows - len(masks), 0), (0, 0)]))
    return blocks


@contextmanager
def deploy(model: Model) -> Iterator[Deployment]:
    with (
        TemporaryDirectory(prefix="heagg-audit-") as folder,
        closing(Database(Path(folder, "heagg.db"))) as database,
    ):
        yield Deployment(Path(folder), database, model)


def goes_through(action: Callable[[], object]) -> bool:
    """Whether heagg let this happen: it raised no error, and turned nobody away."""
    try:
        outcome = action()
    except HeaggError:
        return False
    return outcome.accepted if isinstance(outcome, Decision) else True
