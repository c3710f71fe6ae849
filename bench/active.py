"""Active authentication against one-class baselines. See protocols/liveness.md.

`python -m bench.active accuracy SET.npz...` and `python -m bench.active change NUAA`.
"""

import itertools
from collections import Counter
from pathlib import Path

import click
import numpy as np
from sklearn.svm import OneClassSVM

from heagg.codes.network import unit
from heagg.evaluation import with_test_part
from heagg.evaluation.metrics import roc
from heagg.faces import Describer, DescriptorSet
from heagg.federated.founding import found
from heagg.federated.simulation import simulate
from heagg.watch.presence import THRESHOLD, Presence
from heagg.watch.profile import Profile

DEVICES, STRANGERS, PROBES = 50, 300, 30
ALARMS = ("replaced", "left")
NEARLY = 0.005
SVMS = [
    *({"gamma": g, "nu": nu} for g in (0.01, 0.1, 0.5, 1, 2, 4) for nu in (0.1, 0.5, 0.9)),
    *({"kernel": "linear", "nu": nu} for nu in (0.1, 0.5, 0.9)),
]


def federated(enrolled, **options):
    federation = found([f"device-{n}" for n in range(len(enrolled))], "active", options=options)
    return [site.trained.score for site in simulate(federation, enrolled)[0]]


def svms(settings, own_boundary):
    """Scores are from each machine's own boundary, or from zero, whichever tunes better."""

    def scorer(faces):
        machine = OneClassSVM(**settings).fit(faces)
        return machine.decision_function if own_boundary else machine.score_samples

    return lambda enrolled: [scorer(faces) for faces in enrolled]


# For each method, its candidate settings: each makes a scorer for every device of a federation.
METHODS = {
    "one-class SVM": [svms(settings, own) for settings in SVMS for own in (True, False)],
    "cosine to the mean": [lambda enrolled: [unit(e.mean(axis=0)).__rmatmul__ for e in enrolled]],
    "alone": [lambda enrolled: [Profile.fit(faces).score for faces in enrolled]],
    "federated, sampled": [lambda enrolled: federated(enrolled, method="sampled")],
    "federated": [federated],
}


def federations(people, photos):
    """Each person is a device once. Their strangers are people outside their federation."""
    rng = np.random.default_rng(0)
    everyone = [
        rng.permutation(people.descriptors[people.person == n]) for n in np.unique(people.person)
    ]
    users = [everyone[n] for n in rng.permutation(len(everyone)) if len(everyone[n]) > photos]
    drawn = []
    for inside in np.array_split(np.arange(len(users)), max(2, len(users) // DEVICES)):
        outside = [faces[photos:][:PROBES] for n, faces in enumerate(users) if n not in inside]
        strangers = rng.permutation(np.concatenate(outside))[:STRANGERS]
        own = [users[n] for n in inside]
        drawn.append(([f[:photos] for f in own], [f[photos:][:PROBES] for f in own], strangers))
    return drawn


def scores(method, drawn):
    return [
        (score(own), score(strangers))
        for enrolled, probes, strangers in drawn
        for score, own in zip(method(enrolled), probes, strict=True)
    ]


def rates(scored, threshold):
    """For each user, the share of their own photos accepted and of strangers' rejected."""
    return np.array(
        [((own >= threshold).mean(), (others < threshold).mean()) for own, others in scored]
    )


def tuned(candidates, drawn):
    def best(method):
        scored = scores(method, drawn)
        own, others = map(np.concatenate, zip(*scored, strict=True))
        curve = roc(own, others)
        # The single best point is noise, so take the middle of those that are nearly as good.
        gain = curve.tar - curve.far
        near = curve.thresholds[1:][gain[1:] >= gain.max() - NEARLY]
        threshold = (near.min() + near.max()) / 2
        return rates(scored, threshold).mean(), method, threshold

    return max(map(best, candidates), key=lambda each: each[0])[1:]


def interval(by_user, sign=""):
    draws = np.random.default_rng(0).choice(by_user, (2000, len(by_user))).mean(axis=1)
    low, high = 100 * np.quantile(draws, (0.025, 0.975))
    return f"{100 * by_user.mean():{sign}.2f} ({low:{sign}.2f} to {high:{sign}.2f})"


@click.group()
def main():
    pass


@main.command()
@click.argument("sets", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
def accuracy(sets):
    """Tune on each set's training half, and test on the other."""
    for path in sets:
        people = with_test_part(DescriptorSet.load(path))
        photos = 3 if np.unique(people.person, return_counts=True)[1].max() < 6 else 5
        training, test = (
            federations(people.select(s), photos) for s in (~people.test, people.test)
        )
        click.echo(f"{path.stem}: {sum(len(each[0]) for each in test)} users, {photos} photos")
        by_user = {}
        for name, candidates in METHODS.items():
            method, threshold = tuned(candidates, training)
            scored = scores(method, test)
            by_user[name] = rates(scored, threshold).mean(axis=1)
            click.echo(f"  {name} at {threshold:.2f}: {interval(by_user[name])}")
            if name in ("alone", "federated"):
                accepted, rejected = 100 * rates(scored, THRESHOLD).mean(axis=0)
                click.echo(f"    by default: accepts {accepted:.2f}, rejects {rejected:.2f}")
        for name in list(METHODS)[:-1]:
            click.echo(f"  lead over {name}: {interval(by_user['federated'] - by_user[name], '+')}")


def recordings(nuaa, frames=100):
    """The start of each live recording, by person and session. A refused frame is None."""
    filmed = {}
    for folder, session in itertools.product(sorted(nuaa.glob("ClientRaw/0*")), (1, 2, 3)):
        photos = folder.glob(f"*_*_*_0{session}_*.jpg")
        if photos := sorted(photos, key=lambda photo: int(photo.stem.split("_")[-1]))[:frames]:
            described = Describer().describe_all(photos)
            filmed[folder.name, session] = [
                d / np.linalg.norm(d) if isinstance(d, np.ndarray) else None for d in described
            ]
    return filmed


def states(score, faces, threshold):
    presence = Presence(threshold)
    return [
        presence.nobody(n / 4) if face is None else presence.face(n / 4, float(score(face)))
        for n, face in enumerate(faces)
    ]


@main.command()
@click.argument("nuaa", type=click.Path(exists=True, file_okay=False, path_type=Path))
def change(nuaa):
    """Enrol from one session, watch the user in another, then cut to everybody else in turn."""
    filmed, enrolled = recordings(nuaa), {}
    for (person, session), faces in filmed.items():
        enrolled.setdefault(person, (session, np.array([f for f in faces if f is not None][:20])))
    faces = [faces for _, faces in enrolled.values()]
    watched = [key for key in filmed if key[1] != enrolled[key[0]][0]]
    users, frames = len(dict(watched)), sum(len(filmed[key]) for key in watched)
    click.echo(f"{len(enrolled)} devices; {users} users watched for {frames} frames")
    for name, threshold in itertools.product(("alone", "federated"), (THRESHOLD, 3.5)):
        scorers = dict(zip(enrolled, METHODS[name][0](faces), strict=True))
        alarms, delays = 0, Counter()
        for person, session in watched:
            own, score = filmed[person, session], scorers[person]
            alarms += sum(state in ALARMS for state in states(score, own, threshold))
            for stranger in (filmed[key] for key in filmed if key[0] != person):
                after = states(score, own + stranger, threshold)[len(own) :]
                delays[next((n for n, s in enumerate(after, 1) if s in ALARMS), np.inf)] += 1
        click.echo(f"{name} at {threshold}: {alarms} false alarms in the users' own frames")
        click.echo(f"  frames to notice, and how often: {dict(sorted(delays.items()))}")


if __name__ == "__main__":
    main()
