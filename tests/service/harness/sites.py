"""An organisation: a server over a database, its administrator, and its doors."""

import sqlite3
from contextlib import closing
from functools import cache

import numpy as np
import psycopg
from click.testing import CliRunner

from heagg import Admin, Terminal
from heagg.admin.tokens import Tokens
from heagg.cli import main
from heagg.client.connection import Connection
from heagg.client.home import Home
from heagg.client.locations import LocalStore
from heagg.client.remote import RemoteServer
from heagg.codes import generate_people
from tests.service.harness.processes import ServerProcess


@cache
def _faces():
    return generate_people(400, 1, np.random.default_rng(4))[:, 0]


def face(number):
    """The very descriptor that is enrolled, so that no test here depends on a model's accuracy."""
    return _faces()[number]


def name(number):
    return f"person-{number:03}"


def people(numbers):
    return {name(number): face(number) for number in numbers}


def heagg(*words, stdin=None, **settings):
    environment = {f"HEAGG_{key.upper()}": str(value) for key, value in settings.items()}
    return CliRunner().invoke(main, list(map(str, words)), stdin, environment)


class Site:
    def __init__(self, folder, database, *options, **settings):
        self.folder, self.database, self.home = folder, database, folder / "admin"
        self.is_sqlite = "://" not in str(database)
        self.server = ServerProcess(folder / "server", database, *options, **settings)
        self.url = self.server.url

    def open(self, token=None):
        self.server.start()
        self.token = token or self.first_token()
        self.admin = self.another_admin()
        return self

    def close(self):
        self.server.close()
        assert "Traceback" not in self.server.log, self.server.log

    def first_token(self):
        if self.server.prefix:  # the database is where only the server's neighbours see it
            return self.server.beside("token", "create", "first")
        local = Connection(Home(self.folder / "server"), LocalStore(str(self.database)))
        with closing(local.server.database):
            return Tokens(local).create("first")

    def another_admin(self, home="admin", url=None, token=None):
        """On another machine, it has a copy of the key and nothing else."""
        if home != "admin":
            (self.folder / home).mkdir()
            (self.folder / home / "admin.key").write_bytes((self.home / "admin.key").read_bytes())
        return Admin.open(self.folder / home, server=url or self.url, token=token or self.token)

    def admin_through(self, wrap):
        return Admin(Connection.to(wrap(RemoteServer(self.url, self.token)), Home(self.home)))

    def enroll(self, group, numbers):
        """The rate is so low that a stranger is rejected whatever the model's calibration."""
        return self.admin.enroll(group, people(numbers), descriptors="sface", far=1e-5)

    def door(self, door, *groups, **options):
        self.admin.terminals.add(door, groups, self.folder / f"{door}.json", **options)
        return Terminal.install(self.folder / f"{door}.json", self.folder / door)

    def door_token(self, door):
        return Home(self.folder / door).terminal_file().token

    def on_each_worker(self, door, group):
        """Copies of a terminal, each holding a connection to another worker."""
        terminals = []
        for worker in (workers := self.server.workers):
            others = [other for other in workers if other != worker]
            for other in others:
                other.suspend()
            try:
                terminals.append(Terminal.open(self.folder / door))
                terminals[-1].prepare(group)
            finally:
                for other in others:
                    other.resume()
        return terminals

    def sql(self):
        if self.is_sqlite:
            return closing(sqlite3.connect(self.database, timeout=30, isolation_level=None))
        return psycopg.connect(self.database, autocommit=True)

    def events(self, action):
        return [event for event in self.admin.log(1000) if event.action == action]
