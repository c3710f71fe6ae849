"""`heagg liveness`."""

import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from heagg.cli.destination import overwrite_option, require_free
from heagg.cli.options import together
from heagg.cli.output import count, json_option, print_line, progress_bar, report
from heagg.cli.paths import ANY_PATH, FILE

if TYPE_CHECKING:
    from heagg.evaluation.metrics import Estimate
    from heagg.evaluation.spoofs import SpoofRates
    from heagg.liveness import Detector
    from heagg.liveness.presentations import Presentations

Paths = tuple[Path, ...]

_RESTART = "Restart a running watch."


def _numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(",")))


_FOLDERS: dict[str, Any] = {"type": ANY_PATH, "multiple": True, "required": True}
_photo_options = together(
    click.option("--live", help="Live faces, with a folder for each person.", **_FOLDERS),
    click.option("--spoof", "spoofs", help="Likewise, once for each attack.", **_FOLDERS),
)
_output_options = together(
    click.option("-o", "file", type=FILE, required=True, help="The detector to write."),
    overwrite_option,
)


@click.group()
def liveness() -> None:
    """Reject printed and displayed faces, with a spoof detector."""


@liveness.command("import")
@click.argument("network", type=FILE)
@_output_options
@click.option(
    "--crop",
    type=click.Choice(["aligned", "box", "square"]),
    required=True,
    help="The ArcFace template, the face's box, or a square of the box's area.",
)
@click.option("--scale", default=1.0, help="Enlarge the box or square by this factor.")
@click.option("--size", type=int, required=True, help="The side of the input, in pixels.")
@click.option("--antialias/--no-antialias", default=True, help="Resize as Pillow, or as OpenCV.")
@click.option("--channels", type=click.Choice(["rgb", "bgr", "grey"]), required=True)
@click.option("--layout", type=click.Choice(["nchw", "nhwc"]), default="nchw")
@click.option("--mean", type=_numbers, metavar="N[,N,N]", default="0", help="Taken from 0–255.")
@click.option("--std", type=_numbers, metavar="N[,N,N]", default="1", help="Divides the result.")
@click.option(
    "--output",
    type=click.Choice(["softmax", "sigmoid", "value", "mean"]),
    required=True,
    help="What turns the network's output into a score.",
)
@click.option("--output-name", help="Which output, if not the first.")
@click.option("--index", type=int, help="Which of several values, counting from 0.")
@click.option(
    "--high",
    type=click.Choice(["live", "spoof"]),
    default="live",
    help="What a high value means. For spoof, the score is 1 less the value.",
)
@click.option("--threshold", type=float, required=True, help="A face is live from this score up.")
def import_(network: Path, file: Path, overwrite: bool, **settings: Any) -> None:
    """Make a detector of any ONNX NETWORK, by stating how it is fed and read."""
    from heagg.liveness import Detector

    require_free(file, overwrite)
    Detector.plug_in(network, **settings).save(file)
    print_line(f"Wrote {file}.")


@liveness.command()
@click.argument("detector", type=FILE)
def use(detector: Path) -> None:
    """Make this machine's terminal check every face with DETECTOR, of which it keeps a copy.

    DETECTOR is a file, or `minifasnet` for Minivision's open one, which is fetched.
    """
    from heagg.terminal.spoof_check import use_detector

    use_detector(_load(detector))
    print_line(f"This terminal now checks every face with {detector}. {_RESTART}")


@liveness.command()
def off() -> None:
    """Stop checking for spoofs on this machine."""
    from heagg.terminal.spoof_check import use_detector

    use_detector(None)
    print_line(f"This terminal now accepts a picture of a member. {_RESTART}")


@liveness.command()
@json_option
def status(as_json: bool) -> None:
    """Show the detector in use on this machine."""
    from msgspec import to_builtins

    from heagg.terminal.spoof_check import detector_in_use

    if detector := detector_in_use():
        fields = {"sha256": detector.sha256, **to_builtins(detector.settings)}
        lines = (f"{name}: {value}" for name, value in fields.items() if value is not None)
        report(as_json, {"checks_liveness": True, **fields}, *lines)
    else:
        line = "No detector is in use: a picture of a member is accepted."
        report(as_json, {"checks_liveness": False}, line)


@liveness.command()
@_photo_options
@_output_options
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0)
@json_option
def train(
    live: Paths, spoofs: Paths, file: Path, overwrite: bool, seed: int, as_json: bool
) -> None:
    """Train a detector on photos from the camera that will use it."""
    from heagg.liveness.presentations import Presentations
    from heagg.training.liveness.training import SCHEDULE, train_detector

    require_free(file, overwrite)
    photos = Presentations.listed(live, spoofs)
    with progress_bar("photo") as progress:
        detector, rates = train_detector(photos, replace(SCHEDULE, seed=seed), progress)
    detector.save(file)
    told = {"detector": str(file), **asdict(rates), "threshold": detector.settings.threshold}
    report(as_json, told, f"Wrote {file}. With each person left out of training:", *_table(rates))


@liveness.command()
@click.argument("detector", type=FILE)
@_photo_options
@json_option
def evaluate(detector: Path, live: Paths, spoofs: Paths, as_json: bool) -> None:
    """Measure DETECTOR at its own threshold, on people that it was not fitted to."""
    from heagg.evaluation.spoofs import spoof_rates

    loaded = _load(detector)
    rates = spoof_rates(_scored(loaded, live, spoofs), loaded.settings.threshold)
    report(as_json, asdict(rates), f"At the threshold {rates.threshold:.4g}:", *_table(rates))


@liveness.command()
@click.argument("detector", type=FILE)
@_photo_options
@_output_options
@json_option
def calibrate(
    detector: Path, live: Paths, spoofs: Paths, file: Path, overwrite: bool, as_json: bool
) -> None:
    """Give DETECTOR the threshold at which both errors are equally rare on these photos."""
    from heagg.evaluation.spoofs import choose_threshold, require_skill, spoof_rates

    require_free(file, overwrite)
    loaded = _load(detector)
    scored = _scored(loaded, live, spoofs)
    require_skill(scored)
    rates = spoof_rates(scored, choose_threshold(scored))
    loaded.at_threshold(rates.threshold).save(file)
    heading = f"Wrote {file}, with the threshold {rates.threshold:.4g}. On the photos that set it:"
    report(as_json, {"detector": str(file), **asdict(rates)}, heading, *_table(rates))


@liveness.command()
@click.argument("detector", type=FILE)
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=ANY_PATH)
@_output_options
@click.option(
    "--attended",
    is_flag=True,
    help="You saw every photo taken, so the detector may also become more lenient.",
)
@json_option
def adapt(
    detector: Path, paths: Paths, file: Path, overwrite: bool, attended: bool, as_json: bool
) -> None:
    """Fit a DETECTOR that heagg trained to a new camera, from unlabelled live faces and spoofs."""
    from heagg.training.liveness.adaptation import adapt_detector

    require_free(file, overwrite)
    with progress_bar("photo") as progress:
        adapted, summary = adapt_detector(
            _load(detector), paths, attended=attended, progress=progress
        )
    adapted.save(file)
    report(
        as_json,
        {"detector": str(file), **asdict(summary)},
        f"Wrote {file}. Of {count(summary.photos, 'face')} it takes {summary.live_after:,} for "
        f"live, where {detector} took {summary.live_before:,}.",
        f"No face could be judged in {count(summary.refused, 'more photo')}.",
    )


def _load(detector: Path) -> Detector:
    from heagg.liveness import Detector
    from heagg.liveness.minifasnet import minifasnet

    return minifasnet() if str(detector).lower() == "minifasnet" else Detector.load(detector)


def _scored(detector: Detector, live: Paths, spoofs: Paths) -> Presentations:
    from heagg.liveness.presentations import Presentations

    with progress_bar("photo") as progress:
        return Presentations.listed(live, spoofs).map(detector.score, progress)


def _interval(rate: Estimate) -> str:
    """Redrawing people who all gave one result shows no doubt, however few they are."""
    if math.isclose(rate.low, rate.high):
        return "too few people for an interval"
    return f"{rate.low:.2%} to {rate.high:.2%}"


def _table(rates: SpoofRates) -> list[str]:
    rows = {
        "APCER (spoofs let in)": rates.apcer,
        **{f"  {name}": rate for name, rate in rates.apcer_by_attack.items()},
        "BPCER (live faces kept out)": rates.bpcer,
        "HTER": rates.hter,
        "EER": rates.eer,
        "AUC": rates.auc,
    }
    width = max(map(len, rows))
    return [
        *(f"{name:{width}}  {rate.value:7.2%}  ({_interval(rate)})" for name, rate in rows.items()),
        f"{count(rates.live, 'live face')} and {count(rates.spoofs, 'spoof')}, "
        f"of {rates.people:,} {'person' if rates.people == 1 else 'people'}. "
        f"No face could be judged in {count(rates.refused_live, 'more live photo')} and "
        f"{count(rates.refused_spoofs, 'more spoof')}.",
    ]
