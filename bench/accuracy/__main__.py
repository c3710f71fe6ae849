"""The tables of docs/model.md: `python -m bench.accuracy --help`."""

from pathlib import Path

import click
import numpy as np
from PIL import Image

from bench.accuracy.damage import BLIND, SEEN
from heagg.codes import Member, Model, Probe, arrange, encode, fit_rule
from heagg.evaluation import held_out
from heagg.faces import Describer, DescriptorSet, map_photos
from tests.codes.populations import without_second_names

FAR, RESAMPLES = 0.001, 400
AGES = ((0, 3), (4, 12), (13, 19), (20, 39), (40, 59), (60, 120))
SEXES, RACES = ("Men", "Women"), ("White", "Black", "Asian", "Indian", "Other")
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
rng = np.random.default_rng(0)


def row(*cells):
    click.echo(f"| {' | '.join(map(str, cells))} |")


def heading(*cells):
    row(*cells)
    row(*["---"] * len(cells))


def interval(values, scale=1, digits=1):
    """The mean, and its 95 % interval from redrawing the values."""
    values = scale * np.array(values, float)
    low, high = np.quantile(rng.choice(values, (RESAMPLES, len(values))).mean(1), (0.025, 0.975))
    return f"{values.mean():.{digits}f} ({low:.{digits}f}–{high:.{digits}f})"


def probes_of(model, faces):
    probes = model.probes(faces)
    return Probe(probes.query.astype(np.float32), probes.risk)


def accepted(model, albums, probes):
    layout = arrange(model, [Member(str(n), album) for n, album in enumerate(albums)], 4)
    codes = encode(model, layout, range(len(layout.codes))).astype(np.float32)
    return (probes.query @ codes.T >= fit_rule(model, layout, FAR).cutoffs(probes)).any(axis=1)


def false_accepts(model, faces, few, others, size, groups):
    """Per 1,000, for groups that have `few` of `faces`, and the rest of those as strangers."""
    usable = np.flatnonzero(model.recognisability(faces) > 0)
    if len(usable) < few:
        return "refused"
    others, probes, rates = others[model.recognisability(others) > 0], probes_of(model, faces), []
    for _ in range(groups):
        chosen = rng.choice(usable, few, replace=False)
        members = np.concatenate([faces[chosen], rng.choice(others, size - few, replace=False)])
        found = accepted(model, rng.permutation(members)[:, None], probes)
        rates.append(np.delete(found, chosen).mean())
    return interval(rates, 1000)


def first_photos(people):
    return people.raw[np.unique(people.person, return_index=True)[1]]


@click.group()
@click.option("--model", "file", type=FILE, help="A model file, in place of the default.")
@click.pass_context
def main(context, file):
    """Each SET is a descriptor set, as `heagg embed` writes them. Only a test part is used."""
    context.obj = Model.load(file) if file else Model.default()


@main.command()
@click.argument("data", metavar="SET", type=FILE)
@click.option("--photos", default=1)
@click.option("--size", "sizes", multiple=True, default=(1, 20, 100))
@click.option("--rounds", default=4)
@click.pass_obj
def members(model, data, photos, sizes, rounds):
    """The share of members accepted. One whose photos are all refused counts as rejected."""
    people = without_second_names(held_out(DescriptorSet.load(data)))
    raw, names = people.raw, np.unique(people.person)
    albums = [album for name in names if len(album := raw[people.person == name]) > photos]
    click.echo(f"{len(albums)} people; {np.mean(model.recognisability(raw) <= 0):.1%} refused")
    tally = {size: ([[] for _ in albums], []) for size in sizes}
    for _ in range(rounds):
        drawn = np.array([rng.permutation(album)[: photos + 1] for album in albums])
        probes = probes_of(model, drawn[:, -1])
        kept = [album[model.recognisability(album) > 0] for album in drawn[:, :-1]]
        usable = rng.permutation(np.flatnonzero([len(album) for album in kept]))
        for size, (visits, rates) in tally.items():
            for refused in set(range(len(albums))) - set(usable):
                visits[refused].append(False)
            for group in np.resize(usable, (-(-len(usable) // size), size)):
                found = accepted(model, [kept[person] for person in group], probes)
                rates.append(np.delete(found, group).mean())
                for person in group:
                    visits[person].append(found[person])
    heading("Members", "Members accepted", "Strangers accepted, per 1,000")
    for size, (visits, rates) in tally.items():
        row(size, interval(list(map(np.mean, visits)), digits=3), interval(rates, 1000))


@main.command()
@click.argument("data", metavar="SET", type=FILE)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("output", type=Path)
@click.option("--people", "count", default=150)
def spoil(data, folder, output, count):
    """Write a set of LFW's photos under each kind of damage, with the kinds as its people."""
    people = held_out(DescriptorSet.load(data))
    rows = rng.choice(np.unique(people.person, return_index=True)[1], count, replace=False)

    def describe(case):
        kind, strength, number = case
        path = (folder / people.person[number] / people.photo[number]).with_suffix(".jpg")
        photo = kind(Image.open(path).convert("RGB"), strength, np.random.default_rng(number))
        return Describer(enrolling=True).describe(photo), f"{kind.__name__}{strength}", path.name

    cases = [(kind, strength, n) for kind in SEEN + BLIND for strength in (1, 2) for n in rows]
    usable = [each for each in map_photos(describe, cases) if isinstance(each, tuple)]
    DescriptorSet.of(*map(np.array, zip(*usable, strict=True))).save(output)


@main.command()
@click.argument("data", metavar="SET", type=FILE)
@click.argument("spoilt", type=FILE)
@click.option("--groups", default=50)
@click.pass_obj
def sources(model, data, spoilt, groups):
    """Strangers from each source in SPOILT, at groups of 20 with one or three members from it."""
    clean, damaged = held_out(DescriptorSet.load(data)), DescriptorSet.load(spoilt)
    shown = [Path(photo).stem.rpartition("_")[0] for photo in set(damaged.photo)]
    others = first_photos(clean.select(~np.isin(clean.person, shown)))
    heading("Source", "Faces found", "Of those, refused", "One member", "Three members")
    for source in np.unique(damaged.person):
        faces = damaged.raw[damaged.person == source]
        if len(faces) >= 10:
            rates = (false_accepts(model, faces, few, others, 20, groups) for few in (1, 3))
            row(source, len(faces), f"{np.mean(model.recognisability(faces) <= 0):.0%}", *rates)


@main.command()
@click.argument("data", metavar="SET", type=FILE)
@click.option("--repeat", default=0.5, help="The cosine from which two photos are one person's.")
@click.option("--groups", default=40)
@click.pass_obj
def demographics(model, data, repeat, groups):
    """Strangers drawn like the members, on UTKFace, whose file names give age, sex and race."""
    people = DescriptorSet.load(data)
    age, sex, race = np.array([photo.split("_")[:3] for photo in people.photo], int).T
    # Different children come as close as one adult's photos do.
    limit = np.where(np.outer(age < 13, age < 13), np.float32(0.72), np.float32(repeat))
    single = ~(np.triu(people.descriptors @ people.descriptors.T, 1) >= limit).any(axis=0)
    faces, age, sex, race = (column[single] for column in (people.raw, age, sex, race))
    kinds = {f"Ages {low}–{high}": (low <= age) & (age <= high) for low, high in AGES}
    kinds |= {name: sex == code for code, name in enumerate(SEXES)}
    kinds |= {name: race == code for code, name in enumerate(RACES)}
    kinds |= {"Everyone": age >= 0, "Adults": age >= 20}
    heading("People", "Photos", "20 members", "100 members")
    for name, chosen in kinds.items():
        some = rng.permutation(faces[chosen])[:1000]
        rates = (false_accepts(model, some, n, some, n, groups) for n in (20, 100))
        row(name, len(some), *rates)
    for name in list(kinds)[:2]:
        rate = false_accepts(model, faces[kinds[name]], 2, faces[age >= 20], 20, 4 * groups)
        row(f"{name}, two among 18 adults", kinds[name].sum(), rate, "")


if __name__ == "__main__":
    main()
