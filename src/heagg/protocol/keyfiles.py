"""The files that hold keys. They are JSON, so that a person can print one or put it in a safe."""

import os
import unicodedata
from typing import Literal

import msgspec
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from heagg.errors import AccessError, InputError, ProtocolError
from heagg.files import unicode_text
from heagg.protocol.encoding import Bytes16, Bytes32, Name, Record, Version
from heagg.protocol.keys import KEY_BYTES, AdminKey, TerminalKey, seal, unseal


class AdminKeyFile(Record, frozen=True):
    """The contents of admin.key. With a salt, `secret` is sealed under a passphrase."""

    format: Literal["heagg admin key 1"]
    public: Bytes32
    secret: bytes
    salt: Bytes16 | None = None

    @classmethod
    def holding(cls, key: AdminKey, passphrase: str | None = None) -> AdminKeyFile:
        if not passphrase:
            return cls("heagg admin key 1", key.public, key.secret)
        salt = os.urandom(16)
        return cls(
            "heagg admin key 1", key.public, seal(_stretch(passphrase, salt), key.secret), salt
        )

    def unlock(self, passphrase: str | None) -> AdminKey:
        secret = self.secret
        if self.salt is not None:
            if not passphrase:
                raise AccessError("the admin key needs its passphrase", "set HEAGG_PASSPHRASE")
            try:
                secret = unseal(_stretch(passphrase, self.salt), secret, "the admin key")
            except ProtocolError:
                raise AccessError("that is not the admin key's passphrase") from None
        key = AdminKey(secret)
        if key.public != self.public:
            raise InputError("the admin key is damaged", "put back a copy of admin.key")
        return key


class TerminalFile(Record, frozen=True):
    """All that a new terminal needs. It refuses headers older than those in `versions`."""

    format: Literal["heagg terminal 1"]
    name: Name
    server: str
    server_certificates: str | None
    token: str
    secret: Bytes32
    admin_public: Bytes32
    versions: dict[Name, Version]

    @property
    def key(self) -> TerminalKey:
        return TerminalKey(self.secret, self.admin_public)

    def __repr__(self) -> str:
        return f"TerminalFile({self.name!r})"


def write_key_file(contents: AdminKeyFile | TerminalFile) -> bytes:
    return msgspec.json.format(msgspec.json.encode(contents)) + b"\n"


def read_key_file[KeyFile: (AdminKeyFile, TerminalFile)](
    kind: type[KeyFile], data: bytes, name: object
) -> KeyFile:
    try:
        return msgspec.json.decode(unicode_text(data), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        what = "an admin key" if kind is AdminKeyFile else "a terminal's file"
        raise InputError(f"{name} is damaged, or is not {what}: {error}") from None


def _stretch(passphrase: str, salt: bytes) -> bytes:
    typed = unicodedata.normalize("NFKC", passphrase).encode()
    return Scrypt(salt, KEY_BYTES, n=2**17, r=8, p=1).derive(typed)
