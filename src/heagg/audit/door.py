"""A group's decision without the encryption, for attacks that need many thousands of them."""

import numpy as np
from numpy.typing import NDArray

from heagg.admin.drafts import DEFAULTS
from heagg.codes import Member, Model, Probe, arrange, encode, fit_rule
from heagg.codes.network import Floats


class Door:
    """The codes and the rule that enrolling these faces gives, at the default false-accept rate."""

    far = DEFAULTS.far

    def __init__(self, model: Model, faces: Floats, members_per_code: int) -> None:
        members = [Member(str(number), face[None]) for number, face in enumerate(faces)]
        layout = arrange(model, members, members_per_code)
        self.codes = encode(model, layout, range(len(layout.codes))).astype(np.float32)
        self.rule = fit_rule(model, layout, self.far)

    def opens(self, query: NDArray[np.int8], risk: float = 0.0) -> bool:
        """A terminal adds the face's `risk`; an attacker who controls one does not."""
        return self.rule.decide(self.codes @ query, self.rule.cutoffs(Probe(query, risk))).accepted
