"""What a column's name says about cells that would otherwise be quantities or levels."""

import re
from functools import lru_cache
from typing import Literal

Hint = Literal["id", "serial", "code", "date"]

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|#")
_IDS = {"id", "uid", "uuid", "guid", "identifier", "pid", "apn"}
_SERIALS = {"no", "nr", "num", "number", "#", "key", "ref", "reference", "serial"}
_SERIALS_ALONE = {"index", "idx", "order", "row", "rowid", "record", "obs", "parcel", "listing", "mls"}
_DATES = ("date", "datum", "fecha")
_NOTES = re.compile("(?:note|comment|remark|memo)s?")
_CODES = {"zip", "zipcode", "postcode", "postalcode", "postal", "plz", "postleitzahl", "cep", "fips", "code"}


@lru_cache(4096)
def hint(name: str) -> Hint | None:
    """An id is an identifier if its cells are nearly unique, else a code; a serial is else a quantity."""
    words = [word.lower() for word in _WORDS.findall(name[:200])]
    if words in (["unnamed"], ["index", "level"]) or (len(words) == 1 and words[0] in _SERIALS_ALONE):
        return "serial"
    if not words or {"of", "per", "by", "in", "to", "since"}.intersection(words):  # lines of code
        return None
    if (
        words[-1] in _IDS
        or words[0] == "id"
        or re.fullmatch(r"(?:parcel|object|user|sale|listing)id", words[-1])
    ):
        return "id"
    if words[-1] in _CODES or words[:2] in (["code", "postal"], ["código", "postal"]):
        return "code"
    if words[-1] in _SERIALS:
        return "serial"
    dated = words[0] in _DATES or words[-1].endswith(_DATES) or words in (["day"], ["sold"])
    return "date" if dated else None


def is_for_notes(name: str) -> bool:
    return bool(_NOTES.fullmatch("".join(_WORDS.findall(name[:200])[-1:]).lower()))
