"""Spoof detection on NUAA: `python -m bench.liveness NUAA CACHE.npz`. See protocols/liveness.md."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from heagg.errors import InputError
from heagg.evaluation.spoofs import spoof_rates
from heagg.federated.founding import found
from heagg.federated.simulation import simulate
from heagg.liveness.presentations import Presentations
from heagg.training.liveness import adaptation
from heagg.training.liveness.network import odds, texture_of
from heagg.training.liveness.training import Balanced, train_judge
from heagg.training.loop import fit

SESSIONS = (1, 2, 3)
FOLDS = ((1, 4, 8, 10, 13, 16), (2, 5, 6, 11, 14), (3, 7, 9, 12, 15))  # the first chose settings
EVERY = {1: 3, 2: 3, 3: 9}  # neighbouring frames are nearly alike, and session 3 is the longest
COLUMNS = ("values", "person", "attack")


def session_and_frame(photo):
    return tuple(map(int, photo.stem.split("_")[3:]))


def load(folder, cache):
    """Each session's texture features."""
    if not cache.exists():
        photos = Presentations.listed([folder / "ClientRaw"], [folder / "ImposterRaw"])
        session, frame = np.array([session_and_frame(photo) for photo in photos.values]).T
        arrays = {}
        for number in SESSIONS:
            rows = np.lexsort((frame, photos.person, photos.attack))
            faces = photos.select(rows[session[rows] == number][:: EVERY[number]]).map(texture_of)
            click.echo(f"session {number}: {len(faces)} faces, {len(faces.refused)} refused")
            arrays |= {f"{name}{number}": getattr(faces, name) for name in COLUMNS}
        np.savez(cache, **arrays)
    with np.load(cache) as arrays:
        return {n: Presentations(*(arrays[f"{name}{n}"] for name in COLUMNS)) for n in SESSIONS}


def joined(parts):
    return Presentations(*(np.concatenate([getattr(p, name) for p in parts]) for name in COLUMNS))


def margins(trained, faces):
    judge, threshold = trained
    return odds(judge, faces.values) - threshold


def federated(centres):
    federation = found([f"centre-{n}" for n in range(len(centres))], "pad")
    return simulate(federation, centres)[0][0].trained


def adapted(trained, stream, attended):
    """As `heagg liveness adapt`: after a refusal the detector is as it was."""
    judge, threshold = trained
    try:
        fitted = adaptation.adapt_judge(judge, stream.values)
    except InputError:
        return trained
    return adaptation.Adapted(judge, fitted, threshold, attended), threshold


def as_published(trained, stream):
    """Entropy minimisation with the statistics of batches as they come, and no guard."""
    task, halves = adaptation.Entropy(trained[0]), np.arange(len(stream)) % 2 == 0
    fit(task, Balanced(stream.values, halves), adaptation.SCHEDULE)
    return task.judge, 0


def two_kinds_of_spoof(trained, faces):
    """The worst run that these spoofs allow: those that score lowest, and those nearest to live."""
    order = np.argsort(margins(trained, faces))
    return faces.select(np.concatenate([order[:3], order[-3:]]).repeat(10))


def trials(sessions):
    """Give the method, the held-out session (and the centre), and the test faces' margins."""
    for fold in FOLDS:
        tested = {n: np.isin(faces.person.astype(int), fold) for n, faces in sessions.items()}
        centres = {n: faces.select(~tested[n]) for n, faces in sessions.items()}
        singles = {n: train_judge(faces) for n, faces in centres.items()}
        for held in SESSIONS:
            test, others = sessions[held].select(tested[held]), [n for n in SESSIONS if n != held]
            shared = federated([centres[n] for n in others])
            alone = [margins(singles[n], test) for n in others]
            for centre, values in zip(others, alone, strict=True):
                yield "single", (held, centre), replace(test, values=values)
            yield "fused", (held,), replace(test, values=np.mean(alone, axis=0))
            methods = {
                "federated": shared,
                "pooled": train_judge(joined([centres[n] for n in others])),
                "same session": singles[held],
            }
            # The unlabelled photos are of the held-out session, and not of the people tested.
            stream = centres[held]
            spoofs = stream.select(~stream.live)
            runs = {"": stream, "spoofs: ": spoofs, "picked: ": two_kinds_of_spoof(shared, spoofs)}
            for name, run in runs.items():
                methods[f"{name}adapted"] = adapted(shared, run, attended=False)
                methods[f"{name}adapted, attended"] = adapted(shared, run, attended=True)
                methods[f"{name}adapted, unguarded"] = as_published(shared, run)
            for method, trained in methods.items():
                yield method, (held,), replace(test, values=margins(trained, test))


def hter(parts, weight):
    """The mean over the sessions, with each person counted `weight[person]` times."""
    errors = [
        np.average((faces.values[side] >= 0) != faces.live[side], weights=weight[people[side]])
        for faces, people in parts
        for side in (faces.live, ~faces.live)
    ]
    return np.mean(errors)


def row(method, by_session, single):
    rates = [spoof_rates(faces, 0) for faces in by_session]
    parts, base = ([(f, f.person.astype(int)) for f in each] for each in (by_session, single))
    rng, draws = np.random.default_rng(0), []
    while len(draws) < 1000:
        weight = np.bincount(rng.integers(1, 17, 16), minlength=17)
        if all(weight[people[faces.live]].any() for faces, people in parts):
            draws.append((hter(parts, weight), hter(parts, weight) / hter(base, weight)))
    everyone, untuned = np.ones(17), ~np.isin(np.arange(17), FOLDS[0])
    (low, least), (high, most) = np.quantile(draws, (0.025, 0.975), axis=0)
    means = (
        np.mean([getattr(r, n).value for r in rates]) for n in ("apcer", "bpcer", "eer", "auc")
    )
    cells = [
        *(
            f"{100 * np.mean(each):.1f}"
            for each in np.reshape([r.hter.value for r in rates], (3, -1))
        ),
        f"{100 * hter(parts, everyone):.1f} ({100 * low:.1f}–{100 * high:.1f})",
        f"{hter(parts, everyone) / hter(base, everyone):.2f} ({least:.2f}–{most:.2f})",
        f"{100 * hter(parts, untuned):.1f}",
        *(f"{100 * mean:.1f}" for mean in means),
    ]
    return f"| {method} | {' | '.join(cells)} |"


@click.command()
@click.argument("nuaa", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("cache", type=click.Path(dir_okay=False, path_type=Path))
def main(nuaa, cache):
    """NUAA holds ClientRaw and ImposterRaw. CACHE keeps their features for the next run."""
    results = defaultdict(lambda: defaultdict(list))
    for method, held, faces in trials(load(nuaa, cache.with_suffix(".npz"))):
        results[method][held].append(faces)
    sessions = {name: [joined(each) for each in parts.values()] for name, parts in results.items()}
    click.echo("| | 1 | 2 | 3 | HTER | Of single | Folds 2, 3 | APCER | BPCER | EER | AUC |")
    for method, by_session in sessions.items():
        click.echo(row(method, by_session, sessions["single"]))


if __name__ == "__main__":
    main()
