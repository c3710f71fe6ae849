import numpy as np
import pytest
from click.testing import CliRunner

from heagg.cli import main
from heagg.codes.network import unit
from heagg.faces import Describer
from heagg.federated.founding import found
from heagg.federated.messages import Reply, decode
from heagg.federated.simulation import LocalLink, simulate
from heagg.watch.presence import THRESHOLD
from heagg.watch.profile import Profile

DEVICES = 20


@pytest.fixture(scope="module")
def users(lfw):
    """Six photos each of 60 people, through one camera that makes them all more alike."""
    person, descriptors = lfw["person"][lfw["test"]], lfw["descriptors"][lfw["test"]]
    names, photos = np.unique(person, return_counts=True)
    faces = np.array([descriptors[person == name][:6] for name in names[photos >= 6][:60]], "f")
    return unit(faces + 0.6 * unit(np.random.default_rng(0).standard_normal(128, "f")))


def federate(users, link=LocalLink, encrypted=True, **options):
    names = [f"device-{n}" for n in range(DEVICES)]
    federation = found(names, "active", encrypted=encrypted, options=options)
    return [site.trained for site in simulate(federation, users[:DEVICES, :4], link=link)[0]]


def accepted(profiles, users):
    """The shares of the users' other photos, and of the photos of people with no device."""
    own = [profile.score(faces[4:]) for profile, faces in zip(profiles, users, strict=False)]
    others = [profile.score(users[DEVICES:]) for profile in profiles]
    return np.mean(np.array(own) >= THRESHOLD), np.mean(np.array(others) >= THRESHOLD)


@pytest.mark.parametrize("method", ["sums", "sampled"])
def test_devices_learn_what_their_camera_does_to_strangers(users, method):
    _, strangers_alone = accepted([Profile.fit(faces[:4]) for faces in users[:DEVICES]], users)
    own, strangers = accepted(federate(users, method=method), users)
    assert own > 0.7 and strangers < 0.002 and strangers_alone > 0.02


@pytest.mark.parametrize(
    ("options", "leaks"),
    [
        ({}, False),
        ({"method": "sampled"}, False),
        ({"method": "sampled", "rotate": False}, True),
        ({"encrypted": False}, True),
    ],
)
def test_whether_the_coordinator_can_match_what_it_is_sent(users, options, leaks):
    sent = {}

    class Recording(LocalLink):
        def receive(self):
            for site, message in super().receive():
                if body := decode(message, Reply).body:
                    sent[site] = np.frombuffer(body[:512], "<f4").copy()
                yield site, message

    federate(users, Recording, **options)
    with np.errstate(all="ignore"):
        named = [np.argmax(users[:, 5] @ sent[site]) == site for site in range(DEVICES)]
    # By chance one in 60 is named, and half of them less than once in a million runs.
    assert np.mean(named) > 0.9 if leaks else np.mean(named) < 0.5


@pytest.mark.parametrize("method", ["sums", "sampled"])
def test_a_device_that_misses_the_step_still_gets_a_profile(users, method):
    class Losing(LocalLink):
        def send(self, site, request):
            self.sites[0]._make = lambda: np.full(self.sites[0]._steps[0].size, np.nan)
            super().send(site, request)

    profile = federate(users, Losing, method=method)[0]
    assert profile.score(users[0, 4:]).min() > profile.score(users[DEVICES:]).max()


def test_from_photos_to_a_profile(faces, tmp_path):
    folders = sorted((faces / "members").iterdir())[:3]
    words = ["federate", "simulate", *folders, "--task", "active", "-o", tmp_path / "profile"]
    assert CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False).exit_code == 0
    visits = [min((faces / "visits" / folder.name).iterdir()) for folder in folders]
    own, *others = Profile.load(tmp_path / "profile").score(
        np.array(Describer().describe_all(visits))
    )
    assert own > THRESHOLD > max(others)
