"""Everything heagg raises on purpose: one line on what went wrong, one on what to do."""

from collections.abc import Sequence
from typing import Literal

Flaw = Literal["no face", "two faces", "too small", "too dark", "too blurred", "turned away"]


class HeaggError(Exception):
    """The base of all heagg errors."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.hint = hint


class InputError(HeaggError):
    """A file, name or setting that the user gave cannot be used."""


class PhotoError(InputError):
    """One photo or descriptor cannot be used. `flaw` is set if its subject could do better."""

    def __init__(self, message: str, hint: str | None = None, flaw: Flaw | None = None) -> None:
        super().__init__(message, hint)
        self.flaw = flaw


class TooLargeError(InputError):
    """A request is past a stated limit of size."""


class BadFilesError(InputError):
    """Several inputs cannot be used; `errors` names each one."""

    def __init__(self, errors: Sequence[InputError], hint: str | None = None) -> None:
        super().__init__("\n".join(map(str, errors)), hint)
        self.errors = tuple(errors)

    def __reduce__(self) -> tuple[type[BadFilesError], tuple[object, ...]]:
        return type(self), (self.errors, self.hint)


class ModelError(HeaggError):
    """A network is missing, damaged or not the one that the group was built with."""


class NotFoundError(HeaggError):
    """There is no such group, member or terminal."""


class ProtocolError(HeaggError):
    """The other party, or the store, gave something malformed, unsigned or out of date."""


class CheckError(ProtocolError):
    """Decrypted scores failed their checks, or did so too often for the terminal to go on."""


class RollbackError(ProtocolError):
    """The store shows a version that does not follow from the last that this machine saw."""


class ConflictError(HeaggError):
    """Someone else changed the group first."""


class TokenError(HeaggError):
    """The token is missing, unknown or revoked."""


class AccessError(HeaggError):
    """The token or key does not open this group, or does not allow this action."""


class BudgetError(HeaggError):
    """The terminal has used up its queries for this hour or day."""


class UnavailableError(HeaggError):
    """The server or its database cannot be reached, or cannot do its work."""


class UnknownOutcomeError(UnavailableError):
    """A change was sent and no answer came, so it may or may not have been made."""


def no_such_group(name: str) -> NotFoundError:
    return NotFoundError(f"there is no group named {name!r}", "`heagg groups` lists them")


def group_expired(name: str) -> ProtocolError:
    return ProtocolError(f"the group {name!r} has expired", "`heagg rotate` renews it")


def rolled_back(what: str) -> RollbackError:
    return RollbackError(
        f"the store has an older version of {what} than this machine has seen, or a change made "
        "on top of one",
        "if an old database was put back, an administrator runs `heagg restore --in-place`, "
        "then makes the lost removals again",
    )
