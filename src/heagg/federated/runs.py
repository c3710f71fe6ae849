"""The three ways to run: as the coordinator, as a site, or as everyone at once."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heagg.errors import InputError
from heagg.faces import Progress
from heagg.federated.coordinator import Coordinator, Summary
from heagg.federated.journal import Journal
from heagg.federated.kits import open_kit
from heagg.federated.plan import Plan
from heagg.federated.task import Product, Say, open_task
from heagg.files import write_atomically

_ANEW = "a kit serves one run; start anew with `heagg federate init`"


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    product: Product
    summary: Summary | None = None


def coordinate(
    folder: Path, host: str, port: int, timeout: float, say: Say, progress: Progress | None = None
) -> Summary:
    with (
        open_kit(folder, coordinator=True) as kit,
        closing(Journal(folder / "journal.db")) as journal,
    ):
        if len(journal.finished()) == len(kit.federation.plan.sites):
            raise InputError(f"the run of {folder} is over, and every site has its result", _ANEW)
        from heagg.federated.transport.superlink import open_superlink  # Flower is slow to load

        with open_superlink(kit, host, port) as (link, port):
            coordinator = Coordinator(kit.federation, link, journal, say, timeout)
            say("note", f"listening on {host}:{port}")
            return coordinator.run(progress)


def join(
    folder: Path,
    data: Path,
    output: Path,
    address: str,
    patience: float,
    say: Say,
    progress: Progress | None = None,
    *,
    trust_sites: bool = False,
) -> Outcome:
    """`trust_sites` is this site's own statement, for a kit that has neither noise nor one."""
    with open_kit(folder, coordinator=False) as kit:
        if (receipt := folder / "finished").exists():
            where = receipt.read_text("utf-8", "replace")
            raise InputError(f"the run of {folder} is over, and its result went to {where}", _ANEW)
        if not trust_sites:
            kit.federation.plan.require_privacy_or_trust()
        from heagg.federated.site import Site  # a coordinator never loads the sites' key
        from heagg.federated.transport.supernode import SuperNode

        node, federation = SuperNode(kit, address, patience, say), kit.federation
        own = open_task(federation.plan).load(data, say)
        site = Site(federation, kit.party, kit.secret(), own, say, folder / "last-reply")
        products: list[Product] = []

        def handle(request: bytes) -> bytes:
            reply = site.handle(request)
            if progress:
                progress(site.step, len(federation.steps))
            if site.finished:  # the coordinator stays until the file is safe
                products.append(site.product())
                write_atomically(output, products[0].data)
            return reply

        node.serve(handle, lambda: site.finished)
        write_atomically(receipt, bytes(output.resolve()))
    return Outcome(federation.plan, products[0])


def rehearse(
    paths: Sequence[Path],
    sites: int | None,
    output: Path,
    say: Say,
    progress: Progress | None = None,
    **choices: Any,
) -> Outcome:
    """Each path is a site's, or a lone one is split. The output is the first site's."""
    from heagg.federated.founding import found
    from heagg.federated.simulation import simulate

    if len(paths) > 1 and sites not in (None, len(paths)):
        raise InputError("--sites splits one data set", "leave it out to make a site of each")
    count = len(paths) if len(paths) > 1 else sites or 4
    federation = found([f"site-{number + 1}" for number in range(count)], **choices)
    task = open_task(federation.plan)
    if task.leaks_through_product:
        federation.plan.require_privacy_or_trust()
    data = [task.load(path, say) for path in paths]
    data = data if len(paths) > 1 else task.split(data[0], count)
    (first, *_), summary = simulate(federation, data, say, progress)
    product = first.product()
    write_atomically(output, product.data)
    return Outcome(federation.plan, product, summary)
