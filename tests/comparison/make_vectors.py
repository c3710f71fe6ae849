"""Write protocols/vectors/comparison.json: python -m tests.comparison.make_vectors"""

import json
from pathlib import Path
from unittest.mock import patch

import numpy as np

from heagg.he.comparison import base_transfers, server, terminal
from tests.comparison.parties import QUERY, Parties, share

PATH = Path(__file__).parents[2] / "protocols" / "vectors" / "comparison.json"
SCORES, CUTOFFS, BOUND = [[-40, 7, 300], [55]], [[1, 8, 32_760], [55]], 8_192


def recording(module, name, results):
    real = getattr(module, name)
    return patch.object(module, name, lambda *given: results.append(real(*given)) or results[-1])


def main():
    scalars, weights, offers = [], [], []
    with (
        recording(base_transfers, "random_scalar", scalars),
        recording(terminal, "Chooser", offers),
        recording(terminal, "row_weights", weights),
    ):
        parties = Parties()
        shared = share(np.random.default_rng(0), SCORES, CUTOFFS, BOUND, block=2)
        transfers, pending = parties.transfer(shared)
        comparison = terminal.Comparison(parties.session, QUERY, transfers, shared.questions)
    outcomes = server.evaluate(pending, comparison.message)
    vectors = {
        "offset": parties.session.offset.tobytes().hex(),
        "a": [scalar.hex() for scalar in scalars[:128]],
        "d": [scalar.hex() for scalar in scalars[128:256]],
        "b": scalars[256].hex(),
        "offer": offers[0].offer.hex(),
        "name": parties.session.name.hex(),
        "ciphertext": QUERY.hex(),
        "codes_in_blocks": shared.groups,
        "query_norm": BOUND,
        "cutoffs": CUTOFFS,
        "scores": SCORES,
        "server_shares": shared.shares.tolist(),
        "terminal_shares": [int(h) for q in shared.questions for block in q.shares for h in block],
        "alphas": [each.tolist() for question in shared.questions for each in question.weights],
        "row_weights": np.concatenate(weights).tolist(),
        "transfers": transfers.hex(),
        "circuit": comparison.message.hex(),
        "outcomes": outcomes.hex(),
        "accepted": comparison.decisions(outcomes),
    }
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in vectors.items())
    PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
