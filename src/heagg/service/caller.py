"""Who is asking, and what they may do."""

from dataclasses import dataclass

from heagg.errors import AccessError
from heagg.protocol.directory import Token
from heagg.protocol.header import Header


@dataclass(frozen=True)
class Caller:
    """The holder of a token.

    With no token, the caller is the process that has the database open, and may do anything.
    """

    token: Token | None = None

    @property
    def actor(self) -> str:
        return f"{self.token.role} {self.token.name}" if self.token else "local"

    @property
    def is_admin(self) -> bool:
        return self.token is None or self.token.role == "admin"

    def may_see(self, group: str) -> bool:
        return self.token is None or self.token.groups is None or group in self.token.groups

    def must_see(self, group: str) -> None:
        if not self.may_see(group):
            raise AccessError(f"this token is not for the group {group!r}")

    def must_see_scores(self, headers: list[Header]) -> None:
        if self.token and self.token.one_bit:
            raise AccessError(
                f"{self.actor} may learn only yes or no, and this query would give it scores",
                "if it needs them, run `heagg terminal change --scores`",
            )
        # The administrator refuses this too, but a directory and a header can be written at once.
        if not self.is_admin and any(header.takes_badges for header in headers):
            raise AccessError(
                f"{self.actor} may not see the scores of a group that takes badges",
                "run `heagg terminal change --no-scores` for it",
            )

    def must_be_admin(self, group: str | None = None) -> None:
        if not self.is_admin:
            raise AccessError("this needs an administrator's token, and was given a terminal's")
        if group is not None:
            self.must_see(group)

    def must_manage_server(self) -> None:
        self.must_be_admin()
        if self.token and self.token.groups is not None:
            raise AccessError("this needs an administrator's token that is not limited to groups")
