"""Formulas as R writes them: `+` adds terms, `:` is an interaction, and `a * b` is `a + b + a:b`."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...errors import InputError
from ...geometry.vectors import Array
from ...models.subject_table import Column, SubjectTable

_TOKEN = re.compile(r"`[^`]*`|[+*:()]|[^+*:()`]+|`")
_OPERATORS = ("+", "*", ":")  # the loosest first
_FUNCTIONS = ("log", "factor")
_MOST_TERMS, _MOST_TOKENS = 100, 200


@dataclass(frozen=True)
class Variable:
    text: str  # as it was typed
    column: Column
    function: str = ""

    def coded(self, rows: Array) -> Array:
        """A column for a number, and one for each level of a factor."""
        values = self.column.values[rows]
        if self.column.labels or self.function == "factor":
            return (values[:, None] == np.unique(values)).astype(float)
        return (np.log(values) if self.function == "log" else values)[:, None]


Term = tuple[Variable, ...]


def term_name(term: Term) -> str:
    return ":".join(variable.text for variable in term)


def term_columns(term: Term, rows: Array) -> Array:
    """For the rows that this mask chooses."""
    columns = np.ones((rows.sum(), 1))
    for variable in term:
        columns = (columns[:, :, None] * variable.coded(rows)[:, None]).reshape(len(columns), -1)
        columns = columns[:, columns.any(axis=0)]
    return columns


def parse_formula(formula: str, table: SubjectTable) -> tuple[Term, ...]:
    """In R's order: as written, but interactions after main effects. Anything before a `~` is ignored."""
    parser = _Parser(formula, table)
    terms = parser.terms()
    parser.expect("")
    return tuple(sorted(terms, key=len))


class _Parser:
    def __init__(self, formula: str, table: SubjectTable) -> None:
        self._formula, self._table = formula, table
        found = [token.strip() for token in _TOKEN.findall(formula.split("~", 1)[-1]) if token.strip()]
        if len(found) > _MOST_TOKENS:
            raise InputError(f"The formula has over {_MOST_TOKENS} names and signs, which is the limit.")
        self._tokens = ["", *reversed(found)]  # the next is last, and "" is the end

    def terms(self, level: int = 0) -> list[Term]:
        if level == len(_OPERATORS):
            return self._atom()
        operator, terms = _OPERATORS[level], self.terms(level + 1)
        while self._tokens[-1] == operator:
            self._tokens.pop()
            others = self.terms(level + 1)
            crossed = [_crossed(one, other) for other in others for one in terms]
            terms = _distinct({"+": terms + others, "*": terms + others + crossed, ":": crossed}[operator])
            if len(terms) > _MOST_TERMS:
                raise InputError(f"The formula has over {_MOST_TERMS} terms, which is the limit.")
        return terms

    def expect(self, wanted: str) -> None:
        self._take(lambda token: token == wanted, repr(wanted) if wanted else "+, * or :")

    def _take(self, fits: Callable[[str], bool], wanted: str) -> str:
        token = self._tokens.pop()
        if not fits(token):
            where = f"before {token!r}" if token else "at its end"
            raise InputError(
                f"The formula {self._formula!r} needs {wanted} {where}. "
                "Put a heading with brackets or signs in it between `backticks`."
            )
        return token

    def _name(self) -> str:
        return self._take(lambda token: token not in ("", "`", *"+*:()"), "an attribute").strip("`")

    def _atom(self) -> list[Term]:
        if self._tokens[-1] == "(":
            self._tokens.pop()
            terms = self.terms()
            self.expect(")")
            return terms
        name = self._name()
        if name not in _FUNCTIONS or self._tokens[-1] != "(":
            return [(Variable(name, self._table[name]),)]
        self._tokens.pop()
        function, name = name, self._name()
        self.expect(")")
        column = self._table[name]
        if function == "log" and (column.labels or (column.levels <= 0).any()):
            raise InputError(f"The formula takes the logarithm of {name}, which must then be above zero.")
        return [(Variable(f"{function}({name})", column, function),)]


def _crossed(one: Term, other: Term) -> Term:
    return tuple(dict.fromkeys(one + other))


def _distinct(terms: list[Term]) -> list[Term]:
    first: dict[frozenset[Variable], Term] = {}
    for term in terms:
        first.setdefault(frozenset(term), term)
    return list(first.values())
