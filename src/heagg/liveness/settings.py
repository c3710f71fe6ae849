"""How a detector's network is fed, and how its output is read."""

import math
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from heagg.errors import ModelError
from heagg.faces import Framing

_GREY = np.array([[0.299], [0.587], [0.114]], np.float32)


class DetectorSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A face is live if its score is at least `threshold`."""

    version: Literal[1] = 1
    crop: Literal["aligned", "box", "square"]
    scale: Annotated[float, msgspec.Meta(ge=0.25, le=16)] = 1.0
    size: Annotated[int, msgspec.Meta(ge=16, le=1024)]
    antialias: bool = True
    channels: Literal["rgb", "bgr", "grey"]
    layout: Literal["nchw", "nhwc"] = "nchw"
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    output: Literal["softmax", "sigmoid", "value", "mean"]
    output_name: str | None = None
    index: Annotated[int, msgspec.Meta(ge=0)] | None = None
    high: Literal["live", "spoof"] = "live"
    threshold: float

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, (*self.mean, *self.std, self.threshold))):
            raise ValueError("mean, std and threshold must be finite")
        if {len(self.mean), len(self.std)} - {1, 1 if self.channels == "grey" else 3}:
            raise ValueError("mean and std take one number, or one for each channel")
        if min(self.std) <= 0:
            raise ValueError("std must be positive")
        if self.output in ("softmax", "sigmoid") and not 0 < self.threshold <= 1:
            raise ValueError(f"the threshold of a {self.output} must be above 0 and at most 1")
        if self.crop == "aligned" and (self.scale != 1 or not self.antialias):
            raise ValueError("scale and antialias are for a box or a square")
        if self.output == "mean" and self.index is not None:
            raise ValueError("a mean takes no index")

    @property
    def framing(self) -> Framing:
        return Framing(self.size, self.crop, self.scale, self.antialias)

    def batch(self, crop: NDArray[np.uint8]) -> NDArray[np.float32]:
        """The network's input for one RGB crop."""
        pixels: NDArray[Any] = crop.astype(np.float32)
        if self.channels != "rgb":
            pixels = pixels @ _GREY if self.channels == "grey" else pixels[..., ::-1]
        pixels = (pixels - np.array(self.mean, np.float32)) / np.array(self.std, np.float32)
        return np.ascontiguousarray(
            [pixels.transpose(2, 0, 1) if self.layout == "nchw" else pixels]
        )

    def score(self, output: NDArray[Any]) -> float:
        """How live the network's output says that the face is."""
        values = np.asarray(output, np.float64).ravel()
        if not values.size or not np.isfinite(values).all():
            raise ModelError("the spoof detector's output is empty, NaN or infinite")
        value = float(values.mean() if self.output == "mean" else self._chosen(values))
        return value if self.high == "live" else 1 - value

    def _chosen(self, values: NDArray[np.float64]) -> float:
        index = 0 if self.index is None and values.size == 1 else self.index
        if index is None or index >= values.size:
            raise ModelError(
                f"the spoof detector gives {values.size} values, and its index is {self.index}",
                "state which of them is the score, counting from 0",
            )
        if self.output == "value":
            return float(values[index])
        if self.output == "sigmoid":
            return math.exp(-np.logaddexp(0, -values[index]))
        if values.size == 1:
            raise ModelError("a softmax of one value calls every face live", "state a sigmoid")
        return math.exp(values[index] - np.logaddexp.reduce(values))
