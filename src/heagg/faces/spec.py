"""Which network makes the descriptors. Those of different networks cannot be compared."""

from dataclasses import dataclass, field
from typing import Literal

# The network that made ready-made descriptors: SFace, or whichever one the model is for.
Maker = Literal["sface", "model"]


@dataclass(frozen=True)
class DescriptorSpec:
    """A descriptor network, identified by the hash of its ONNX file.

    `network` holds the file of a plugged-in network, and is None for the default. It takes
    N×3×size×size RGB floats in 0–255, aligned to the ArcFace template scaled to `size`.
    `same_person` is the cosine above which two descriptors are taken for one person.
    """

    sha256: str
    dimension: int
    size: int = 112
    same_person: float = 0.363
    network: bytes | None = field(default=None, repr=False)

    @property
    def is_sface(self) -> bool:
        return self.sha256 == DEFAULT_DESCRIPTOR.sha256

    @property
    def takes_photos(self) -> bool:
        """False for a model that was fitted to ready-made vectors."""
        return self.is_sface or self.network is not None


DEFAULT_DESCRIPTOR = DescriptorSpec(
    sha256="fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee", dimension=128
)
