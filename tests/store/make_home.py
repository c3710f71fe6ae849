"""Writes a small home in today's formats: python -m tests.store.make_home FOLDER.

A released one is never rewritten. Its people are generated, and its keys guard nothing.
"""

import json
import sys
from contextlib import closing
from pathlib import Path

import numpy as np

from heagg import Admin, Terminal
from heagg.client.configuration import connect
from heagg.codes import generate_people

PASSPHRASE = "test vector"


def make(folder):
    people = generate_people(7, 3, np.random.default_rng(1)).astype(np.float16)
    names = ["one", "two", "three", "four", "five", "六"]
    members = {name: list(photos[:2]) for name, photos in zip(names, people, strict=False)}
    connection = connect(folder, None, None)
    admin, terminal = Admin(connection, PASSPHRASE), Terminal(connection, PASSPHRASE)
    with closing(connection.server.database):
        admin.enroll("lab", members, descriptors="sface")
        admin.enroll("bare", {"one": members["one"]}, descriptors="sface", protection="none")
        pair, badges = {n: members[n] for n in ("one", "two")}, {"one": "1", "two": "2"}
        admin.enroll("vault", pair, descriptors="sface", badges=badges, time_zone="Europe/Paris")
        admin.schedule("vault", "one", until="2099-12-31", hours="Mon-Fri 8-18")
        admin.remove("vault", "two")
        admin.tokens.create("ops")
        admin.terminals.add("door", ["lab"], folder / "door.json", server="https://example.org")
        visits = []
        for group, face in ("lab", people[5, 2]), ("lab", people[6, 2]), ("bare", people[0, 2]):
            decision = terminal.verify(group, face)
            answer = {"accepted": decision.accepted, "scores": decision.inner_products.tolist()}
            visits.append({"group": group, "descriptor": face.tolist(), **answer})
    expected = {"members": dict.fromkeys(names, 2), "visits": visits}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
    for transient in (*folder.glob("*.lock"), *folder.glob("*.inode")):
        transient.unlink()


if __name__ == "__main__":
    make(Path(sys.argv[1]))
