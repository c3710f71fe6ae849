"""What the parties to federated training learn of each other's faces."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from heagg.audit.findings import Finding, Stance
from heagg.audit.lab import Attack, Lab, Note
from heagg.audit.methods.linear import matched_cosines
from heagg.audit.statistics import auc_against_decoys, mean_against_decoys
from heagg.audit.subjects import People
from heagg.codes import generate_people
from heagg.codes.network import Floats, unit
from heagg.faces import DEFAULT_DESCRIPTOR

_FEWEST_PEOPLE, _AT_A_SITE = 32, 8
_REGRESSED_PEOPLE, _IN_A_FILE = 1000, 20
_PRIVATE = {"kind": "client", "epsilon": 8}  # the least noise that needs no --trust-sites
_JUDGED = (
    " Each guess is shown to a cosine matcher where the person is enrolled with another photo, and "
    "looked up in a gallery of everyone."
)
_ROTATED = (
    " Against the rotation, a server that has other photos of half of the people, and knows which "
    "vectors are theirs, aligns the two sets and attacks the other half."
)


class _Federated(Attack):
    section = "Training"
    needs = "federated"

    def run(self, lab: Lab) -> Iterator[Finding | Note]:
        if lab.model.descriptor.sha256 != DEFAULT_DESCRIPTOR.sha256:
            yield Note(f"Left out: {self.name}, since federations use the default descriptors.")
        elif len(lab.cohort.victims) < _FEWEST_PEOPLE:
            yield Note(f"Left out: {self.name}, which needs {_FEWEST_PEOPLE} people to attack.")
        else:
            yield from self.findings(lab)

    @abstractmethod
    def findings(self, lab: Lab) -> Iterator[Finding]: ...


class Gan(_Federated):
    name = "gan"
    attacker = "A site, which trains a GAN against the shared model"
    method = (
        "Hitaj's attack, on an identity classifier that heagg's engine trains with one person at "
        "each site. heagg's own heads have no output for a person; `update` attacks those."
    ) + _JUDGED

    def findings(self, lab: Lab) -> Iterator[Finding]:
        from heagg.audit.methods.hitaj import generated_victims

        victims, faces = _victims(lab, 40), lab.cohort.enrolled
        mean = lab.cohort.population.mean(axis=0)
        guesses = generated_victims(faces[victims], mean)
        yield from _judged(lab, victims, guesses, "reference", "Encrypted sums, --trust-sites")
        guesses = generated_victims(faces[victims], mean, privacy=_PRIVATE)
        yield from _judged(lab, victims, guesses, "claimed", "Client-level DP, ε = 8")


class Update(_Federated):
    name = "update"
    attacker = "The coordinator or another site, and one round's update"
    method = (
        f"A site trains the default head on {_AT_A_SITE} people. The leading eigenvectors of its "
        "update are the guesses at them, and a suspect is scored by how near another photo lies "
        "to their span. The coordinator sees that site's update, and a site the sum of two others'."
    )

    def findings(self, lab: Lab) -> Iterator[Finding]:
        from heagg.audit.methods import overheard

        cohort, count = lab.cohort, max(32, lab.effort.codes // 10)
        victims = lab.draw(cohort.victims, count, _AT_A_SITE)
        decoys, others = lab.decoys_for(victims), lab.draw(cohort.victims, count, _AT_A_SITE)

        def judged(
            seen: tuple[Floats, Floats], stance: Stance, scheme: str, sites: int
        ) -> Iterator[Finding]:
            guesses = overheard.inverted_updates(*seen, sites * _AT_A_SITE)
            sides = victims, decoys
            own, decoy = (np.linalg.norm(cohort.other[p] @ guesses.mT, axis=2) for p in sides)
            yield auc_against_decoys("Membership, AUC", own, decoy, stance, scheme)
            either_sign = np.concatenate([guesses, -guesses], axis=1)  # as eigenvectors have
            near, far = (matched_cosines(either_sign, cohort.enrolled[p]) for p in sides)
            yield mean_against_decoys("Cosine to a photo", near, far, stance, scheme, "number")

        sites, beside = _photos(lab, victims, 2), _photos(lab, others, 2)
        at_coordinator, at_site = overheard.updates_at_the_coordinator, overheard.updates_at_a_site
        yield from judged(
            at_coordinator(sites, encrypted=False), "reference", "Coordinator, plain", 1
        )
        yield from judged(at_coordinator(sites), "claimed", "Coordinator, encrypted sums", 1)
        yield from judged(at_site(sites, beside), "reference", "Site, --trust-sites", 2)
        private = at_site(sites, beside, privacy=_PRIVATE)
        yield from judged(private, "claimed", "Site, client-level DP, ε = 8", 2)


class CutLayer(_Federated):
    name = "cut-layer"
    attacker = "SplitNN's server, and one batch of activations"
    method = (
        "The default head is cut after its lift. A regression from activations to descriptors "
        f"is fitted with the public starting weights, on generated people.{_JUDGED}{_ROTATED}"
    )

    def findings(self, lab: Lab) -> Iterator[Finding]:
        from heagg.audit.methods.overheard import cut_layer

        return _with_and_without_rotation(lab, cut_layer)


class ClassVectors(_Federated):
    name = "class-vectors"
    attacker = "FedFace's server, and one round's class vectors; or a holder of its model file"
    method = (
        f"The vectors are taken back to descriptors by a regression.{_JUDGED}{_ROTATED} From the "
        "model file, the guesses are the leading eigenvectors of the change in its projection."
    )

    def findings(self, lab: Lab) -> Iterator[Finding]:
        from heagg.audit.methods.overheard import class_vectors

        yield from _with_and_without_rotation(lab, class_vectors)
        yield _from_the_model_file(lab, "reference", "--trust-sites")
        yield _from_the_model_file(lab, "claimed", "ε = 8", privacy=_PRIVATE)


def _with_and_without_rotation(lab: Lab, view: Callable[..., Any]) -> Iterator[Finding]:
    from heagg.audit.methods.overheard import turned_back

    cohort, victims = lab.cohort, _victims(lab, min(200, 2 * lab.effort.codes))
    faces, half = cohort.enrolled[victims], len(victims) // 2
    known = generate_people(_REGRESSED_PEOPLE, 1, lab.rng)[:, 0]
    bare, public = view(faces, np.r_[cohort.other[victims[:half]], known], hide=False)
    hidden, _ = view(faces, known)
    inverse = np.linalg.lstsq(public[half:], known)[0]
    yield from _judged(lab, victims, bare @ inverse, "reference", "As published")
    yield from _judged(lab, victims, hidden @ inverse, "claimed", "Secret rotation")
    aligned = turned_back(hidden, public[:half])[half:] @ inverse
    yield from _judged(
        lab, victims[half:], aligned, "open", f"Secret rotation, {half} people known"
    )


def _from_the_model_file(lab: Lab, stance: Stance, label: str, **choices: Any) -> Finding:
    from heagg.audit.methods import overheard
    from heagg.federated.founding import found
    from heagg.federated.simulation import simulate
    from heagg.federated.tasks.people import labelled

    victims, decoys = _victims(lab, 2 * _IN_A_FILE).reshape(2, -1)
    federation = found(overheard.site_names(len(victims)), "fedface", **choices)
    data = [labelled(photos[None]) for photos in _photos(lab, victims, 5)]
    start = federation.start["projection"]
    change = simulate(federation, data)[0][0].trained.head.projection.detach().numpy() - start
    guesses, same = (
        overheard.inverted_updates(start, change, len(victims)),
        lab.model.descriptor.same_person,
    )
    own, decoy = (
        np.abs(lab.cohort.other[people] @ guesses.T).max(axis=1) >= same
        for people in (victims, decoys)
    )
    scheme = f"The model file of {len(victims)} sites, {label}"
    return mean_against_decoys("Accepted by a matcher", own, decoy, stance, scheme)


def _photos(lab: Lab, people: People, count: int) -> Floats:
    """All but the first borrow someone else's variation, so that the suspects' stay unseen."""
    cohort, first = lab.cohort, lab.cohort.enrolled[people]
    lenders = lab.rng.choice(cohort.victims, (count - 1, *people.shape))
    changes = cohort.other[lenders] - cohort.enrolled[lenders]
    return np.stack([first, *unit(first + changes)], axis=-2)


def _victims(lab: Lab, most: int) -> People:
    """Whole groups of four."""
    return lab.rng.permutation(lab.cohort.victims)[: min(most, len(lab.cohort.victims)) // 4 * 4]


def _judged(
    lab: Lab, victims: People, guesses: Floats, stance: Stance, scheme: str
) -> Iterator[Finding]:
    """Both events are rare by chance, so it does no harm that the trials share one run."""
    cosines, decoys = unit(guesses) @ lab.cohort.other.T, np.roll(victims, 1)
    sides, same = (victims, decoys), lab.model.descriptor.same_person
    own, decoy = (cosines[np.arange(len(victims)), people] >= same for people in sides)
    yield mean_against_decoys("Accepted by a matcher", own, decoy, stance, scheme)
    own, decoy = (cosines.argmax(axis=1) == people for people in sides)
    yield mean_against_decoys("Named from the gallery", own, decoy, stance, scheme)
