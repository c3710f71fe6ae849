"""The main job on generated people in a temporary store, with a record of each party's view."""

import tempfile
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from heagg.admin.admin import Admin
from heagg.admin.repository import Repository
from heagg.client.connection import Connection
from heagg.client.home import Home
from heagg.codes import encode, generate_people
from heagg.protocol.header import SchemeName
from heagg.protocol.server import stored_rows
from heagg.service import Service
from heagg.store import Database
from heagg.terminal.terminal import Terminal

_MEMBERS = 20
_SHOWN = 10


@dataclass(frozen=True)
class Visit:
    who: str
    query_start: list[int]
    request_sample: str
    reply_sample: str
    bytes_up: int
    bytes_down: int
    inner_products: list[int]
    plaintext_inner_products: list[int]
    accepted: bool
    score: float


@dataclass(frozen=True)
class Demo:
    members: list[str]
    codes: int
    bits: int
    code_start: list[int]
    stored_start: list[int]
    visits: list[Visit]


@dataclass(frozen=True)
class _Watched(Service):
    traffic: list[tuple[bytes, bytes]] = field(default_factory=list)

    def query(self, request: bytes) -> bytes:
        self.traffic.append((request, super().query(request)))
        return self.traffic[-1][1]


def run_demo(scheme: SchemeName) -> Demo:
    people = generate_people(_MEMBERS + 1, 4, np.random.default_rng(0))
    photos = {f"person {number + 1}": people[number, :3] for number in range(_MEMBERS)}
    with (
        tempfile.TemporaryDirectory(prefix="heagg-") as folder,
        closing(Database(Path(folder, "heagg.db"))) as database,
    ):
        server = _Watched(database)
        connection = Connection.to(server, Home(Path(folder)))
        Admin(connection).enroll("demo", photos, descriptors="sface")
        repository, terminal = Repository(connection, None), Terminal(connection)
        group, header = repository.read("demo"), repository.header("demo")
        codes = encode(group.model, group.layout, range(header.codes))
        (block,) = header.blocks
        stored = stored_rows(header, block, server.blob("demo", block.operand))

        def visit(who: str, face: np.ndarray) -> Visit:
            decision, query = terminal.verify("demo", face, scheme=scheme), group.model.query(face)
            request, reply = server.traffic[-1]
            return Visit(
                who,
                query[:_SHOWN].tolist(),
                request[len(request) // 2 :][:16].hex(),
                reply[len(reply) // 2 :][:16].hex(),
                len(request),
                len(reply),
                decision.inner_products.tolist(),
                (codes @ query.astype(int)).tolist(),
                decision.accepted,
                decision.score or 0.0,
            )

        visits = [visit("Person 1", people[0, 3]), visit("A stranger", people[-1, 3])]
    first_code, first_stored = codes[0, :_SHOWN].tolist(), stored[0, :_SHOWN].tolist()
    return Demo(list(photos), header.codes, header.bits, first_code, first_stored, visits)
