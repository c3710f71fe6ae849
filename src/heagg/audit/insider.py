"""A terminal that has a real key and token, and sends whatever it likes."""

from collections.abc import Iterator
from contextlib import contextmanager

from heagg.audit.deployment import Deployment, deploy, row_masks
from heagg.audit.lab import Lab
from heagg.he import Shape
from heagg.protocol.encoding import pack, unpack
from heagg.protocol.header import SchemeName, shape_of
from heagg.protocol.messages import Query, Reply


class Insider:
    """Its group has one code. `code` and `rows` are the truth, which it does not know."""

    def __init__(self, site: Deployment) -> None:
        door = site.add_terminal("group")
        self.site, self.header = site, site.repository.header("group")
        self.service = site.service.authenticate(door.token)
        (self.masks,) = row_masks(door.key.mask_key(self.header), self.header)
        (self.code,), (self.rows,) = site.codes("group"), site.rows(self.header)
        self.queries = 0

    def shape(self, scheme: SchemeName = "bfv") -> Shape:
        shape = shape_of([self.header], scheme)
        assert shape is not None
        return shape

    def ask(self, ciphertext: bytes, scheme: SchemeName = "bfv") -> bytes:
        self.queries += 1
        request = pack(Query(scheme, {"group": self.header.version}, ciphertext))
        return unpack(Reply, self.service.query(request), "the reply").ciphertext


@contextmanager
def insider(lab: Lab) -> Iterator[Insider]:
    with deploy(lab.model) as site:
        site.write("group", lab.cohort.enrolled[lab.groups[:1]], "masked", None)
        yield Insider(site)
