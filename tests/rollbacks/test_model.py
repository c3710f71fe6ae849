"""Random changes, backups, restores, snapshots and kills by two administrators, beside a model.

The model knows nothing of versions. It notes the step at which each person was last let in or
removed, and a snapshot or a backup takes those notes with it.
"""

import os
import random
from collections import Counter
from contextlib import contextmanager, suppress

import pytest

from heagg.errors import HeaggError
from heagg.protocol.lineage import Seen
from heagg.service import Service
from tests.rollbacks.office import Office
from tests.service.harness.sites import face, name, people

PEOPLE, DOORS = range(6), ("front", "back")
SEEDS = range(int(os.environ.get("HEAGG_TEST_WALKS", "3")))


class Killed(BaseException):
    pass


class Walk:
    def __init__(self, folder, seed):
        self.office, self.random, self.step = Office(folder, DOORS), random.Random(seed), 0
        self.admitted, self.removed = dict.fromkeys(range(4), 0), {}
        self.backups, self.snapshots, self.running = [], [], {}
        self.seen_removed = {door: {} for door in DOORS}
        self.outcomes = Counter()
        self.back_up("a")
        self.snapshot("a")

    def run(self, steps):
        weights = {
            self.enrol: 5,
            self.remove: 6,
            self.sync: 2,
            self.back_up: 2,
            self.snapshot: 3,
            self.put_back: 4,
            self.restore: 4,
            self.lose_database: 0.5,
            self.restart_door: 1,
        }
        for self.step in range(1, steps):
            (action,) = self.random.choices(list(weights), weights.values())
            with suppress(HeaggError, Killed):
                action(self.random.choice("ab"))
            for door in DOORS:
                if self.random.random() < 0.6:
                    with suppress(HeaggError):
                        self.outcomes["refused"] += 1
                        self.visit(door)
                        self.outcomes.update(refused=-1, answered=1)

    def visit(self, door):
        if door not in self.running:
            self.running[door] = self.office.door(door)
        for person in PEOPLE:
            accepted = self.running[door].verify("lab", face(person)).accepted
            assert accepted == (person in self.admitted)
            if accepted:
                is_chosen = self.admitted[person] > self.seen_removed[door].get(person, -1)
                assert is_chosen, f"{door} accepts {person} again at step {self.step}"
            elif person in self.removed:
                self.seen_removed[door][person] = self.removed[person]

    @contextmanager
    def committing(self, members, chosen):
        """Change the model when the store changes. A kill may come just before, or just after."""
        commit, (kill,) = Service.commit, self.random.choices(["before", "after", None], [1, 1, 8])

        def spy(*arguments):
            if kill == "before":
                raise Killed
            commit(*arguments)
            self.removed |= dict.fromkeys(self.admitted.keys() - members, self.step)
            self.admitted = {p: self.step if p in chosen else self.admitted[p] for p in members}
            if kill == "after":
                raise Killed

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Service, "commit", spy)
            yield

    def enrol(self, admin):
        person = self.random.choice(PEOPLE)
        with self.committing({*self.admitted, person}, {person}):
            self.office.admin(admin).enroll("lab", people([person]), far=1e-5)

    def remove(self, admin):
        person = self.random.choice([*self.admitted] or PEOPLE)
        with self.committing(self.admitted.keys() - {person}, ()):
            self.office.admin(admin).remove("lab", name(person))

    def sync(self, admin):
        listed = {*self.random.sample(PEOPLE, 4)}
        # Whoever is in the store already is not let in by this.
        with self.committing(listed, listed - self.admitted.keys()):
            self.office.admin(admin).enroll("lab", people(listed), sync=True, far=1e-5)

    def back_up(self, admin):
        self.backups.append((self.office.backup(admin), set(self.admitted)))

    def restore(self, admin):
        file, members = self.random.choice([*self.backups[-2:], (None, set(self.admitted))])
        try:
            with self.committing(members, ()):
                self.office.admin(admin).restore(file)
        except HeaggError as refusal:
            # With --force, an administrator chooses those whom the refusal warned of.
            warned = {p for p in members if name(p) in str(refusal) or "be known" in str(refusal)}
            with self.committing(members, warned):
                self.office.admin(admin).restore(file, force=True)

    def snapshot(self, _):
        if self.office.database.exists():
            self.snapshots.append((self.office.snapshot(), dict(self.admitted), dict(self.removed)))

    def put_back(self, _):
        file, admitted, removed = self.random.choice(self.snapshots[-3:])
        self.office.put_back(file)
        self.admitted, self.removed = dict(admitted), dict(removed)

    def lose_database(self, _):
        self.office.lose_database()
        self.admitted, self.removed = {}, {}

    def restart_door(self, _):
        self.running.pop(self.random.choice(DOORS), None)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_door_accepts_someone_whose_removal_it_saw_unless_it_was_chosen(tmp_path, seed):
    walk = Walk(tmp_path, seed)
    walk.run(60)
    assert walk.outcomes["answered"]

    # However it ended, one restore brings every door back with no visit to it.
    file, members = walk.backups[0]
    walk.office.lose_database()
    walk.office.admin("new").restore(file, force=True)
    walk.admitted = dict.fromkeys(members, walk.step + 1)
    for door in DOORS:
        walk.visit(door)


def test_the_model_finds_the_fault_when_versions_are_only_compared(tmp_path, monkeypatch):
    monkeypatch.setattr(Seen, "leads_to", lambda seen, record: record.version >= seen.version)
    with pytest.raises(AssertionError, match=r"accepts \d again"):
        for seed in range(20):
            (tmp_path / str(seed)).mkdir()
            Walk(tmp_path / str(seed), seed).run(60)
