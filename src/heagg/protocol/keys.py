"""The three kinds of key, and what each derives, signs, wraps or seals."""

import os
from dataclasses import dataclass, field
from functools import cached_property

from cryptography.exceptions import InvalidSignature, InvalidTag
from cryptography.hazmat.primitives import hashes, hpke
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from heagg.errors import AccessError, ProtocolError
from heagg.protocol.directory import Directory
from heagg.protocol.encoding import SIGNATURE_BYTES, digest, pack, unpack_unverified
from heagg.protocol.header import Grant, Header

KEY_BYTES = 32
_NONCE_BYTES = 12
_HPKE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)
_SIGNED_AS = {Header: "header", Directory: "directory"}


def _label(purpose: str, context: bytes) -> bytes:
    return b"heagg 1 " + purpose.encode() + b"\0" + context


def derive(key: bytes, purpose: str, context: bytes = b"") -> bytes:
    return HKDF(hashes.SHA256(), KEY_BYTES, None, _label(purpose, context)).derive(key)


def seal(key: bytes, plaintext: bytes) -> bytes:
    nonce = os.urandom(_NONCE_BYTES)
    return nonce + AESGCM(key).encrypt(nonce, plaintext, None)


def unseal(key: bytes, sealed: bytes, what: str) -> bytes:
    try:
        return AESGCM(key).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
    except InvalidTag, ValueError:
        raise ProtocolError(f"{what} is damaged, or was sealed under another key") from None


def verify[Signed: (Header, Directory)](
    admin_public: bytes, kind: type[Signed], signed: bytes, what: str
) -> Signed:
    """Parse a signed record, only after checking that the administrator signed it as such."""
    body, signature = signed[:-SIGNATURE_BYTES], signed[-SIGNATURE_BYTES:]
    try:
        key = Ed25519PublicKey.from_public_bytes(admin_public)
        key.verify(signature, _label(_SIGNED_AS[kind], body))
    except InvalidSignature:
        raise ProtocolError(
            f"{what} is damaged, or was signed with another admin key",
            "check that HEAGG_HOME holds the key that belongs to this store",
        ) from None
    return unpack_unverified(kind, signed, what)


def grant(terminal_public: bytes, mask_key: bytes, epoch: bytes, one_bit: bool = False) -> Grant:
    recipient = X25519PublicKey.from_public_bytes(terminal_public)
    return Grant(
        terminal_public, _HPKE.encrypt(mask_key, recipient, _label("grant", epoch)), one_bit
    )


@dataclass(frozen=True)
class TerminalKey:
    """Opens the groups that were granted to one terminal, and recognises its administrator."""

    secret: bytes = field(repr=False)
    admin_public: bytes

    @cached_property
    def public(self) -> bytes:
        return X25519PrivateKey.from_private_bytes(self.secret).public_key().public_bytes_raw()

    def mask_key(self, header: Header) -> bytes:
        wrapped = next((g.wrapped_key for g in header.grants if g.terminal == self.public), None)
        if wrapped is None:
            raise AccessError(
                f"this terminal's key does not open {header.name!r}",
                "an administrator issues a new key with `heagg terminal add`",
            )
        key = X25519PrivateKey.from_private_bytes(self.secret)
        try:
            return _HPKE.decrypt(wrapped, key, _label("grant", header.epoch))
        except InvalidTag:
            raise ProtocolError(f"the key of {header.name!r} cannot be unwrapped") from None


@dataclass(frozen=True)
class AdminKey:
    """The root of every other key but the terminals' own."""

    secret: bytes = field(repr=False)

    @cached_property
    def public(self) -> bytes:
        return self._signer().public_key().public_bytes_raw()

    @cached_property
    def terminal(self) -> TerminalKey:
        """The terminal on the administrator's own machine, which every group is granted to."""
        return TerminalKey(derive(self.secret, "terminal"), self.public)

    def mask_key(self, epoch: bytes) -> bytes:
        return derive(self.secret, "mask key", epoch)

    def roster_key(self, epoch: bytes) -> bytes:
        return derive(self.secret, "roster key", epoch)

    def seal_model(self, file: bytes) -> tuple[bytes, bytes]:
        """Encrypt a model file, and give its key too. It is repeatable, so groups share a copy."""
        key, nonce = derive(self.secret, "model key", digest(file)), bytes(_NONCE_BYTES)
        return key, nonce + AESGCM(key).encrypt(nonce, file, None)  # the key seals nothing else

    def sign(self, record: Header | Directory) -> bytes:
        body = pack(record)
        return body + self._signer().sign(_label(_SIGNED_AS[type(record)], body))

    def _signer(self) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes(derive(self.secret, "signing"))
