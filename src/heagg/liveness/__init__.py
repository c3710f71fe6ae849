"""Telling a live face from a picture of one. protocols/liveness.md specifies a detector's file."""

from heagg.liveness.detector import Detector
from heagg.liveness.settings import DetectorSettings

__all__ = ["Detector", "DetectorSettings"]
