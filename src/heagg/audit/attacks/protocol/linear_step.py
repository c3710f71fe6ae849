"""Attacks on what the linear step adds: hints, their padding, and a query's one-time pad."""

from collections.abc import Iterator
from compression import zstd
from contextlib import suppress
from io import FileIO
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from heagg.admin.blocks import block_blobs
from heagg.audit.deployment import Deployment, deploy
from heagg.audit.findings import Finding, counted
from heagg.audit.lab import Attack, Lab
from heagg.audit.methods.forgery import Forger, Values
from heagg.errors import CheckError, ConflictError, ProtocolError
from heagg.he import BFV, MODULUS
from heagg.he.linear.hints import correlate, make_hints
from heagg.he.linear.key import draw_key, fresh_key
from heagg.he.linear.polynomials import Polynomials
from heagg.he.linear.wire import DEGREE, PRIME, Shares, query_size
from heagg.he.seal.bridge import Bridge
from heagg.he.seal.context import seal_context
from heagg.protocol.encoding import digest, unpack
from heagg.protocol.masks import BlockSecrets
from heagg.protocol.messages import Query

_TRIALS = 20
_NO_PADDING = np.zeros((1, DEGREE), np.int8)


class LinearStep(Attack):
    name = "linear-step"
    section = "Confidentiality"
    attacker = "Control of the server, a terminal's key, or a terminal's disk"
    method = (
        "The server changes a row and its hint together, so that the checks pass only if two "
        "entries of the query are equal. It forces retries, and looks for two queries under one "
        "pad. A terminal tests right guesses of the codes against the hints and the header. A "
        "thief reads SEAL's temporary file, on a system that keeps it on disk."
    )

    def run(self, lab: Lab) -> Iterator[Finding]:
        people = lab.draw(lab.cohort.strangers, 1, 2 * lab.members)[0]
        members = lab.cohort.enrolled[people].reshape(2, lab.members, -1)
        with deploy(lab.model) as site:
            site.write("group", members, "masked", None)
            shared = Polynomials(site.repository.key.public, lab.model.bits)
            yield _forged_hints(lab, site, shared)
            yield _shared_pads(lab, site)
            yield from _guessed_codes(site, shared)
            yield _keys_on_disk(site, shared)
        yield _pads_without_errors(shared)


def _forged_hints(lab: Lab, site: Deployment, shared: Polynomials) -> Finding:
    (block,) = site.repository.header("group").blocks
    assert block.hints
    test = np.zeros((block.rows, shared.length), np.int16)
    test[0, :2] = 1, -1
    hints = _hints(site, block.hints) + make_hints(shared, test, _NO_PADDING.repeat(len(test), 0))

    def with_the_test(forger: Forger, reply: Values) -> Values:
        return reply + forger.against(test)

    site.forge("group", with_the_test)
    site.hooks.blob = lambda group, wanted: (
        hints.tobytes() if wanted == block.hints else site.service.blob(group, wanted)
    )
    terminal, learnt = site.terminal(), 0
    for face in lab.cohort.other[:_TRIALS]:
        first, second = lab.model.query(face)[:2]
        try:
            terminal.verify("group", face)
            learnt += first == second
        except CheckError:
            learnt += first != second
            terminal.clear_failed_checks()
        except ProtocolError:
            pass  # it sent no query
    return counted("Bits of queries learnt through a forged hint", learnt, "claimed", _TRIALS)


def _shared_pads(lab: Lab, site: Deployment) -> Finding:
    pads: list[bytes] = []

    def refuse_every_other(request: bytes) -> bytes:
        pads.append(unpack(Query, request, "the query").ciphertext[: query_size(0)])
        if len(pads) % 2:
            raise ConflictError("the group has changed")
        return site.service.query(request)

    site.attack(query=refuse_every_other)
    terminal = site.terminal()
    for first, second in lab.cohort.other[:_TRIALS].reshape(-1, 2, lab.cohort.other.shape[1]):
        terminal.prepare_key("group")
        terminal.verify("group", first)
        terminal.verify("group", second)
    site.attack()
    repeats = len(pads) - len(set(pads))
    return counted("Queries under a pad that had served before", repeats, "claimed", len(pads))


def _guessed_codes(site: Deployment, shared: Polynomials) -> Iterator[Finding]:
    """Try to confirm a right guess of the codes, as a terminal that lacks only the padding."""
    key, codes = site.repository.key, site.codes("group")
    residues: list[Shares] = []
    hashed = 0
    for _ in range(2):
        site.admin.rotate("group")
        header = site.repository.header("group")
        (block,) = header.blocks
        assert block.hints
        mask_key = key.mask_key(header.epoch)
        secrets = BlockSecrets.derive(mask_key, block.nonce, block.codes, header.bits, "masked")
        hashed += digest(block_blobs(key.public, secrets, codes)[0]) == block.operand
        unpadded = make_hints(shared, secrets.protect(codes), _NO_PADDING.repeat(block.rows, 0))
        residues += list(_hints(site, block.hints) - unpadded)
    pairs = list(combinations(residues, 2))
    cancelled = sum(int(np.abs((one - other).view(np.int32)).max()) < 8 for one, other in pairs)
    yield counted("Guessed codes confirmed by two hints", cancelled, "claimed", len(pairs))
    yield counted("Guessed codes confirmed by a block's hash", hashed, "claimed", 2)


def _keys_on_disk(site: Deployment, shared: Polynomials) -> Finding:
    path, stolen = site.folder / "bridge", 0
    for _ in range(_TRIALS):
        with FileIO(path, "w+") as file:
            key = draw_key(shared, Bridge(seal_context(BFV), file, str(path), is_in_memory=False))
        saved = path.read_bytes()
        with suppress(zstd.ZstdError):
            saved = zstd.decompress(saved[16:])
        secrets = key.pad[-32:], key.secret.astype(np.int64) % MODULUS
        stolen += any(secret.tobytes() in saved for secret in secrets)
    return counted("Keys or pads read from the disk", stolen, "claimed", _TRIALS)


def _pads_without_errors(shared: Polynomials) -> Finding:
    """Count pads with no error term, for which a division in the ring gives s from a·s."""
    places = 32
    unit = np.eye(places, shared.length, 0, np.int16)
    turns = correlate(shared, unit, _NO_PADDING.repeat(places, 0))
    exact = 0
    for _ in range(_TRIALS):
        key = fresh_key(shared)
        errors = turns.astype(object) @ key.secret.astype(object) - key.pad[DEGREE:][:places]
        exact += not (errors % PRIME).any()
    return counted("Pads that are the bare product a·s", exact, "claimed", _TRIALS)


def _hints(site: Deployment, signed_hash: bytes) -> NDArray[np.uint32]:
    return np.frombuffer(site.service.blob("group", signed_hash), "<u4").reshape(-1, DEGREE)
