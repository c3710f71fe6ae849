"""What the parties agree on before a run. Each holds its own copy, so no other can change it."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from numpy.typing import NDArray

from heagg.errors import InputError
from heagg.he.sums.format import MOST_PARTIES

Arrays = dict[str, NDArray[Any]]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
Count = Annotated[int, Meta(ge=1, le=10**6)]

COORDINATOR = "coordinator"
MOST_EPSILON = 8  # more is not taken to hide anyone

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


class Privacy(Struct, frozen=True, forbid_unknown_fields=True):
    """`client` hides a whole site. `nbafl` is Wei et al.'s scheme, whose ε is only nominal."""

    kind: Literal["client", "nbafl"]
    epsilon: Positive
    delta: Annotated[float, Meta(gt=0, lt=1)] = 1e-5
    clip: Positive | None = None  # the longest update, or for NbAFL the longest weights
    least_examples: Count | None = None  # NbAFL's m
    exposures: Count | None = None  # NbAFL's L
    proximal: Annotated[float, Meta(ge=0, le=1e6)] = 0.01  # NbAFL's μ
    # These two follow from the rest, when the federation is founded.
    noise: float = 0.0  # the deviation that each site adds to each value
    accounted_epsilon: float = 0.0  # for a whole site, by Opacus


class Plan(Struct, frozen=True, forbid_unknown_fields=True):
    task: str
    sites: tuple[str, ...]
    rounds: Count
    quorum: Annotated[int, Meta(ge=2)]  # the fewest sites whose updates make a sum
    encrypted: bool = True
    privacy: Privacy | None = None
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    options: dict[str, Any] = {}
    trust_sites: bool = False  # the statement that the sites trust each other with their faces

    def __post_init__(self) -> None:
        if not 2 <= len(self.sites) <= MOST_PARTIES:
            raise ValueError(f"it needs 2 to {MOST_PARTIES:,} sites, and has {len(self.sites):,}")
        for name in self.sites:
            if not _NAME.fullmatch(name) or name.lower() == COORDINATOR:
                raise ValueError(f"{name!r} cannot name a site: use letters, digits, - and _")
        if len({name.lower() for name in self.sites}) < len(self.sites):
            raise ValueError("two sites have the same name")
        if self.quorum > len(self.sites):
            raise ValueError(f"a quorum of {self.quorum} is more than the {len(self.sites)} sites")
        if self.privacy and self.privacy.kind == "client" and not self.encrypted:
            raise ValueError("client-level privacy needs encryption: only the sum has enough noise")

    @property
    def is_private(self) -> bool:
        """Whether noise hides each site's people from the other sites and the model's users."""
        return self.privacy is not None and 0 < self.privacy.accounted_epsilon <= MOST_EPSILON

    def require_privacy_or_trust(self) -> None:
        if self.is_private or self.trust_sites:
            return
        cause = "without noise"
        if self.privacy:
            cause = f"at a true ε of {self.privacy.accounted_epsilon:,.4g} for a site"
        raise InputError(
            f"{cause}, a site can tell who is at the others, and recover templates of their faces",
            f"found the federation with an --epsilon of at most {MOST_EPSILON}, or pass "
            "--trust-sites if the sites trust each other with their faces",
        )


class Step(Struct, frozen=True, forbid_unknown_fields=True):
    """One exchange: each site sends `size` numbers within ±`bound`, and gets a result.

    The result is their sum, unless the step is `served`. Then the coordinator reads the numbers,
    and the task's `serve` answers each site.
    """

    name: str
    size: Annotated[int, Meta(ge=1)]
    bound: Annotated[float, Meta(gt=0)] = 16.0
    served: bool = False


@dataclass(frozen=True)
class Federation:
    """All that is public: the plan, and the steps and starting weights that its task made of it."""

    plan: Plan
    steps: list[Step]
    start: Arrays
