"""Random changes, backups, restores, snapshots and kills by two administrators, beside a model.

The model knows nothing of versions. It notes the step at which each person was last chosen or
removed, and a snapshot takes those notes with it. HEAGG_TEST_WALKS sets the number of walks.
"""

import os
import random
import re
from collections import Counter
from contextlib import contextmanager, suppress

import pytest

from heagg.errors import HeaggError, InputError
from heagg.protocol.lineage import ChainPosition
from heagg.service import Service
from tests.rollbacks.office import Office
from tests.service.harness.sites import face, name, people

PEOPLE, DOORS, STEPS = range(6), ("front", "back"), 60
SEEDS = range(int(os.environ.get("HEAGG_TEST_WALKS", "3")))


class Killed(BaseException):
    pass


class Walk:
    def __init__(self, folder, seed):
        self.office, self.random, self.step = Office(folder, DOORS), random.Random(seed), 0
        self.chosen, self.removed = dict.fromkeys(range(4), 0), {}  # `chosen` are the members
        self.backups, self.snapshots, self.running = [], [], {}
        self.seen_removed, self.outcomes = {door: {} for door in DOORS}, Counter()
        self.back_up("a")
        self.snapshot("a")

    def run(self):
        weights = {
            self.enrol: 5,
            self.remove: 6,
            self.sync: 2,
            self.back_up: 2,
            self.snapshot: 3,
            self.put_back: 4,
            self.restore: 4,
            self.delete: 0.5,
            self.lose_database: 0.5,
            self.restart_door: 1,
        }
        for self.step in range(1, STEPS):
            (action,) = self.random.choices(list(weights), weights.values())
            with suppress(HeaggError, Killed):
                action(self.random.choice("ab"))
            for door in (door for door in DOORS if self.random.random() < 0.6):
                try:
                    self.visit(door)
                    self.outcomes["answered"] += 1
                except HeaggError as error:
                    self.outcomes[type(error).__name__] += 1
                    if "no group named" in str(error):
                        self.seen_removed[door] |= self.removed

    def visit(self, door):
        """Send someone whom this door must not accept, if there is one, or else anyone."""
        if door not in self.running:
            self.running[door] = self.office.door(door)
        seen = self.seen_removed[door]
        unchosen = [person for person, step in self.chosen.items() if step < seen.get(person, -1)]
        person = self.random.choice(unchosen or PEOPLE)
        self.outcomes["unchosen"] += bool(unchosen)
        accepted = self.running[door].verify("lab", face(person)).accepted
        assert not (accepted and unchosen), f"{door} accepts {person} again at step {self.step}"
        assert accepted == (person in self.chosen)
        seen |= {each: step for each, step in self.removed.items() if each not in self.chosen}

    @contextmanager
    def committing(self, members, chosen):
        """Change the model when the store changes. A kill may come just before, or just after.

        `members` gives who is in afterwards, and `chosen` whom the administrator let in.
        """
        (kill,) = self.random.choices(["before", "after", None], [1, 1, 8])

        def spy(change):
            def changing(*arguments):
                if kill == "before":
                    raise Killed
                change(*arguments)
                now = members()
                self.removed |= dict.fromkeys(self.chosen.keys() - now, self.step)
                self.chosen = {p: self.step if p in chosen else self.chosen[p] for p in now}
                if kill == "after":
                    raise Killed

            return changing

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Service, "commit", spy(Service.commit))
            patch.setattr(Service, "delete", spy(Service.delete))
            yield

    def enrol(self, admin):
        person = self.random.choice(PEOPLE)
        with self.committing(lambda: {*self.chosen, person}, {person}):
            self.office.admin(admin).enroll("lab", people([person]), descriptors="sface", far=1e-5)

    def remove(self, admin):
        person = self.random.choice([*self.chosen] or PEOPLE)
        with self.committing(lambda: self.chosen.keys() - {person}, ()):
            self.office.admin(admin).remove("lab", name(person))

    def sync(self, admin):
        listed = {*self.random.sample(PEOPLE, 4)}

        def members():  # some of those listed are kept out
            stored = {*numbers(" ".join(self.office.admin(f"new-{self.step}").members("lab")))}
            assert listed & self.chosen.keys() <= stored <= listed
            return stored

        # Whoever is in the store already is not let in by this.
        with self.committing(members, listed - self.chosen.keys()):
            self.office.admin(admin).enroll(
                "lab", people(listed), descriptors="sface", sync=True, far=1e-5
            )

    def delete(self, admin):
        with self.committing(set, ()):
            self.office.admin(admin).delete("lab")

    def back_up(self, admin):
        self.backups.append((self.office.backup(admin), set(self.chosen)))

    def restore(self, admin):
        file, saved = self.random.choice([*self.backups[-2:], (None, set(self.chosen))])
        try:
            with self.committing(lambda: saved, ()):
                self.office.admin(admin).restore(file)
        except InputError as refusal:
            # With --force, an administrator chooses those whom the refusal warned of.
            text = str(refusal)
            members = saved - numbers(" ".join(re.findall("stay removed.*", text)))
            named = numbers(" ".join(re.findall("let back in.*", text)))
            with self.committing(lambda: members, members if "be known" in text else named):
                self.office.admin(admin).restore(file, force=True)

    def snapshot(self, _):
        if self.office.database.exists():
            self.snapshots.append((self.office.snapshot(), dict(self.chosen), dict(self.removed)))

    def put_back(self, _):
        file, chosen, removed = self.random.choice(self.snapshots[-3:])
        self.office.put_back(file)
        self.chosen, self.removed = dict(chosen), dict(removed)

    def lose_database(self, _):
        self.office.lose_database()
        self.chosen, self.removed = {}, {}

    def restart_door(self, _):
        self.running.pop(self.random.choice(DOORS), None)


def numbers(text):
    return {person for person in PEOPLE if name(person) in text}


@pytest.mark.parametrize("seed", SEEDS)
def test_no_door_accepts_someone_whose_removal_it_saw_unless_it_was_chosen(tmp_path, seed):
    walk = Walk(tmp_path, seed)
    walk.run()
    print(dict(walk.outcomes))
    assert walk.outcomes["answered"]

    # However it ended, one restore brings every door back with no visit to it.
    file, members = walk.backups[0]
    walk.office.lose_database()
    walk.office.admin("new").restore(file, force=True)
    walk.chosen = dict.fromkeys(members, STEPS)
    for door in DOORS:
        walk.visit(door)


def test_the_model_finds_the_fault_when_versions_are_only_compared(tmp_path, monkeypatch):
    monkeypatch.setattr(
        ChainPosition, "leads_to", lambda seen, record: record.version >= seen.version
    )
    with pytest.raises(AssertionError, match=r"accepts \d again"):
        for seed in range(20):
            (tmp_path / str(seed)).mkdir()
            Walk(tmp_path / str(seed), seed).run()
