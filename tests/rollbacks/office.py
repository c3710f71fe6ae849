"""Two administrators and their doors around one SQLite file, all in this process."""

import shutil
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

from heagg import Admin, Terminal
from heagg.client.connection import Connection
from heagg.client.home import Home
from heagg.client.locations import LocalStore
from heagg.service import Service
from heagg.store import Database
from tests.service.harness.sites import people


def copy_database(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)
    return target


class Office:
    """The group "lab" has the members 0 to 3. Doors reach it through one long-running service."""

    def __init__(self, folder, doors=("front",)):
        self.folder, self.database, self._numbers = folder, folder / "heagg.db", count()
        self.admin("a").enroll("lab", people(range(4)), descriptors="sface", far=1e-5)
        self.service = Service(Database(self.database))
        for door in doors:
            file = folder / f"{door}.json"
            self.admin("a").terminals.add(door, "lab", file, server="http://127.0.0.1:1")
            Terminal.install(file, folder / door)

    def admin(self, name):
        """Each call is a new command, which knows only what its home holds."""
        home = self.folder / name
        if not home.exists() and name != "a":
            home.mkdir()
            shutil.copy(self.folder / "a" / "admin.key", home)
        return Admin(Connection(Home(home), LocalStore(self.database)))

    def door(self, name="front"):
        home = Home(self.folder / name)
        service = self.service.authenticate(home.terminal_file().token)
        return Terminal(Connection.to(service, home))

    def new_file(self):
        return self.folder / f"copy-{next(self._numbers)}"

    def backup(self, admin="a"):
        self.admin(admin).backup(file := self.new_file())
        return file

    def snapshot(self):
        return copy_database(self.database, self.new_file())

    def put_back(self, snapshot):
        Path(shutil.copy(snapshot, self.new_file())).replace(self.database)

    def lose_database(self):
        self.database.unlink(missing_ok=True)
