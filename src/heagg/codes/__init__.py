"""Descriptors → codes → decision. protocols/model.md specifies the formats."""

from heagg.codes.calibration.forecast import Forecast, forecast
from heagg.codes.calibration.record import MAX_MEMBERS_PER_CODE
from heagg.codes.calibration.thresholds import fit_rule
from heagg.codes.confusions import find_confusions
from heagg.codes.encoding import encode
from heagg.codes.layout import arrange
from heagg.codes.members import Layout, Member
from heagg.codes.model import Model
from heagg.codes.population import generate_people
from heagg.codes.projection import fit_model
from heagg.codes.rule import CLOSED, Outcome, Probe, Rule

__all__ = [
    "CLOSED",
    "MAX_MEMBERS_PER_CODE",
    "Forecast",
    "Layout",
    "Member",
    "Model",
    "Outcome",
    "Probe",
    "Rule",
    "arrange",
    "encode",
    "find_confusions",
    "fit_model",
    "fit_rule",
    "forecast",
    "generate_people",
]
