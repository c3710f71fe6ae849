"""The default head with another projection, which fits it to any descriptor network in NumPy."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from heagg.codes.calibration.fitting import fit_tail
from heagg.codes.calibration.forecast import GenuineTrials
from heagg.codes.calibration.record import Calibration, Tail
from heagg.codes.members import Member
from heagg.codes.model import Model
from heagg.codes.network import Floats, Network, pair_cosines, unit
from heagg.codes.offset import Offset
from heagg.errors import InputError
from heagg.faces import DescriptorSpec

PROJECTION = "head.projection"  # its name in the graphs
FEWEST_PEOPLE = 100

_WIDTH, _MOST_PEOPLE, _FEWEST_RETURNING, _FOLDS = 127, 4000, 15, 4
_SHRINKAGE, _DAMPING, _WHITENING = 16.0, 0.25, 2.0
_HEAVIER_TAIL = 1.08  # than normal, as SFace's is where a few hundred people cannot show it
_SAME_PERSON = 4.0  # deviations above the mean impostor cosine


def fit_model(
    descriptors: Floats, spec: DescriptorSpec, person: NDArray[Any] | None = None
) -> Model:
    """Make a calibrated model for the network that made `descriptors`, one row for each photo.

    Without `person` every row is someone else, and the model forecasts no rejection rate.
    """
    faces = unit(descriptors)
    labels = np.arange(len(faces)) if person is None else person
    _, number, counts = np.unique(labels, return_inverse=True, return_counts=True)
    albums = np.split(faces[np.argsort(number, kind="stable")], counts.cumsum()[:-1])
    if len(albums) < FEWEST_PEOPLE:
        raise InputError(
            f"fitting needs {FEWEST_PEOPLE} different people, and found {len(albums)}",
            "give a few hundred; they need not be members",
        )
    albums = [albums[n] for n in np.random.default_rng(0).permutation(len(albums))[:_MOST_PEOPLE]]
    raw = _cosines(np.array([album[0] for album in albums]))
    if raw.std() < 1e-4:
        raise InputError("these descriptors are all alike", "give those of different people")
    spec = replace(spec, same_person=min(0.999, float(raw.mean() + _SAME_PERSON * raw.std())))

    # A projection is biased on the people that it was fitted to, so others measure its scores.
    impostors = []
    for fold in range(_FOLDS):
        others = _projection([each for n, each in enumerate(albums) if n % _FOLDS != fold])
        impostors.append(_cosines(np.array([each[0] for each in albums[fold::_FOLDS]]) @ others))
    tail = fit_tail(np.concatenate(impostors))
    if tail.scale < (scale := _HEAVIER_TAIL * tail.deviation):
        tail = Tail(max(0.0, tail.location), scale, tail.deviation)

    shipped = Model.default()
    network = msgspec.structs.replace(
        with_projection(shipped.network, _projection(albums)),
        descriptor_sha256=spec.sha256,
        descriptor_size=spec.size,
        descriptor_same_person=spec.same_person,
        descriptor_network=spec.network,
    )
    # Responses follow from cosines, whatever made those.
    responses = [
        msgspec.structs.replace(r, member_scores=[]) for r in shipped.calibration.responses
    ]
    calibration = Calibration([], tail, responses)
    model = Model.assemble(network, calibration)
    held = [Member("", album) for album in albums[_FOLDS - 1 :: _FOLDS] if len(album) > 1]
    if len(held) < _FEWEST_RETURNING:
        return model
    without_them = Model.assemble(with_projection(shipped.network, others), calibration)
    responses = GenuineTrials(without_them, held, Offset()).added_to(responses)
    return model.recalibrated(msgspec.structs.replace(calibration, responses=responses))


def with_projection(network: Network, projection: Floats) -> Network:
    import onnx

    graphs = {}
    for part in ("lift", "query"):
        graph = onnx.load_from_string(getattr(network, part))
        (stored,) = (each for each in graph.graph.initializer if each.name == PROJECTION)
        stored.CopyFrom(onnx.numpy_helper.from_array(projection, PROJECTION))
        graph.graph.input[0].type.tensor_type.shape.dim[1].dim_value = len(projection)
        graphs[part] = graph.SerializeToString()
    return msgspec.structs.replace(network, dimension=len(projection), **graphs)


def _projection(albums: list[Floats]) -> Floats:
    """Drop the mean, damp what varies between one person's photos, and even out the rest."""
    faces = np.array([album.mean(axis=0) for album in albums], np.float64)
    mean = unit(faces.mean(axis=0))
    across = np.eye(len(mean)) - np.outer(mean, mean)
    if changes := [album[1] - album[0] for album in albums if len(album) > 1]:
        values, vectors = _spectrum(np.array(changes) @ across)
        across = across @ (vectors * values**-_DAMPING) @ vectors.T
    values, vectors = _spectrum(faces @ across)
    strongest = (vectors * values**-_WHITENING)[:, -_WIDTH:]
    # The lift leaves out each coordinate's square, so no coordinate may carry much.
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((_WIDTH, _WIDTH)))[0]
    return np.asarray(across @ strongest @ rotation[: strongest.shape[1]], np.float32)


def _spectrum(rows: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The scatter's eigenvalues, at a mean of 1 and with shrinkage added, and its eigenvectors."""
    values, vectors = np.linalg.eigh(rows.T @ rows)
    shrinkage = _SHRINKAGE * max(0.1, rows.shape[1] / len(rows))
    return values.clip(0) / max(values.mean(), 1e-30) + shrinkage, vectors


def _cosines(faces: Floats) -> Floats:
    return pair_cosines(unit(faces))
