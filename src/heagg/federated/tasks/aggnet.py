"""FedAvg of AggNet's head, on each site's descriptors."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from heagg.codes.network import MAX_BITS
from heagg.errors import InputError
from heagg.faces import DescriptorSet
from heagg.federated.averaging import Averaged, Trainer, adam_trainer
from heagg.federated.plan import Arrays, Count, Positive, Step
from heagg.federated.task import Product, Program, Say, Seat, Task
from heagg.federated.tasks.heads import MEMBERS_PER_CODE, HeadName, new_head
from heagg.federated.tasks.people import SitePeople, dealt, read_people
from heagg.federated.tasks.verdict import VERDICT, Trained, model_file, vote
from heagg.training.losses import LOSSES
from heagg.training.sampling import GroupSampler, PairSampler
from heagg.training.tasks import Membership

_PENALTY = 1e-3


class AggNet(Averaged):
    class Options(Task.Options, frozen=True):
        head: HeadName = "shipped"
        bits: Annotated[int, Meta(ge=8, le=MAX_BITS)] | None = None
        loss: Literal["tail", "softmax", "wmw", "wce"] = "tail"
        steps: Count = 5  # at each site, in each round
        batch: Annotated[int, Meta(ge=2 * MEMBERS_PER_CODE)] = 128  # people
        learning_rate: Positive = 1e-3
        guard: bool = True

        def __post_init__(self) -> None:
            if self.bits and self.head == "shipped":
                raise ValueError("the shipped head has its own bits; set a head too")

    def module(self) -> Membership:
        head, loss = new_head(self.options.head, self.options.bits), LOSSES[self.options.loss]()
        return Membership(head, loss, penalty=0 if hasattr(head, "group_offset") else _PENALTY)

    def load(self, path: Path, say: Say) -> DescriptorSet:
        people = read_people(path, say)
        try:
            self.parts(people)
        except InputError as error:
            raise InputError(f"{path}: {error}", error.hint) from None
        return people

    def split(self, data: DescriptorSet, sites: int) -> list[DescriptorSet]:
        shares = dealt(data, sites, self.plan.seed)
        try:
            for share in shares:
                self.parts(share)
        except InputError as error:
            raise InputError(
                f"at one of the {sites:,} sites, {error}", "lower --sites, or add people"
            ) from None
        return shares

    def parts(self, data: DescriptorSet) -> SitePeople:
        return SitePeople.of(data, self.plan.seed)

    def examples(self, data: DescriptorSet) -> int:
        """A batch draws people evenly, so a site weighs as many as it can draw."""
        return len(PairSampler(self.parts(data).training.person))

    def groups(self, data: DescriptorSet) -> GroupSampler:
        return GroupSampler.of(self.parts(data).training, self.options.batch, MEMBERS_PER_CODE)

    def trainer(self, module: Membership, seat: Seat, data: DescriptorSet) -> Trainer:
        steps, rate = self.options.steps, self.options.learning_rate
        return adam_trainer(module, seat, self.groups(data), steps, rate)

    def steps(self, start: Arrays) -> list[Step]:
        return self.training_steps(start) + [VERDICT] * self._votes()

    def run(self, seat: Seat, data: DescriptorSet) -> Program[Trained]:
        held, network = self.parts(data).held, (yield from self.training(seat, data))
        start = self.started(seat.start).head if self._guards() else None
        helped = (yield from vote(start, network.head, held)) if start and self._votes() else True
        return Trained(network.head, start, held, helped)

    def training_steps(self, start: Arrays) -> list[Step]:
        return super().steps(start)

    def training(self, seat: Seat, data: DescriptorSet) -> Program[Membership]:
        return super().run(seat, data)

    def product(self, trained: Trained, data: DescriptorSet) -> Product:
        return model_file(trained, self.options.head)

    def _guards(self) -> bool:
        return bool(self.options.guard and self.options.head == "shipped")

    def _votes(self) -> bool:
        """A vote is not noised, so it would break a stated ε."""
        return self._guards() and not self.plan.privacy


TASK = AggNet
