"""Folders, lists and names → members. No photo is opened here."""

from heagg.people.badges import clean_badge
from heagg.people.columns import ListFormat
from heagg.people.listing import list_members, list_people, list_photos
from heagg.people.names import alphabetical, clean_name, clean_names, name_key
from heagg.people.person import Person

__all__ = [
    "ListFormat",
    "Person",
    "alphabetical",
    "clean_badge",
    "clean_name",
    "clean_names",
    "list_members",
    "list_people",
    "list_photos",
    "name_key",
]
