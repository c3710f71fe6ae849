"""Every attack, in the order of the report."""

from heagg.audit.attacks.comparison.by_server import Outcomes, Transfers
from heagg.audit.attacks.comparison.by_terminal import Endings, Replays, Wrapping
from heagg.audit.attacks.comparison.points import Points
from heagg.audit.attacks.comparison.reading import Reading
from heagg.audit.attacks.federated import ClassVectors, CutLayer, Gan, Update
from heagg.audit.attacks.protocol.headers import Headers
from heagg.audit.attacks.protocol.linear_step import LinearStep
from heagg.audit.attacks.protocol.oracles import Decisions, Scores
from heagg.audit.attacks.protocol.probing import Probing
from heagg.audit.attacks.protocol.raw_reply import RawReply
from heagg.audit.attacks.protocol.revocation import Revocation
from heagg.audit.attacks.protocol.tampering import Tampering
from heagg.audit.attacks.protocol.traffic import Traffic
from heagg.audit.attacks.protocol.weighted import Malformed, Weighted
from heagg.audit.attacks.stored.accuracy import Accuracy
from heagg.audit.attacks.stored.database import StolenDatabase
from heagg.audit.attacks.stored.gallery import Gallery
from heagg.audit.attacks.stored.images import FaceImages
from heagg.audit.attacks.stored.linking import Linking, Renewal
from heagg.audit.attacks.stored.master_faces import MasterFaces
from heagg.audit.attacks.stored.reconstruction import GalleryGuided, Inverter, Linear, Optimisation
from heagg.audit.lab import Attack

ATTACKS: tuple[Attack, ...] = (
    Accuracy(),
    Gallery(),
    Linear(),
    Optimisation(),
    Inverter(),
    GalleryGuided(),
    FaceImages(),
    StolenDatabase(),
    Linking(),
    Renewal(),
    Revocation(),
    Traffic(),
    LinearStep(),
    Points(),
    Endings(),
    Replays(),
    Reading(),
    Scores(),
    Decisions(),
    Weighted(),
    RawReply(),
    Malformed(),
    MasterFaces(),
    Tampering(),
    Outcomes(),
    Transfers(),
    Wrapping(),
    Probing(),
    Headers(),
    Gan(),
    Update(),
    CutLayer(),
    ClassVectors(),
)
