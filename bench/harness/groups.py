"""Groups of generated people to measure against, at any code width."""

from functools import cache

import numpy as np
import onnx
from msgspec.structs import replace

from heagg import Admin, Model, Terminal
from heagg.client.configuration import connect
from heagg.client.connection import Connection
from heagg.client.home import Home, load_key_file
from heagg.codes import generate_people
from heagg.protocol.keyfiles import TerminalFile

_OPSET = '<ir_version: 9, opset_import: ["" : 18]>'
_LIFT = "lift (float[n, 128] x) => (float[n, 128] y) { y = Identity(x) }"
_POOL = """pool (float[g, n, 128] x) => (float[g, bits] y) <int64[1] members = {1}> {
    sum = ReduceSum <keepdims = 0> (x, members)
    y = MatMul(sum, projection)
}"""


@cache
def model_of_width(bits):
    """A random projection. Encryption costs the same whatever head made the ±1 values."""
    lift, pool = (onnx.parser.parse_model(_OPSET + graph) for graph in (_LIFT, _POOL))
    projection = np.random.default_rng(bits).standard_normal((128, bits), np.float32)
    pool.graph.initializer.append(onnx.numpy_helper.from_array(projection, "projection"))
    default = Model.default()
    network = replace(
        default.network,
        bits=bits,
        lift=lift.SerializeToString(),
        pool=pool.SerializeToString(),
        query=None,
        query_bound=1,
        group_offset=False,
    )
    return Model.assemble(network, default.calibration)


def people(count, seed=0):
    """One descriptor for each name."""
    descriptors = generate_people(count, 1, np.random.default_rng(seed))[:, 0]
    return {f"person-{seed}-{number}": each for number, each in enumerate(descriptors)}


def installed(home, group):
    """A terminal that learns only yes or no, with the store of `home` in its own process."""
    file, own = home / "door.json", Home(home / "door")
    Admin.open(home).terminals.add("door", [group], file, server="https://bench.invalid")
    own.save(load_key_file(TerminalFile, file))
    return Terminal(Connection.to(connect(home).server, own))
