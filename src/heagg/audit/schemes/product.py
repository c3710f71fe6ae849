"""Codes from a model file: bare, and as heagg's own store holds them."""

import uuid
from collections.abc import Sequence

import numpy as np

from heagg.audit.deployment import Deployment, row_masks
from heagg.audit.findings import Stance
from heagg.audit.schemes.base import Records, Scheme, best_products
from heagg.codes import Model
from heagg.codes.network import Floats, Graph, binarise, unit
from heagg.he import centred
from heagg.protocol.header import CHECK_ROWS, Header, Protection

_BATCH = 128


def real_codes(model: Model, groups: Floats) -> Floats:
    """The network's output before its sign is taken."""
    lift, pool = Graph(model.network.lift), Graph(model.network.pool)
    codes = np.empty((len(groups), model.bits), np.float32)
    for start in range(0, len(groups), _BATCH):
        batch = unit(groups[start : start + _BATCH])
        features = lift(np.ascontiguousarray(batch.reshape(-1, batch.shape[-1])))
        codes[start : start + _BATCH] = pool(features.reshape(*batch.shape[:2], -1))
    return codes


class BareCodes(Scheme):
    """One ±1 code for each group, stored as it is."""

    model: Model

    def __init__(self, name: str, model: Model) -> None:
        self.name, self.model = name, model
        self._query = None if model.network.query is None else Graph(model.network.query)

    def store(self, groups: Floats) -> Records:
        return binarise(real_codes(self.model, groups))[:, None]

    def features(self, faces: Floats) -> Floats:
        if self._query is None:
            return unit(real_codes(self.model, faces[:, None]))
        features = np.empty((len(faces), self.model.bits), np.float32)
        for start in range(0, len(faces), _BATCH):
            batch = slice(start, start + _BATCH)
            features[batch] = unit(self._query(unit(faces[batch])))
        return features

    def scores(self, groups: Floats, faces: Floats) -> Floats:
        return best_products(self._codes(groups), self.model.queries(faces).astype(np.float32))

    def _codes(self, groups: Floats) -> Records:
        return self.store(groups)


class StoredCodes(BareCodes):
    """Written by heagg's administrator, and read back from its database."""

    def __init__(
        self,
        name: str,
        stance: Stance,
        deployment: Deployment,
        protection: Protection = "masked",
        key_is_stolen: bool = False,
    ) -> None:
        super().__init__(name, deployment.model)
        self.stance, self._deployment = stance, deployment
        self._protection, self._key_is_stolen = protection, key_is_stolen

    def store(self, groups: Floats) -> Records:
        return self.versions([groups])[0]

    def versions(self, history: Sequence[Floats]) -> list[Records]:
        return self._write(history, self._key_is_stolen)

    def _codes(self, groups: Floats) -> Records:
        return self._write([groups], with_key=True)[0]

    def _write(self, history: Sequence[Floats], with_key: bool) -> list[Records]:
        name, group, records = uuid.uuid4().hex, None, []
        for groups in history:
            group = self._deployment.write(name, groups, self._protection, group)
            assert group.stored
            records.append(self._read(group.stored, with_key))
        self._deployment.admin.delete(name)
        return records

    def _read(self, header: Header, with_key: bool) -> Records:
        blocks = self._deployment.rows(header)
        if with_key:
            masks = row_masks(self._deployment.repository.key.terminal.mask_key(header), header)
            blocks = [centred(r - m).astype(np.int16) for r, m in zip(blocks, masks, strict=True)]
        return np.concatenate([rows[:-CHECK_ROWS] for rows in blocks])[:, None]
