"""A kit is the folder that one party needs. protocols/federated.md lists its files."""

import hashlib
import io
import secrets
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from heagg.errors import ConflictError, InputError
from heagg.federated.plan import COORDINATOR, Federation, Plan, Step
from heagg.federated.transport.certificates import Authority
from heagg.files import require_folder_of, unicode_text, write_atomically

_SECRET_BYTES = 32
_COPY_AGAIN = "copy that file again from the kit that `heagg federate init` wrote"


class _Terms(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    version: Literal[1, 2]
    party: str
    plan: Plan
    steps: list[Step]
    site_keys: list[str]  # public, in the plan's order
    start_sha256: str


@dataclass(frozen=True)
class Kit:
    folder: Path
    party: str
    federation: Federation
    site_keys: list[str]

    @property
    def identity(self) -> Path:
        return self.folder / "identity.pem"

    def secret(self) -> bytes:
        if len(secret := _read(path := self.folder / "sites.secret")) != _SECRET_BYTES:
            raise InputError(f"{path} is damaged", _COPY_AGAIN)
        return secret

    def tls(self) -> ssl.SSLContext:
        """Both ends show a certificate from this federation's authority, and trust no other."""
        serves = self.party == COORDINATOR
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if serves else ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.check_hostname = False  # the authority has signed one server, wherever it runs
        context.verify_mode = ssl.CERT_REQUIRED
        try:
            context.load_verify_locations(path := self.folder / "authority.pem")
            context.load_cert_chain(path := self.identity)
        except OSError as error:
            raise InputError(f"{path} is not a usable certificate: {error}", _COPY_AGAIN) from None
        return context


def require_new(folder: Path) -> None:
    require_folder_of(folder)
    if folder.exists():
        raise InputError(f"{folder} already exists", "choose another name")


def write_kits(folder: Path, federation: Federation) -> None:
    """A subfolder for each site, and one for the coordinator that lacks the sites' secret."""
    require_new(folder)
    federation.plan.require_privacy_or_trust()
    plan, secret = federation.plan, secrets.token_bytes(_SECRET_BYTES)
    authority = Authority(f"heagg federation {secrets.token_hex(8)}")
    keys = {n: authority.issue(n, serves=n == COORDINATOR) for n in (*plan.sites, COORDINATOR)}
    site_keys = [keys[name][1].decode() for name in plan.sites]
    np.savez(start := io.BytesIO(), allow_pickle=False, **federation.start)
    digest = hashlib.sha256(start.getvalue()).hexdigest()
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".heagg-") as temporary:
        (draft := Path(temporary, "kits")).mkdir(mode=0o700)
        for party, (identity, _) in keys.items():
            (kit := draft / party).mkdir(mode=0o700)
            known = site_keys * (party == COORDINATOR)
            terms = _Terms(2, party, plan, federation.steps, known, digest)
            write_atomically(kit / "plan.json", msgspec.json.format(msgspec.json.encode(terms)))
            write_atomically(kit / "authority.pem", authority.certificate)
            write_atomically(kit / "identity.pem", identity)
            write_atomically(kit / "start.npz", start.getvalue())
            if party != COORDINATOR:
                write_atomically(kit / "sites.secret", secret)
        draft.rename(folder)


@contextmanager
def open_kit(folder: Path, *, coordinator: bool) -> Iterator[Kit]:
    """Read a kit, and keep any other process from running it meanwhile."""
    try:
        terms = msgspec.json.decode(unicode_text((folder / "plan.json").read_bytes()), type=_Terms)
    except (ValueError, msgspec.DecodeError) as error:
        raise InputError(f"{folder / 'plan.json'} is damaged: {error}", _COPY_AGAIN) from None
    except OSError as error:
        raise InputError(
            f"{folder} is not a usable kit: plan.json: {error}",
            "name one of the subfolders that `heagg federate init` wrote",
        ) from None
    if terms.party not in ([COORDINATOR] if coordinator else terms.plan.sites):
        wanted = "the coordinator's" if coordinator else "a site's"
        raise InputError(f"{folder} is the kit of {terms.party}, and not {wanted}")
    if hashlib.sha256(start := _read(folder / "start.npz")).hexdigest() != terms.start_sha256:
        raise InputError(f"{folder / 'start.npz'} is damaged, or another kit's", _COPY_AGAIN)
    arrays = dict(np.load(io.BytesIO(start), allow_pickle=False))
    try:
        held = FileLock(folder / "lock").acquire(timeout=0)
    except Timeout:
        raise ConflictError(f"another process is already running {folder}") from None
    with held:
        yield Kit(folder, terms.party, Federation(terms.plan, terms.steps, arrays), terms.site_keys)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}", _COPY_AGAIN) from None
