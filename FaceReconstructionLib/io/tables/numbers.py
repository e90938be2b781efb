"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from dataclasses import dataclass

_MISSING = ("", "na", "n/a", "#n/a", "nan", "-", "\N{EN DASH}", "\N{EM DASH}")
_SIGNS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "\N{RIGHT SINGLE QUOTATION MARK}": "'"})
_PARTS = re.compile(r"([+-]?)([\d.,][\d.,' ]*?)([eE][+-]?\d+)? ?((?:[^\W\d_]|%)[\w%/]*)?")
_PLAIN = re.compile(r"-?\d{1,30}(\.(?:\d{1,2}|\d{4,30}))?")
_LONGEST = 100  # characters; a longer cell is prose
_BY_MARK = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,' ]\d{3})+)(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d+)?"),
}


@dataclass(frozen=True)
class Written:
    """A cell that is a number. 1,450 is one number if the decimal mark is a point, and another if not."""

    by_mark: dict[str, float]
    unit: str  # whatever letters followed it

    @classmethod
    def of(cls, text: str) -> "Written | None":
        if plain := _PLAIN.fullmatch(text):  # nearly every cell, so it is worth the short cut
            return cls({".": float(text)} if plain[1] else dict.fromkeys(".,", float(text)), "")
        parts = len(text) <= _LONGEST and _PARTS.fullmatch(
            unicodedata.normalize("NFKC", text).translate(_SIGNS)
        )
        if not parts or not re.search(r"\d", parts[2]):
            return None
        sign, digits, exponent, unit = parts.groups("")
        values = {
            mark: float(sign + re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".") + exponent)
            for mark, form in _BY_MARK.items()
            if form.fullmatch(digits)
        }
        if exponent and len(values) > 1:  # such a number has no thousands
            values = {mark: value for mark, value in values.items() if mark in digits} or values
        return cls(values, unit) if values and all(map(math.isfinite, values.values())) else None

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.by_mark.values())) > 1

    @property
    def mark(self) -> str | None:
        """The decimal mark that it shows to be in use, if it shows one."""
        return next(iter(self.by_mark)) if len(self.by_mark) == 1 else None

    @property
    def as_decimal(self) -> float:
        """Its value if a lone point or comma is taken for the decimal mark."""
        return min(self.by_mark.values(), key=abs)


def is_missing(text: str) -> bool:
    return text.casefold() in _MISSING


def is_number(text: str) -> bool:
    """Without a unit."""
    written = Written.of(text)
    return written is not None and not written.unit


def number(text: str) -> float:
    """With a decimal point or comma; NaN for an empty cell. Anything else raises `ValueError`."""
    if is_missing(text):
        return math.nan
    written = Written.of(text)
    if written is None or written.unit:
        raise ValueError(f"{text!r} is not a number")
    return written.as_decimal
