"""`heagg train`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from heagg.cli.destination import overwrite_option, require_free
from heagg.cli.learning import COUNT, Number
from heagg.cli.output import json_option, print_notice, progress_bar, report
from heagg.cli.paths import EXISTING, EXISTING_FILE, FILE, FOLDER

_RATE = Number(0, 1e6)


@click.command()
@click.argument("data", type=EXISTING)
@click.option("-o", "--output", type=FILE, default="model.heagg", show_default=True)
@overwrite_option
@click.option(
    "--preset",
    type=click.Choice(["default", "paper"]),
    default="default",
    help="The shipped model's recipe, or all of the paper's network. Other options change it.",
)
@click.option("--head", help="lift, netvlad, sum, gem, or your own as module:Class.")
@click.option(
    "--loss",
    type=click.Choice(["tail", "softmax", "wmw", "wce"]),
    help="tail: members who score below the strangers' far tail. softmax: picking a member's "
    "group among the batch's. wmw: the paper's smooth AUC, with γ = 0.2 and p = 3. wce: its "
    "cross-entropy, in which members and strangers weigh half each.",
)
@click.option("--bits", type=COUNT, help="The length of a code.")
@click.option(
    "--binary/--real-valued",
    default=None,
    help="Train with or without the hash layer. The model gives signs either way.",
)
@click.option("--penalty", type=_RATE, help="The weight of greedy hashing's cubic penalty.")
@click.option(
    "--members-per-code",
    type=COUNT,
    help="The size of the training groups; the model works at any.  [default: 4]",
)
@click.option(
    "--generated",
    type=Number(0, 1),
    help="The share of batches drawn from the data's between- and within-person covariances.",
)
@click.option(
    "--query-bound", type=click.IntRange(1, 127), help="Queries of integers within ± this, not ±1."
)
@click.option("--steps", type=click.IntRange(min=0))
@click.option(
    "--steps-per-epoch",
    type=COUNT,
    help="Validate and save after this many steps, or a quarter of the stage if that is less.",
)
@click.option("--batch", type=COUNT, help="People in each process's batch.")
@click.option("--optimiser", type=click.Choice(["adam", "sgd"]))
@click.option("--learning-rate", type=_RATE)
@click.option("--weight-decay", type=_RATE)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1))
@click.option(
    "--descriptor",
    type=EXISTING_FILE,
    help="Describe photos with this ONNX network, or a model file's, and store it in the model.",
)
@click.option(
    "--backbone",
    is_flag=False,
    flag_value="resnet50",
    metavar="[NAME]",
    help="Train this on the photos too: a torchvision ResNet or module:Class.  [alone: resnet50]",
)
@click.option("--no-backbone", is_flag=True, help="Train only the head.")
@click.option("--weights", help="The backbone's start: imagenet, random or a safetensors file.")
@click.option(
    "--size", type=click.IntRange(32, 512), help="The backbone's crops, in pixels.  [default: 224]"
)
@click.option("--pretrain-steps", type=click.IntRange(min=0), help="Of the backbone's softmax.")
@click.option("--pretrain-learning-rate", type=_RATE, help="[default: 0.01]")
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto")
@click.option("--loaders", type=click.IntRange(min=0), help="Processes that prepare batches.")
@click.option("--compile", "compiles", is_flag=True, help="Run the backbone through torch.compile.")
@click.option(
    "--runs",
    type=FOLDER,
    help="The folder for checkpoints, curves and cached faces.  [default: OUTPUT.runs]",
)
@json_option
def train(
    data: Path,
    output: Path,
    overwrite: bool,
    descriptor: Path | None,
    device: str,
    loaders: int | None,
    compiles: bool,
    runs: Path | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Train a model on DATA: a folder of photos per person, or a file from `heagg embed`.

    If it is interrupted, the same command goes on from the last epoch.
    """
    from heagg.training.presets import choose_settings

    require_free(output, overwrite)
    settings = choose_settings(**choices)  # before PyTorch, which takes seconds to load

    from heagg.training import run
    from heagg.training.hardware import open_hardware
    from heagg.training.stages import Watcher

    with open_hardware(device, loaders, compiles) as hardware:
        result = run.train(
            data,
            output,
            settings,
            descriptor=descriptor,
            runs=runs,
            hardware=hardware,
            watcher=Watcher(progress_bar, print_notice),
        )
    if result:
        report(
            as_json,
            asdict(result),
            f"Wrote {result.model}: {result.bits:,} bits, trained on {result.training_people:,} "
            f"people and calibrated on {result.held_out_people:,} others.",
            f"Curves: tensorboard --logdir {result.run}",
        )
