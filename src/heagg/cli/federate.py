"""`heagg federate`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heagg.cli.destination import overwrite_option, require_free
from heagg.cli.learning import Number
from heagg.cli.options import together
from heagg.cli.output import count, json_option, print_notice, progress_bar, report
from heagg.cli.paths import ANY_PATH, EXISTING, EXISTING_FOLDER, FILE

if TYPE_CHECKING:
    from heagg.federated.plan import Plan
    from heagg.federated.runs import Outcome

_PORT = 9443
_SECONDS = Number(0, 1e6, min_open=True)
_PRIVACY = ("epsilon", "delta", "clip", "least_examples", "exposures", "proximal")

_trust_option = click.option(
    "--trust-sites", is_flag=True, help="State that the sites trust each other with their faces."
)
_plan_options = together(
    click.option(
        "--task",
        default="aggnet",
        help="aggnet, fedface, splitnn, pad, active, synthesis or module:Class.",
    ),
    click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", help="A task's option."),
    click.option("--rounds", type=int, help="[default: the task's]"),
    click.option("--quorum", type=int, help="The fewest sites in a sum.  [default: two thirds]"),
    click.option(
        "--encrypted/--plain", default=True, help="With --plain the coordinator sees all."
    ),
    click.option("--epsilon", type=float, help="Hide each site with differential privacy."),
    _trust_option,
    click.option("--delta", type=float, help="[default: 0.00001]"),
    click.option("--clip", type=float, help="The longest update; for NbAFL, the longest weights."),
    click.option("--nbafl", is_flag=True, help="Add NbAFL's noise, whose ε is only nominal."),
    click.option("--least-examples", type=int, help="NbAFL's m: the size of the smallest site."),
    click.option("--exposures", type=int, help="NbAFL's L.  [default: the rounds]"),
    click.option("--proximal", type=float, help="NbAFL's μ.  [default: 0.01]"),
    click.option("--seed", type=int, default=0),
)
_output_options = together(
    click.option("-o", "--output", type=FILE, required=True), overwrite_option
)


@click.group(context_settings={"show_default": True})
def federate() -> None:
    """Train across sites without pooling their faces."""


@federate.command()
@click.argument("folder", type=ANY_PATH)
@click.argument("sites", nargs=-1, required=True)
@_plan_options
@json_option
def init(folder: Path, sites: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Write into FOLDER a kit for each of the SITES, and one for the coordinator.

    Run this at one of the sites, never at the coordinator: the sites' kits hold their key.
    It needs either --epsilon or --trust-sites.
    """
    from msgspec import to_builtins

    from heagg.federated.founding import found
    from heagg.federated.kits import require_new, write_kits

    require_new(folder)
    federation = found(sites, **_choices(**options))
    write_kits(folder, federation)
    report(
        as_json,
        {"folder": str(folder), "plan": to_builtins(federation.plan)},
        f"Wrote {folder}. Give each party its own subfolder, privately, and no other.",
        *_privacy(federation.plan),
    )


@federate.command()
@click.argument("kit", type=EXISTING_FOLDER)
@click.option("--host", default="127.0.0.1", help="0.0.0.0 lets other machines in.")
@click.option("--port", type=click.IntRange(0, 65535), default=_PORT)
@click.option("--timeout", type=_SECONDS, default=600, help="Seconds that a step waits for sites.")
@json_option
def coordinator(kit: Path, host: str, port: int, timeout: float, as_json: bool) -> None:
    """Add up the sites' updates. After an interruption, the same command goes on."""
    from heagg.federated.runs import coordinate

    with progress_bar("step") as progress:
        summary = coordinate(kit, host, port, timeout, print_notice, progress)
    report(
        as_json,
        asdict(summary),
        f"Finished {count(summary.steps, 'step')}.",
        *(f"  {name} took part in {steps:,}" for name, steps in summary.attendance.items()),
        *(
            f"{name} lacks the result: run this again when it is back."
            for name in summary.unfinished
        ),
    )


@federate.command()
@click.argument("kit", type=EXISTING_FOLDER)
@click.argument("data", type=EXISTING)
@_output_options
@click.option("--coordinator", "address", default=f"127.0.0.1:{_PORT}", metavar="HOST:PORT")
@click.option("--patience", type=_SECONDS, default=3600, help="Seconds to wait for it.")
@_trust_option
@json_option
def site(
    kit: Path,
    data: Path,
    output: Path,
    overwrite: bool,
    address: str,
    patience: float,
    trust_sites: bool,
    as_json: bool,
) -> None:
    """Take part with DATA, which stays here. After an interruption, the same command goes on."""
    from heagg.federated.runs import join

    require_free(output, overwrite)
    with progress_bar("step") as progress:
        outcome = join(
            kit, data, output, address, patience, print_notice, progress, trust_sites=trust_sites
        )
    _report(as_json, output, outcome)


@federate.command()
@click.argument("data", type=EXISTING, nargs=-1, required=True)
@_output_options
@click.option("--sites", type=click.IntRange(2, 1024), help="Split a lone DATA.  [default: 4]")
@_plan_options
@json_option
def simulate(
    data: tuple[Path, ...],
    output: Path,
    overwrite: bool,
    sites: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Run a federation on this machine: a site for each DATA, or one DATA split by person."""
    from heagg.federated.runs import rehearse

    require_free(output, overwrite)
    with progress_bar("step") as progress:
        outcome = rehearse(data, sites, output, print_notice, progress, **_choices(**options))
    _report(as_json, output, outcome)


def _choices(settings: tuple[str, ...], nbafl: bool, **options: Any) -> dict[str, Any]:
    privacy = {name: value for name in _PRIVACY if (value := options.pop(name)) is not None}
    if (privacy or nbafl) and "epsilon" not in privacy:
        raise click.UsageError("differential privacy needs --epsilon")
    if not nbafl and privacy.keys() & set(_PRIVACY[3:]):
        raise click.UsageError("--least-examples, --exposures and --proximal need --nbafl")
    if not all("=" in setting for setting in settings):
        raise click.UsageError("--set takes NAME=VALUE")
    pairs = (setting.split("=", 1) for setting in settings)
    return options | {
        "options": {name.replace("-", "_"): value for name, value in pairs},
        "privacy": privacy | {"kind": "nbafl" if nbafl else "client"} if privacy else None,
    }


def _privacy(plan: Plan) -> list[str]:
    lines = ["The sites trust each other with their faces."] * plan.trust_sites
    if not (privacy := plan.privacy):
        return lines
    nominal = f" (NbAFL's nominal ε is {privacy.epsilon:g})" * (privacy.kind == "nbafl")
    return [
        *lines,
        f"Each site has ε = {privacy.accounted_epsilon:.3g} at δ = {privacy.delta:g}{nominal}.",
    ]


def _report(as_json: bool, output: Path, outcome: Outcome) -> None:
    from msgspec import to_builtins

    value = {"output": str(output), **to_builtins({"plan": outcome.plan, "run": outcome.summary})}
    product = outcome.product
    report(
        as_json,
        value | product.figures,
        f"Wrote {output}.",
        *product.notes,
        *_privacy(outcome.plan),
    )
