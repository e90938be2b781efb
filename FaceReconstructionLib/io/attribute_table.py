"""Tables of sex, age, weight and height, one row per subject."""

import csv
import re
from pathlib import Path

from ..errors import InputError
from ..models.attributes import HUMAN_RANGES, Attributes

_COLUMNS = {
    "id": ("id", "subject", "subjectid", "participantid", "name"),
    "sex": ("sex", "gender"),
    "age": ("age", "ageyears"),
    "weight": ("weight", "weightkg"),
    "height": ("height", "heightcm"),
}
_SEXES = {"f": "female", "female": "female", "m": "male", "male": "male"}
_MISSING = ("", "na", "n/a", "nan", "-")
_PLAUSIBLE_BMI = (13.0, 48.0)


def read_attribute_table(path: Path) -> tuple[dict[str, Attributes], list[str]]:
    """Attributes by subject id, and a warning for each value that was left out as impossible."""
    table: dict[str, Attributes] = {}
    warnings: list[str] = []
    for row in _rows(path):
        subject = row.pop("id", "")
        if not subject:
            raise InputError(f"{path} has a row without an id.")
        if subject in table:
            raise InputError(f"{path} has two rows for subject {subject}.")
        stated = {name: text for name, text in row.items() if text.lower() not in _MISSING}
        sex = stated.pop("sex", None)
        if sex is not None and sex.lower() not in _SEXES:
            raise InputError(f"{path} gives the sex of {subject} as {sex!r}; write female or male.")
        numbers = {
            name: _number(text, f"{path} gives the {name} of {subject}") for name, text in stated.items()
        }
        for name in _impossible(numbers):
            warnings.append(
                f"The {name} of {subject}, {numbers.pop(name):g}, is not plausible and was left out."
            )
        table[subject] = Attributes(_SEXES[sex.lower()] if sex else None, **numbers)
    if not table:
        raise InputError(f"{path} has a header but no subjects.")
    return table, warnings


def _rows(path: Path) -> list[dict[str, str]]:
    """The rows under the header, which is the first line that names an id and an attribute."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} could not be read; it must be a CSV file saved as UTF-8.") from error
    names = {alias: name for name, aliases in _COLUMNS.items() for alias in aliases}
    for start, line in enumerate(lines):
        for separator in ",;\t":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            header = [names.get(re.sub("[^a-z]", "", cell.lower())) for cell in cells]
            if "id" in header and len(set(header) - {None}) > 1:
                rows = list(csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True))
                for row in rows:
                    if any(cell.strip() for cell in row[len(header) :]):
                        raise InputError(f"{path} has more cells than columns in the row of {row[0]}.")
                named = ({n: cell.strip() for n, cell in zip(header, row, strict=False) if n} for row in rows)
                return [row for row in named if any(row.values())]
    raise InputError(f"{path} needs a header with an id column and any of sex, age, weight_kg and height_cm.")


def _number(text: str, context: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"{context} as {text!r}, which is not a number.") from None


def _impossible(numbers: dict[str, float]) -> list[str]:
    names = [
        name for name, value in numbers.items() if not HUMAN_RANGES[name][0] <= value <= HUMAN_RANGES[name][1]
    ]
    if {"weight", "height"} <= numbers.keys() - names:
        bmi = numbers["weight"] / (numbers["height"] / 100) ** 2
        if not _PLAUSIBLE_BMI[0] <= bmi <= _PLAUSIBLE_BMI[1]:
            names += ["weight", "height"]  # one is mistyped, and nothing says which
    return names
