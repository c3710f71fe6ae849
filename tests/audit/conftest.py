from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from heagg.audit import QUICK, Finding, Lab
from heagg.audit.attacks import ATTACKS
from heagg.audit.deployment import deploy
from heagg.audit.schemes.product import StoredCodes
from heagg.audit.subjects import Subjects
from heagg.codes import Model

SMALL = replace(QUICK, codes=40, training_codes=10, visits=2, forgeries=50, steps=2)


@pytest.fixture(scope="session")
def cohort():
    return Subjects.generated(np.random.default_rng(0), 800)


@pytest.fixture
def new_lab(cohort):
    """A small lab, whose only scheme is the default."""
    with ExitStack() as stack:

        def make(model=None, **effort):
            model = model or Model.default()
            scheme = StoredCodes("default", "claimed", stack.enter_context(deploy(model)))
            rng = np.random.default_rng(1)
            return Lab(model, cohort, replace(SMALL, **effort), rng, schemes=[scheme])

        yield make


@pytest.fixture(scope="session")
def attack():
    """Run the attack of a name, and give its findings by measure."""

    def run(name, lab):
        (chosen,) = (each for each in ATTACKS if each.name == name)
        return {each.measure: each for each in chosen.run(lab) if isinstance(each, Finding)}

    return run
