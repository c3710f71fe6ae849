"""Photo → descriptor. The image and network libraries load with the first real photo."""

from heagg.faces.batches import Progress, map_photos
from heagg.faces.describer import Describer, Source, crop_face, is_descriptor
from heagg.faces.descriptor_set import DescriptorSet, load_people
from heagg.faces.framing import Framing
from heagg.faces.spec import DEFAULT_DESCRIPTOR, DescriptorSpec, Maker

__all__ = [
    "DEFAULT_DESCRIPTOR",
    "Describer",
    "DescriptorSet",
    "DescriptorSpec",
    "Framing",
    "Maker",
    "Progress",
    "Source",
    "crop_face",
    "is_descriptor",
    "load_people",
    "map_photos",
]
