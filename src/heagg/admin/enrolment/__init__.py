"""Enrolling people, and making a group equal a list."""

from heagg.admin.enrolment.attempt import enrol
from heagg.admin.enrolment.request import KEPT_OUT, Enrolment, EnrolmentError, Request

__all__ = ["KEPT_OUT", "Enrolment", "EnrolmentError", "Request", "enrol"]
