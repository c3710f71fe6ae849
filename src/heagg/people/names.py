"""One spelling for each name, whichever system or keyboard it came from."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from heagg.errors import InputError

MAX_NAME_LENGTH = 200
# Controls, line and paragraph separators, and the stand-ins for a file name's undecodable bytes.
_UNPRINTABLE = {"Cc", "Zl", "Zp", "Cs"}
_SPACES = re.compile("[ \u00a0\u202f]+")  # no-break spaces look like ordinary ones
_MARKS = re.compile("[\ufeff\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_AS_TYPED = str.maketrans("‘’ʼ“”‐‑–—", "'''\"\"----")


def as_it_looks(text: str) -> str:
    """Strip what a screen does not show: padding, odd spaces, and the marks of pasted text."""
    if text.isascii() and "  " not in text:
        return text.strip()
    return _SPACES.sub(" ", _MARKS.sub("", text)).strip()


def clean_names(names: str | Iterable[str]) -> list[str]:
    """One name or several, each once."""
    return list(dict.fromkeys(map(clean_name, [names] if isinstance(names, str) else names)))


def clean_name(text: str) -> str:
    """Give `text` as it looks and in Unicode's composed form, or refuse it."""
    if not isinstance(text, str):
        raise InputError(f"a name is text, and {text!r} is not")
    name = unicodedata.normalize("NFC", as_it_looks(text))
    if not name:
        raise InputError("a name cannot be empty")
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"the name {name[:30]!r}… is longer than {MAX_NAME_LENGTH} characters")
    if not name.isprintable() and any(unicodedata.category(c) in _UNPRINTABLE for c in name):
        raise InputError(f"the name {name!r} holds a control character or invalid text")
    return name


def clean_id(text: str) -> str:
    """Give an ID as it reads however a spreadsheet saved it, which may add ".0" or drop zeros."""
    if text.isdecimal():  # as nearly all are
        return text.lstrip("0") or "0"
    text = re.sub(r'^="(.*)"$|^\'(.*)', r"\1\2", as_it_looks(text))  # two ways to mark it as text
    if re.fullmatch(r"\d([.,]\d+)?e\+\d+|#.*[!?]|#n/a", text, re.I):
        raise InputError(f"{text!r} has lost its digits", "format that column as text")
    if number := re.fullmatch(r"0*(\d+)([.,]0{1,2})?", text):
        return number[1]
    return text and clean_name(text)


def name_key(name: str) -> str:
    """Give the form in which names are compared.

    Letter case and curled punctuation make no second member, or a leaver could be missed.
    """
    key = as_it_looks(name).casefold()
    return key if key.isascii() else key.translate(_AS_TYPED)


def loose_key(name: str) -> str:
    """Give a name's letters and digits alone, so that Kofi_Annan is found as Kofi Annan."""
    key = alphabetical(name)[0]
    return "".join(c for c in key if unicodedata.category(c)[0] not in "PZ") or key


def alphabetical(name: str) -> tuple[str, str]:
    """Sorts Émilie beside Emily, whatever the machine's locale."""
    key = name_key(name)
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", key)), key


def shortened_list(names: Sequence[str], most: int) -> str:
    """Join the first `most` names, and count the rest."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
