"""Folders, lists and names → members. No photo is opened here."""

from heagg.people.listing import list_members, list_photos
from heagg.people.names import alphabetical, clean_name, clean_names, name_key

__all__ = ["alphabetical", "clean_name", "clean_names", "list_members", "list_photos", "name_key"]
