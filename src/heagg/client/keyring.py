"""Finding, unlocking and first making this machine's keys."""

import os
from collections.abc import Callable

from heagg.client.connection import Connection
from heagg.errors import AccessError
from heagg.protocol.keyfiles import AdminKeyFile
from heagg.protocol.keys import KEY_BYTES, AdminKey, TerminalKey

# A function is called only if the key has a passphrase and HEAGG_PASSPHRASE is not set.
type Passphrase = str | Callable[[], str] | None


def admin_key(connection: Connection, passphrase: Passphrase, create: bool = False) -> AdminKey:
    home = connection.home
    typed = passphrase if isinstance(passphrase, str) else os.environ.get("HEAGG_PASSPHRASE")
    if create and not home.admin_key_file():
        with home.locked():
            # A new key beside existing groups would split the store between two keys.
            if not home.admin_key_file() and not _is_in_use(connection):
                key = AdminKey(os.urandom(KEY_BYTES))
                home.save(AdminKeyFile.holding(key, typed))
                return key
    file = home.admin_key_file()
    if file is None:
        raise AccessError(
            f"there is no admin key in {home.path}",
            "copy the administrator's admin.key there, or at a door run `heagg terminal install`",
        )
    if file.salt and not typed and callable(passphrase):
        typed = passphrase()
    return file.unlock(typed)


def terminal_key(connection: Connection, passphrase: Passphrase) -> TerminalKey:
    installed = connection.home.terminal_file()
    return installed.key if installed else admin_key(connection, passphrase).terminal


def _is_in_use(connection: Connection) -> bool:
    return not connection.is_new and bool(connection.listings() or connection.server.directory())
