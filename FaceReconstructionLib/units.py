"""Units as people write them, and the name and the unit in a column's heading."""

import re
import unicodedata
from dataclasses import dataclass

_LONGEST_HEADING = 200  # characters; anything longer is a sentence, or a whole row
_YEAR_DAYS = 365.25
# Each unit's size in the first of its kind, and its other spellings.
_UNITS = {
    "length": {
        "mm": (1.0, "millimetre millimeter"),
        "um": (0.001, "\N{GREEK SMALL LETTER MU}m micron micrometre micrometer"),
        "cm": (10.0, "centimetre centimeter"),
        "m": (1000.0, "metre meter"),
        "in": (25.4, "inch inches"),
    },
    "mass": {"kg": (1.0, "kilo kilogram"), "g": (0.001, "gram"), "lb": (0.45359237, "pound")},
    "time": {
        "years": (1.0, "y Y yr year"),
        "months": (1 / 12, "mo month"),
        "weeks": (7 / _YEAR_DAYS, "wk week"),
        "days": (1 / _YEAR_DAYS, "d day"),
    },
    "volume": {"ml": (1.0, "cc cm3"), "mm3": (0.001, ""), "litres": (1000.0, "litre liter")},
    "share": {"%": (1.0, "percent")},
    "image": {"px": (1.0, "pixel")},
}
_SIZES = {unit: (kind, size) for kind, units in _UNITS.items() for unit, (size, _) in units.items()}
_SPELLINGS = {
    spelling: unit
    for units in _UNITS.values()
    for unit, (_, others) in units.items()
    for spelling in (unit, *others.split())
}
_BRACKETED = re.compile(r"(.*?)\s*[(\[]\s*(?:in )?([^()\[\]]*?)\s*[)\]]", re.DOTALL)
_LAST_WORD = re.compile(r"(.+?)(?:[\s_]in)?[\s_,./]+([^\s_,./]+)", re.DOTALL)


def unit_named(text: str) -> str | None:
    """A single letter keeps its case, since an M is as likely male or months as metres."""
    text = unicodedata.normalize("NFKC", text).strip("()[]. ")
    if len(text) == 1:
        return _SPELLINGS.get(text)
    text = text.casefold()
    singular = text.removesuffix("s")
    return _SPELLINGS.get(text) or (_SPELLINGS.get(singular) if len(singular) > 1 else None)


def factor(unit: str, wanted: str) -> float | None:
    """What turns a value in the one into the other, or None if nothing does."""
    if unit == wanted:
        return 1.0
    if unit in _SIZES and wanted in _SIZES and _SIZES[unit][0] == _SIZES[wanted][0]:
        return _SIZES[unit][1] / _SIZES[wanted][1]
    return None


@dataclass(frozen=True)
class Heading:
    text: str  # as written
    words: tuple[str, ...]  # of its name, in lower case
    unit: str = ""  # or whatever else stood in its brackets

    @classmethod
    def of(cls, text: str) -> "Heading":
        """Reads `Weight (kg)`, `weight [kg]`, `weight_kg` and `Weight in kg` alike."""
        if len(text) > _LONGEST_HEADING:
            return cls(text, (text,))
        name, unit = unicodedata.normalize("NFKC", text).strip(), ""
        if bracketed := _BRACKETED.fullmatch(name):
            name, unit = bracketed[1], unit_named(bracketed[2]) or bracketed[2]
        elif (last := _LAST_WORD.fullmatch(name)) and unit_named(last[2]):
            name, unit = last[1], unit_named(last[2]) or ""
        return cls(text, tuple(re.findall(r"[^\W_]+", name.casefold())), unit)

    @property
    def name(self) -> str:
        """Without unit, case, spaces or punctuation."""
        return "".join(self.words)
