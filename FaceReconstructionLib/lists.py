"""Lists as users type them, on the command line or in a panel."""

import re

from .errors import InputError

# Named here too, so that the help need not import the predictors.
METHOD_NAMES = ("blend", "paysan", "joint", "cca", "markers", "dense-depths")
EXPORT_NAMES = ("nifti", "tissues", "pseudo-ct", "mne", "electrodes", "dicom")


def names_in(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def values_in(text: str) -> dict[str, str]:
    if not all("=" in part for part in names_in(text)):
        raise InputError(f"{text!r} is not a list such as age=40.5,sex=female.")
    return {name.strip(): value for name, _, value in (part.partition("=") for part in names_in(text))}


def number_or_range(text: str) -> float | tuple[float, float]:
    ends = re.fullmatch(r"\s*([\d.]+)\s*(?:-|\N{EN DASH}|to|:)\s*([\d.]+)\s*", text)
    try:
        return (float(ends[1]), float(ends[2])) if ends else float(text)
    except ValueError:
        raise InputError(f"{text!r} is not a number, or a range such as 30-45.") from None
