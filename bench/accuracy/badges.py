"""The table of docs/badges.md: `python -m bench.accuracy.badges SET`."""

import click
import numpy as np

from bench.accuracy.__main__ import FAR, FILE, heading, interval, rng, row
from heagg.codes import Member, Model, arrange, encode, fit_rule
from heagg.codes.badges import badge_code
from heagg.evaluation import held_out
from heagg.faces import DescriptorSet
from heagg.people.details import Details
from tests.codes.populations import without_second_names


@click.command()
@click.argument("data", metavar="SET", type=FILE)
@click.option("--size", default=1000)
@click.option("--impostors", default=40, help="For each member's badge.")
def main(data, size, impostors):
    """One group with one photo each. A member whose photo is refused counts as rejected."""
    model, people = Model.default(), without_second_names(held_out(DescriptorSet.load(data)))
    albums = [rng.permutation(people.raw[people.person == n]) for n in np.unique(people.person)]
    albums.sort(key=lambda album: len(album) < 2)  # those with no second photo only fill the group
    usable = [n for n, album in enumerate(albums[:size]) if model.recognisability(album[:1])[0] > 0]
    members = [Member(str(n), albums[n][:1], Details(badge=str(n))) for n in usable]
    layout = arrange(model, members, 4)
    codes = encode(model, layout, range(len(layout.codes))).astype(np.float32)
    rule, visits = fit_rule(model, layout, FAR), np.array([album[-1] for album in albums])
    positions, cutoffs = model.positions(visits), rule.cutoffs(model.probes(visits))

    def accepted(visitors, holder):
        queries = [badge_code(positions[[n]], [str(holder)], model.bits) for n in visitors]
        return (np.array(queries, np.float32) @ codes.T >= cutoffs[visitors]).any(axis=1)

    own = [accepted([n], n)[0] for n, album in enumerate(albums[:size]) if len(album) > 1]
    borrowed = [
        accepted(rng.choice(np.delete(np.arange(len(albums)), n), impostors, False), n).mean()
        for n in usable
    ]
    heading("Members", "Tested", "Accepted", "Accepted with another's badge, per 1,000")
    row(len(members), len(own), interval(own, digits=3), interval(borrowed, 1000, 2))


if __name__ == "__main__":
    main()
