"""Lists as users type them, on the command line or in a panel."""

from ..errors import InputError


def names_in(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def values_in(text: str) -> dict[str, str]:
    if not all("=" in part for part in names_in(text)):
        raise InputError(f"{text!r} is not a list such as age=40.5,sex=female.")
    return {name.strip(): value for name, _, value in (part.partition("=") for part in names_in(text))}
