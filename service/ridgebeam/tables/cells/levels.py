"""Categories. Spellings that differ only in case, padding, Unicode form or leading zeros are one level."""

import math
import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ridgebeam.core.arrays import Floats, Ints
from ridgebeam.tables.cells.text import EXACT, MISSING, Cells, as_text, cell_text, is_date, is_text, joined
from ridgebeam.tables.column import UNSEEN, Column

_YES_NO = dict.fromkeys(("yes", "y", "true", "t", "1", "ja", "wahr", "oui", "vrai", "sí", "si"), "yes")
_YES_NO |= dict.fromkeys(("no", "n", "false", "f", "0", "nein", "falsch", "non", "faux"), "no")
_INVISIBLE = dict.fromkeys(map(ord, "\0\u00ad\u200b\u200e\u200f\ufeff")) | {ord("’"): "'"}
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:[, ][0-9]{3})+(?:\.0+)?")
_NUMERAL = re.compile(r"-?[0-9]{1,40}(?:[.,][0-9]{1,40})?(?:e[-+][0-9]{1,2})?")
_KEPT_AS_TEXT = re.compile(r'="(.*)"|\'([-+=@\d].*)')  # how Excel is kept from dropping a leading zero
_REMEMBERED = 4096
_FEW = 200


def level_key(text: str) -> str:
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().translate(_INVISIBLE).split())
    if kept := _KEPT_AS_TEXT.fullmatch(key):
        key = kept[1] or kept[2] or ""
    if _GROUPED.fullmatch(key):
        key = re.sub("[, ]", "", key)
    if _NUMERAL.fullmatch(key):
        key = key.replace(",", ".")
        if len(key) > 12 and "." in key and abs(n := float(key)) < 1e7 and float(np.float32(n)) == n:
            key = str(np.float32(n))  # 0.10000000149011612 was 0.1 in an array of float32
        key = format(Decimal(key), "f")
        return key.rstrip("0").rstrip(".") if "." in key else key
    return key.removesuffix(".")


_MISSING_KEYS = set(map(level_key, MISSING))


def distinct(cells: Cells) -> tuple[Cells, Ints]:
    """The different cells as text, and each row's place among them."""
    encoded: Any = joined(pc.dictionary_encode(cells))
    text = as_text(encoded.dictionary)
    if is_date(encoded.dictionary.type):
        text = pc.replace_substring_regex(text, r" 00:00:00(\.0+)?Z?$|\.0+Z?$", "")
    if not encoded.null_count:
        return text, np.asarray(encoded.indices)
    places = encoded.indices.cast("int64").fill_null(len(text))
    return joined(pa.chunked_array([text, [""]], text.type)), np.asarray(places)


def is_yes_no(keys: set[str]) -> bool:
    """N and F together are more likely near and far than two ways to say no."""
    return keys <= _YES_NO.keys() and not (keys & {"y", "n"} and keys & {"t", "f"})


def gather_levels(counts: Mapping[str, int], column: Column) -> tuple[str, ...]:
    """The column's levels, then the new ones among these spellings: numbers by size, then words."""
    known = LevelLookup(column)
    spellings: dict[str, dict[str, int]] = {}
    for text, count in counts.items():
        if (key := known.key(text)) not in known.places:
            shown = unicodedata.normalize("NFC", " ".join(text.split())).removesuffix(EXACT)
            tally = spellings.setdefault(key, {})
            tally[shown] = tally.get(shown, 0) + count
    keys = sorted(spellings, key=lambda key: (float(key) if _NUMERAL.fullmatch(key) else math.inf, key))
    return column.levels + tuple(max(sorted(spellings[key]), key=spellings[key].__getitem__) for key in keys)


class LevelLookup(dict[Any, float]):
    """From a cell to its level's place, UNSEEN or NaN. It remembers the spellings that it meets."""

    def __init__(self, column: Column) -> None:
        self._yes_no, self._zip = column.yes_no, re.search("zip|post", column.name.lower())
        self.levels = column.levels
        self.places = dict.fromkeys([*_MISSING_KEYS, *map(level_key, column.missing)], math.nan)
        for place, level in enumerate(column.levels):
            self[level] = self.places.setdefault(self.key(level), float(place))

    @property
    def worded(self) -> bool:
        """Whether only text can name a level."""
        return not self._yes_no and not any(map(_NUMERAL.fullmatch, self.places))

    def key(self, text: str) -> str:
        key = level_key(re.sub(r"^(\s*\d{5})-\d{4}\s*$", r"\1", text) if self._zip else text)
        return _YES_NO.get(key, key) if self._yes_no else key

    def __missing__(self, cell: Any) -> float:
        text = cell_text(cell) or ""
        value = self.places.get(self.key(text), UNSEEN)
        if len(self) < len(self.places) + _REMEMBERED and len(text) < 200:
            self[cell] = value
        return value

    def read(self, cells: Cells) -> Floats:
        if len(cells) < _FEW and is_text(cells.type):
            return np.fromiter(map(self.__getitem__, cells.to_pylist()), float, len(cells))
        text, places = distinct(cells)
        return np.asarray(np.fromiter(map(self.__getitem__, text.to_pylist()), float, len(text))[places])
