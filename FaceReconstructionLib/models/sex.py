"""How a sex is written. The command line's help needs this, so it imports nothing."""

SEXES = ("female", "male")


def sex_named(text: str) -> str | None:
    """In any letter case, whole or by its first letter."""
    word = text.strip().rstrip(".").casefold()
    return next((sex for sex in SEXES if word in (sex, sex[0])), None)
