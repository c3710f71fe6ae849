"""What a federation trains: the contract between a task and the engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from heagg.errors import InputError
from heagg.federated.plan import Arrays, Plan, Step
from heagg.plugins import resolve
from heagg.protocol.keys import derive

Vector = NDArray[np.float64]
Say = Callable[[str, str], None]  # a kind of notice, such as "note", and its text


@dataclass(frozen=True)
class Result:
    """What a step gives a site. `values` is empty if a served step has nothing for it."""

    values: Vector
    sites: tuple[int, ...]  # those that took part, by their place in the plan


# For each step in turn, a program yields a function that makes the site's numbers, and gets the
# result. The function is not called for a step that the site has missed or has been through before
# a restart, so whatever all sites must agree on has to follow from the results alone.
type Program[Trained] = Generator[Callable[[], ArrayLike], Result, Trained]


@dataclass(frozen=True)
class Seat:
    """One site's place in a federation."""

    plan: Plan
    number: int
    start: Arrays
    secret: bytes = field(repr=False)  # all sites have it, and the coordinator does not

    def shared_key(self, purpose: str) -> bytes:
        return derive(self.secret, f"federated {purpose}")

    def rng(self, *stream: int) -> np.random.Generator:
        """Repeatable and public, for drawing batches. Never use it for secrets or noise."""
        return np.random.default_rng((self.plan.seed, self.number, *stream))


@dataclass(frozen=True)
class Product:
    """The file that a site is left with, and figures and sentences about it."""

    data: bytes
    figures: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


class Task(ABC):
    """Sites call `load`, `run` and `product`; the coordinator calls only `serve`."""

    class Options(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
        """What `--set NAME=VALUE` can change."""

    rounds: ClassVar[int] = 20  # unless the user says otherwise
    allows_privacy: ClassVar[bool] = False  # true only if nothing but noised updates is sent
    leaks_through_product: ClassVar[bool] = False  # if so, even a simulation needs noise or trust

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        try:
            self.options: Any = msgspec.convert(plan.options, self.Options, strict=False)
        except msgspec.ValidationError as error:
            names = ", ".join(self.Options.__struct_fields__) or "nothing"
            raise InputError(f"--set: {error}", f"the task {plan.task} can set {names}") from None

    def start(self) -> Arrays:
        """Made once from no one's data, and given to every party."""
        return {}

    def started(self, start: Arrays) -> Any:
        """The module whose updates are noised, with its starting weights. Privacy needs it."""
        raise NotImplementedError

    @abstractmethod
    def steps(self, start: Arrays) -> list[Step]:
        """One for each time that `run` yields."""

    @abstractmethod
    def load(self, path: Path, say: Say) -> Any:
        """Read one site's data."""

    def split(self, data: Any, sites: int) -> list[Any]:
        """Deal one data set out to several sites, for a simulation."""
        raise InputError(f"the task {self.plan.task} cannot split its data", "give each site's own")

    @abstractmethod
    def run(self, seat: Seat, data: Any) -> Program[Any]:
        """A site's part. It refuses unusable data before its first yield."""

    def serve(self, step: Step, state: Arrays, sent: dict[int, Vector]) -> dict[int, ArrayLike]:
        """Answer the sites, by number. `state` begins as the start, and survives a restart."""
        raise NotImplementedError

    @abstractmethod
    def product(self, trained: Any, data: Any) -> Product:
        """The end product, from what `run` returned."""


def task_class(name: str) -> type[Task]:
    """`module:Class`, or the `TASK` of the module of that name in this package."""
    try:
        found = resolve(name if ":" in name else f"heagg.federated.tasks.{name}:TASK")
    except Exception as error:  # importing runs the user's code
        raise InputError(
            f"no task named {name} can be imported: {error!r}",
            "`heagg federate init --help` lists them",
        ) from error
    if not (isinstance(found, type) and issubclass(found, Task)):
        raise InputError(f"{name} is not a subclass of heagg.federated.task.Task")
    if missing := sorted(found.__abstractmethods__):
        raise InputError(f"the task {name} does not define {', '.join(missing)}")
    return found


def open_task(plan: Plan) -> Task:
    return task_class(plan.task)(plan)
